// Keeps whatever a page shows as the server has it, and knows when it cannot.
//
// Events only make a view quick. Each is also read again every few seconds, so that none depends
// on an event for being right: time alone changes things, and a stream may miss some.

import { h, isInUse, redraw, showAgain } from "./dom.js";
import { follow, throttled } from "./stream.js";

const SWEEP_MS = 5000;
// A page that has deleted its own subject is left within this time.
const SETTLE_MS = 50;

const views = new Set();
let stream = null;

/** It dispatches "change". `isStreaming` is null until that is known, and outside a site. */
export const store = Object.assign(new EventTarget(), {
  isPaused: false,
  isStreaming: null,
  renamings: 0,
});

function note(changes) {
  Object.assign(store, changes).dispatchEvent(new Event("change"));
}

/** The `error` of the view that has been failing for longest, and when it was last `readAt`. */
export const failure = () =>
  [...views].filter(({ error }) => error).sort((a, b) => a.readAt - b.readAt)[0];

/** Without an event, all may have changed. */
function refresh(event) {
  if (store.isPaused || document.hidden) return;
  const isGeneral = !event || event.event === "site.changed";
  for (const view of views) if (isGeneral || view.matters(event)) view.reload();
}

export function setPaused(isPaused) {
  note({ isPaused });
  refresh();
}

/** Something has another name than it was shown by, so views are drawn anew from equal data. */
export function noteRenaming() {
  store.renamings++;
  refresh();
}

/** One stream serves all of a site's pages. */
export function enter(siteId) {
  note({ isPaused: false });
  if (siteId === stream?.siteId) return;
  stream?.abort();
  stream = siteId ? Object.assign(new AbortController(), { siteId }) : null;
  note({ isStreaming: null });
  if (!stream) return;
  const own = stream;
  const onState = (isStreaming) => {
    note({ isStreaming });
    // The views then find out what is wrong, if anything is.
    if (!isStreaming) refresh();
  };
  // It ends by itself only if it is refused, and nothing is then reconnecting.
  follow(siteId, own.signal, refresh, onState).then(() => {
    if (stream !== own) return;
    stream = null;
    note({ isStreaming: null });
  });
}

/** For `matters`: anything but a device's report. */
export const isActivity = ({ event }) => event !== "device.state";
export const isOfRun = (id) => (event) => (event.data?.run_id ?? event.run?.id) === id;

/**
 * Runs `load`, and again whenever what it reads may have changed, until the signal is aborted.
 * `matters` picks the stream's events that call for it. `ms` is the least pause, or gives it.
 */
export async function watch(signal, load, { matters = () => false, ms = 300 } = {}) {
  const view = { matters, error: null, readAt: Date.now() };
  const first = load();
  const again = async () => {
    await first;
    try {
      await load();
      Object.assign(view, { error: null, readAt: Date.now() });
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === undefined) console.error(error);
      if (error.status === 404 && !isInUse()) return showAgain();
      view.error = error;
    }
    note();
  };
  view.reload = throttled(again, ms, signal);
  const end = () => views.delete(view) && note();
  if (!signal.aborted) views.add(view);
  signal.addEventListener("abort", end);
  await first.catch((error) => (end(), Promise.reject(error)));
}

/** A node with what `render` makes of `load`'s result, made anew only when that differs. */
export async function live(signal, load, render, options) {
  const node = h("div.stack");
  let shown;
  const show = async () => {
    const data = await load();
    const text = JSON.stringify([data, store.renamings]);
    if (text !== shown) redraw(node, await render(data));
    shown = text;
  };
  await watch(signal, show, options);
  return node;
}

setInterval(() => refresh(), SWEEP_MS);
document.addEventListener("visibilitychange", () => refresh());
addEventListener("written", () => setTimeout(() => setPaused(false), SETTLE_MS));
