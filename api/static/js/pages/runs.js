import { path } from "../api.js";
import { Catalog } from "../catalog.js";
import { h } from "../dom.js";
import { dated, timeline } from "../lists.js";
import { runAddress, shadowBadge, shadowChoice, statusBadge } from "../outcomes.js";
import { isActivity } from "../store.js";
import { badge, empty, heading } from "../widgets.js";
import { Words, actorOf, capital, spaced } from "../words.js";

const STATUSES = ["running", "succeeded", "failed", "skipped", "throttled", "cancelled", "missed"];
const STARTS = {
  schedule: "its time came",
  clock: "the clock reached it",
  report: "something that it watches changed",
  digest: "its digest was due",
  manual: "by hand",
  call: "another scene ran it",
};

export const repeatsOf = (run) => run.count > 1 && badge(`${run.count} times`);

export function startOf({ trigger, scene_id: sceneId, started_by: starter }, words) {
  if (starter) return `By hand: ${actorOf(starter)}`;
  if (trigger.device && trigger.attribute)
    return capital(words.reading(trigger.device, trigger.attribute, trigger.value));
  if (trigger.attribute) return `The weather’s ${spaced(trigger.attribute)} is ${trigger.value}`;
  if (trigger.event) return `The event “${trigger.event}” was posted`;
  return sceneId ? capital(STARTS[trigger.type] ?? spaced(trigger.type)) : "By hand";
}

export function runList(site, catalog, signal, query, address) {
  const words = new Words(catalog);
  const row = (run) => {
    const title = run.scene_id
      ? catalog.sceneName(run.scene_id)
      : capital(run.steps[0] ? words.action(run.steps[0].action) : "a command");
    const member = run.member && ` for ${catalog.name(run.member)}`;
    const notes = [
      startOf(run, words),
      run.cause?.scene_id && `, after ${catalog.sceneName(run.cause.scene_id)}`,
      run.result_message && `. ${capital(run.result_message)}`,
    ];
    const link = h("a.title", { href: runAddress(site, run.id) }, title, member);
    const state = h("div.row", repeatsOf(run), shadowBadge(run), statusBadge(run.status));
    return dated(site, run.started_at, [link, h("p.muted", notes)], state);
  };
  const none = empty("No run yet", "Each appears here as it starts.");
  const target = path`sites/${site.id}/runs`;
  const following = { signal, matters: isActivity, ms: 500 };
  return timeline({ target, query, row, none, catalog, address, ...following });
}

export async function runsPage({ site, query, signal }) {
  const catalog = new Catalog(site, signal);
  const list = await runList(site, catalog, signal, {}, query);
  return [
    heading("Runs", `Newest first. Times are in ${site.zone}.`),
    h(
      "div.fields",
      await list.pick("Scene", "scene", catalog.source("scenes")),
      await list.pick("Device", "device", catalog.source("devices")),
      list.choice("Status", "status", STATUSES),
      shadowChoice(list),
      list.period(site.zone),
    ),
    list.node,
  ];
}
