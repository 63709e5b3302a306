// "Why didn't it run?": each condition with its value, now or at a moment of the history.

import { get, path } from "../api.js";
import { h, update } from "../dom.js";
import { runAddress, sceneAddress, shadowBadge, statusBadge } from "../outcomes.js";
import { watch } from "../store.js";
import { fromLocal, instant, toLocal } from "../times.js";
import { badge, button, empty, field, panel, select } from "../widgets.js";
import { Words } from "../words.js";
import { testTree } from "./tests.js";

const INSTANT = /(\d{4}-\d\d-\d\dT[\d:.]+Z)/;

/** Of one member, if `device` is given, and at a past moment, if `at` is. */
export function whyAddress(site, sceneId, { device, at } = {}) {
  const query = new URLSearchParams(Object.entries({ device, at }).filter(([, value]) => value));
  return `${sceneAddress(site, sceneId)}/why${query.size ? `?${query}` : ""}`;
}

const withTimes = (text, site) =>
  text
    .split(INSTANT)
    .map((part, index) => (index % 2 && Date.parse(part) ? instant(part, site) : part));

function runLine(label, run, site) {
  if (!run) return null;
  const link = h("a", { href: runAddress(site, run.id) }, instant(run.started_at, site));
  const merged = run.count > 1 && badge(`Last of ${run.count} in a row`);
  const badges = [statusBadge(run.status), shadowBadge(run), merged];
  return h("p.row", label, link, badges, run.result_message);
}

function explanation(why, view, ...runs) {
  const { site, isPast } = view;
  const part = (title, nodes) =>
    nodes.length > 0 &&
    panel([title, ...(isPast ? [" at ", instant(why.at, site)] : [" now"])], testTree(nodes, view));
  const waiting = why.waiting_runs.map((id) =>
    h("a", { href: runAddress(site, id) }, `Waiting run ${id}`),
  );
  return [
    h("div.note", h("p", withTimes(why.summary, site)), runs, waiting),
    part("When", why.when),
    part("If", why.if),
  ];
}

/** A skip is shown with what it read, beside what the same tests give now. */
async function lastSkip(last, device, view, signal) {
  if (!last?.result_code?.startsWith("condition_")) return null;
  const { site, scene } = view;
  const run = await get(path`sites/${site.id}/runs/${last.id}`, {}, signal);
  const then = { ...view, scene: run.version === scene.version ? scene : null, isPast: true };
  const title = ["If at its last run, ", instant(run.started_at, site)];
  const isShown = run.tests.length > 0 && run.member === (device ?? null);
  return isShown && panel(title, testTree(run.tests, then, run.tests_omitted));
}

async function present({ site, catalog, signal }, target, device) {
  // Ages change at each refresh, which must not take the focus from the links above them.
  const [top, trees] = [h("div"), h("div.stack")];
  const load = async () => {
    const [why, scene] = await Promise.all([
      get(`${target}/explain`, { device }, signal),
      get(target, {}, signal),
    ]);
    const view = { scene, site, words: new Words(catalog, scene.for_each) };
    const [note, ...parts] = explanation(why, view, runLine("Last run:", scene.last_run, site));
    update(trees, await lastSkip(scene.last_run, device, view, signal), parts);
    update(top, note);
  };
  await watch(signal, load, { matters: () => true, ms: 500 });
  return [top, trees];
}

async function past({ site, scene: latest, catalog, signal }, target, device, at) {
  let why;
  try {
    why = await get(`${target}/explain`, { device, at }, signal);
  } catch (error) {
    if (error.status !== 400) throw error;
    return empty("That moment cannot be explained", withTimes(error.message, site));
  }
  const { scene } = why;
  await catalog.cover(scene);
  const words = new Words(catalog, scene?.for_each);
  const view = { scene, site, words, isPast: true, at: why.at };
  const isOlder = scene && why.version !== latest.version;
  return h(
    "div.stack",
    explanation(
      why,
      view,
      isOlder && h("p", `This was version ${why.version} of the scene.`),
      runLine("Run before:", why.run_before, site),
      runLine("Run after:", why.run_after, site),
    ),
  );
}

export async function whyTab(page) {
  const { site, scene, catalog, query, signal } = page;
  const target = path`sites/${site.id}/scenes/${scene.id}`;
  const members = scene.for_each
    ? (await get(`${target}/members`, { limit: 200 }, signal)).items.map(({ id }) => id)
    : [];
  const hasPast = site.may("read_everything");
  const [device, at] = [query.get("device") ?? members[0], hasPast && query.get("at")];
  const go = (changes) => (location.hash = whyAddress(site, scene.id, { device, at, ...changes }));
  const options = [...new Set([device, ...members])].map((id) => [id, id && catalog.name(id)]);
  const onchange = ({ target: picker }) => go({ device: picker.value });
  const value = Date.parse(at) ? toLocal(at, site.zone) : "";
  const time = h("input", { type: "datetime-local", step: 1, value });
  const shown = time.value;
  const onsubmit = (event) => {
    event.preventDefault();
    // The field has no milliseconds, so the same time again would be just before its run.
    if (time.value !== shown) go({ at: time.value ? fromLocal(time.value, site.zone) : null });
  };
  return [
    h(
      "form.fields",
      { onsubmit },
      device && field("Member", select(options, device, { onchange })),
      hasPast && [field(`A past time, in ${site.zone}`, time), h("button", "Explain")],
      at && button("Now", () => go({ at: null })),
    ),
    await (at ? past(page, target, device, at) : present(page, target, device)),
  ];
}
