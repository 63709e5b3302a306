// One scene, with its tabs; and the start of a new one.

import { api, convert, get, path } from "../api.js";
import { builder } from "../builder/builder.js";
import { Draft } from "../builder/drafts.js";
import { findingsOf } from "../builder/findings.js";
import { starters } from "../builder/starters.js";
import { Catalog } from "../catalog.js";
import { h, showAgain } from "../dom.js";
import { healthNote } from "../health.js";
import { runAddress, sceneAddress } from "../outcomes.js";
import { definitionOf } from "../shapes.js";
import { button, confirming, heading, navLink, section, toast } from "../widgets.js";
import { sentence } from "../words.js";
import { runList } from "./runs.js";
import { sceneBadges, sceneSwitch } from "./scenes.js";
import { versionsTab } from "./versions.js";
import { whyTab } from "./why.js";

async function definitionTab({ scene, catalog }) {
  const { yaml } = await convert({ body: definitionOf(scene) });
  const findings = findingsOf(scene.findings, catalog, scene.id);
  return [h("div.card", sentence(scene, catalog)), findings, h("pre", yaml)];
}

async function editTab({ site, scene, catalog, signal }) {
  await catalog.complete();
  return builder(new Draft(site, scene), catalog, signal);
}

async function runsTab({ site, scene, catalog, signal }) {
  const list = await runList(site, catalog, signal, { scene: scene.id });
  return list.node;
}

/** Asks first only if the scene would loop. */
async function goLive(target, scene) {
  const send = async (strict) => {
    await api("POST", `${target}/go-live`, {
      query: { strict },
      headers: { "If-Match": scene.version },
    });
    toast("It is live.");
    showAgain();
  };
  try {
    await send(true);
  } catch (error) {
    if (error.status !== 409) throw error;
    await confirming("Go live with a loop?", error.message, "Go live anyway", () => send(false))();
  }
}

function controls(site, scene) {
  const target = path`sites/${site.id}/scenes/${scene.id}`;
  const run = async () =>
    (location.hash = runAddress(site, (await api("POST", `${target}/run`)).id));
  const warning = "Its versions go with it, and its waiting runs are cancelled.";
  const remove = confirming("Delete this scene?", warning, "Delete the scene", async () => {
    await api("DELETE", target);
    new Draft(site, scene).discard();
    location.hash = path`#/sites/${site.id}/scenes`;
  });
  const mayEdit = site.may("edit_scenes");
  return h(
    "div.row",
    mayEdit && h("label.check", sceneSwitch(site, scene), "Enabled"),
    mayEdit && scene.shadow && button("Go live", () => goLive(target, scene), "primary"),
    site.may("run_scenes") && button("Run now", run),
    mayEdit && button("Delete", remove, "danger"),
  );
}

export async function scenePage({ site, id, tab = "", query, signal }) {
  const mayEdit = site.may("edit_scenes");
  const orphan = site.may("create_scenes") && new Draft(site, { id });
  const loading = get(path`sites/${site.id}/scenes/${id}`, {}, signal).catch((error) =>
    error.status === 404 && orphan.wasRestored ? null : Promise.reject(error),
  );
  const [scene, catalog] = await Promise.all([loading, Catalog.open(site, signal)]);
  if (!scene) {
    await catalog.complete();
    return [
      heading(id, "This scene has been deleted. Saving your changes makes it again."),
      await builder(orphan, catalog, signal),
    ];
  }
  await catalog.cover(scene);
  const tabs = new Map([
    ["", mayEdit ? ["Edit", editTab] : ["Definition", definitionTab]],
    ["why", ["Why didn’t it run?", whyTab]],
    ["runs", ["Runs", runsTab]],
    ["versions", ["Versions", versionsTab]],
  ]);
  const link = ([name, [label]]) =>
    navLink(label, `${sceneAddress(site, id)}/${name}`, name === tab);
  const badges = sceneBadges(
    site,
    mayEdit ? { ...scene, status: scene.enabled ? scene.status : "active" } : scene,
  );
  return [
    heading(
      scene.name || scene.id,
      h("span.row", `${scene.id} · version ${scene.version}`, badges),
      controls(site, scene),
    ),
    await healthNote(site, scene, signal),
    h("nav.tabs", { "aria-label": "This scene" }, [...tabs].map(link)),
    await (tabs.get(tab) ?? tabs.get(""))[1]({ site, scene, catalog, query, signal }),
  ];
}

export async function newScenePage({ site, signal }) {
  const catalog = await Catalog.open(site, signal);
  await catalog.complete();
  const draft = new Draft(site, null);
  const start = (data) => () => {
    draft.replace(data);
    showAgain();
  };
  const offers = draft.isChanged ? [] : starters(catalog);
  const picks =
    offers.length > 0 &&
    section(
      "Start from an example",
      h(
        "div.row",
        offers.map((data) => button(data.name, start(data))),
      ),
    );
  const editor = await builder(draft, catalog, signal);
  return [heading("New scene"), picks && h("div", { "data-until-changed": true }, picks), editor];
}
