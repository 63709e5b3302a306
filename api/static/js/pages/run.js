// One run, as the steps of its scene.

import { api, get, path } from "../api.js";
import { Catalog } from "../catalog.js";
import { h, update } from "../dom.js";
import { dated } from "../lists.js";
import { deviceAddress, runAddress, sceneLink, statusBadge } from "../outcomes.js";
import { entries, kindOf, many, partAt } from "../shapes.js";
import { watch } from "../store.js";
import { instant, showSpan } from "../times.js";
import { badge, button, facts, heading, panel, section } from "../widgets.js";
import { Words, capital, showValue, spaced } from "../words.js";
import { repeatsOf, startOf } from "./runs.js";
import { testTree } from "./tests.js";
import { whyAddress } from "./why.js";

const MOST_DEVICES = 12;

/** The scene as it was then. Null if it has been deleted, or that was very many versions ago. */
async function sceneOf(site, run, signal) {
  if (!run.scene_id) return null;
  const scenes = path`sites/${site.id}/scenes`;
  const found = await get(scenes, { q: run.scene_id, limit: 1000 }, signal);
  if (!found.items.some(({ id }) => id === run.scene_id)) return null;
  const { items } = await get(scenes + path`/${run.scene_id}/versions`, { limit: 200 }, signal);
  const isIt = (each) => each.version === run.version && each.created_at <= run.started_at;
  return items.find(isIt)?.scene ?? null;
}

const placeOf = (pointer) =>
  pointer
    .split("/")
    .slice(1)
    .map((part) => (/^\d+$/.test(part) ? Number(part) + 1 : spaced(part)))
    .join(" ");

function deliveryOf({ delivery, status }) {
  if (delivery === "kept") return status === "pending" && "kept until the device is back";
  return { sent: "sent, but not confirmed", confirmed: "confirmed by the device" }[delivery];
}

const testsOf = ({ tests, tests_omitted: omitted }, scene, words, site) =>
  tests.length > 0 && testTree(tests, { scene, words, site, isPast: true }, omitted);

function stepRow(step, run, scene, words, site) {
  const written = step.scene_id === run.scene_id && partAt(scene, step.path);
  const took = step.ended_at && new Date(step.ended_at) - new Date(step.started_at);
  const sentence = kindOf(written, "actions")?.step_sentence;
  const text = sentence ? words.fill(sentence, written) : words.action(step.action);
  const notes = [
    step.path && capital(placeOf(step.path)),
    step.scene_id !== run.scene_id && `of ${words.catalog.sceneName(step.scene_id)}`,
    took > 0 && `took ${showSpan(took)}`,
    deliveryOf(step),
    step.result_message ?? (step.result_code && spaced(step.result_code)),
  ];
  const body = [
    h("p", capital(text)),
    h("p.muted.small", notes.filter(Boolean).join(" · ")),
    testsOf(step, written ? scene : null, words, site),
  ];
  return dated(site, step.started_at, body, statusBadge(step.status));
}

function unreached(run, scene, words) {
  const isReached = (index) =>
    run.steps.some(
      (step) => step.scene_id === run.scene_id && `${step.path}/`.startsWith(`/then/${index}/`),
    );
  const label = run.status === "running" ? "To come" : "Not reached";
  return many(run.steps_omitted ? null : scene?.then).map(
    (action, index) =>
      !isReached(index) &&
      h("li.muted", h("time"), h("p.grow", capital(words.action(action))), badge(label)),
  );
}

function summary(run, scene, words, site) {
  const { trigger, cause } = run;
  const nameOf = (id) => words.catalog.sceneName(id);
  const why = whyAddress(site, run.scene_id, { device: run.member, at: run.started_at });
  const result = [statusBadge(run.status), capital(run.result_message ?? ""), repeatsOf(run)];
  const ofScene = [
    scene ? sceneLink(site, run.scene_id, scene.name || run.scene_id) : run.scene_id,
    h("span.muted", `version ${run.version}`),
    scene && site.may("read_everything") && h("a", { href: why }, "Why, at that moment"),
  ];
  const before = showValue(trigger.previous, words.typeOf(trigger.device, trigger.attribute));
  const data = entries(trigger.data).map(([name, value]) => `${name}: ${showValue(value)}`);
  const causer = cause?.scene_id ? `A run of ${nameOf(cause.scene_id)}` : "A command by hand";
  const ids = new Set([
    trigger.device,
    run.member,
    ...run.steps.map(({ action }) => action.device),
  ]);
  const devices = [...ids]
    .filter((id) => words.catalog.devices.has(id))
    .slice(0, MOST_DEVICES)
    .map((id) => h("a", { href: deviceAddress(site, id, run) }, words.catalog.name(id)));
  return facts([
    ["Result", h("span.row", result)],
    ["Shadow", run.shadow && "It only records what it would have done. Nothing is sent."],
    ["Scene", run.scene_id && h("span.row", ofScene)],
    [run.count > 1 ? "Latest" : "Started", instant(run.started_at, site)],
    ["First", run.count > 1 && instant(run.first_at, site)],
    ["Because", [startOf(run, words), trigger.previous !== undefined && ` (it was ${before})`]],
    ["Data", data.join(", ")],
    ["Devices", devices.length > 0 && h("span.row", devices)],
    ["Cause", cause && h("a", { href: runAddress(site, cause.run_id) }, causer)],
    ["Chain", run.chain.length > 1 && run.chain.map(nameOf).join(" → ")],
    ["Ended", instant(run.ended_at, site)],
  ]);
}

export async function runPage({ site, id, signal }) {
  const target = path`sites/${site.id}/runs/${id}`;
  let [run, catalog] = await Promise.all([get(target, {}, signal), Catalog.open(site, signal)]);
  const [scene] = await Promise.all([
    sceneOf(site, run, signal),
    catalog.cover(run),
    catalog.complete(["scenes"]),
  ]);
  const [words, body] = [new Words(catalog, scene?.for_each), h("div.stack")];
  const cancel = button(
    "Cancel the run",
    async () => show(await api("POST", `${target}/cancel`)),
    "danger",
  );
  const show = (latest) => {
    run = latest;
    cancel.hidden = !(run.queued || run.steps.some(({ status }) => status === "waiting"));
    const rows = [
      ...run.steps.map((step) => stepRow(step, run, scene, words, site)),
      ...unreached(run, scene, words),
    ].filter(Boolean);
    const omitted =
      run.steps_omitted > 0 && h("p.muted", `${run.steps_omitted} earlier steps are not kept.`);
    update(
      body,
      h("div.card", summary(run, scene, words, site)),
      run.tests.length > 0 && panel("What its If read", testsOf(run, scene, words, site)),
      rows.length > 0 && section("Steps", omitted, h("ol.rows.timeline", rows)),
    );
  };
  const matters = (event) => (event.data?.run_id ?? event.run?.id) === id;
  await watch(signal, async () => show(await get(target, {}, signal)), { matters });
  return [
    heading(
      run.scene_id
        ? `${run.shadow ? "Shadow run" : "Run"} of ${scene?.name || run.scene_id}`
        : "Command by hand",
      run.id,
      site.may("run_scenes") && cancel,
    ),
    body,
  ];
}
