// A site's live stream. EventSource cannot send a key, so it is read with fetch.

import { doubtAccess, path, pause, request } from "./api.js";

const RETRY_MS = 2000;

/**
 * Calls `take` with each event, and with null whenever some may have been missed.
 * A hidden tab lets go, as a browser has only six connections to one server.
 */
export async function follow(site, signal, take, onState = () => {}) {
  while (!signal.aborted) {
    const own = new AbortController();
    const letGo = () => own.abort();
    signal.addEventListener("abort", letGo, { signal: own.signal });
    document.addEventListener("visibilitychange", letGo, { signal: own.signal });
    try {
      if (!document.hidden) await read(site, own.signal, take, onState);
    } catch (error) {
      if (!own.signal.aborted) onState(false);
      if ([401, 403, 404].includes(error.status)) return;
    } finally {
      letGo();
    }
    await pause(RETRY_MS);
  }
}

async function read(site, signal, take, onState) {
  const response = await request("GET", path`sites/${site}/stream`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, isNew] = ["", true];
  for (let chunk; !(chunk = await reader.read()).done; isNew = false) {
    if (isNew) {
      onState(true);
      take(null);
    }
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data: ")) take(JSON.parse(line.slice(6)));
  }
  onState(false);
  // The server ends a stream whose grant has changed.
  doubtAccess();
}

/** Runs `work` soon after each call, one at a time. `ms` is the pause between, or gives it. */
export function throttled(work, ms, signal) {
  const lengthOf = typeof ms === "function" ? ms : () => ms;
  let [isWanted, isRunning] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    for (isRunning = true; isWanted && !signal.aborted; await pause(lengthOf())) {
      isWanted = false;
      // The next event tries again, and the page says when the connection is lost.
      await work().catch(() => {});
    }
    isRunning = false;
  };
}

/** For the progress of a request, which itself tells of a failure. */
export async function every(ms, signal, work) {
  for (await pause(ms); !signal.aborted; await pause(ms)) await work().catch(() => {});
}
