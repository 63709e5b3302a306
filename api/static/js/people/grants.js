// A grant, as a member or an invitation has it: in words, and as a form.

import { path } from "../api.js";
import { h } from "../dom.js";
import { chooser } from "../picker.js";
import { moment, toLocal } from "../times.js";
import { field, select, wide } from "../widgets.js";
import { capital, count } from "../words.js";

const ROLES = {
  viewer: "Viewer: only looks",
  operator: "Operator: uses things",
  editor: "Editor: also edits",
  owner: "Owner: also manages people",
};
const REACHES = {
  site: "The whole site",
  devices: "Devices, with their scenes",
  scenes: "Devices and chosen scenes",
};

const reachOf = ({ devices, tags, scenes }) =>
  scenes ? "scenes" : devices || tags ? "devices" : "site";

/** Without a `catalog`, devices and scenes are only counted. */
export function grantLine(grant, site, catalog) {
  const { role, devices, tags, scenes, expires_at: end } = grant;
  const list = (ids, noun, name) => (catalog ? ids.map(name) : [count(ids.length, noun)]);
  const named = [
    ...(devices?.length ? list(devices, "device", (id) => catalog.name(id)) : []),
    ...(tags ?? []).map((id) => `devices tagged ${id}`),
    ...(scenes?.length
      ? list(scenes, "scene", (id) => `the scene “${catalog.sceneName(id)}”`)
      : []),
  ];
  const reach = reachOf(grant) === "site" ? "the whole site" : named.join(", ") || "nothing";
  return [`${capital(role)} of ${reach}`, end && [", until ", moment(end, site.zone)]];
}

/** Resolves to the `fields`, and to what will `read` the grant from them. */
export async function grantFields(catalog, grant) {
  const { site } = catalog;
  const within = (kind) => path`sites/${site.id}/${kind}`;
  await catalog.cover(grant);
  const [devices, tags, scenes] = ["devices", "tags", "scenes"].map((key) => new Set(grant[key]));
  const pickers = await Promise.all([
    chooser("devices", within("devices"), devices, { nameOf: (id) => catalog.name(id) }),
    chooser("tags", within("tags"), tags),
    chooser("scenes", within("scenes"), scenes, {
      query: { source: "api" },
      nameOf: (id) => catalog.sceneName(id),
    }),
  ]);
  const caveat = "With a scene come its commands and readings, also those of other devices.";
  const ofDevices = h("div.stack", pickers.slice(0, 2));
  const ofScenes = h("div.stack.tight", pickers[2], h("p.muted.small", caveat));
  const onchange = () => {
    if ((reach.disabled = role.value === "owner")) reach.value = "site";
    [ofDevices.hidden, ofScenes.hidden] = [reach.value === "site", reach.value !== "scenes"];
  };
  const role = select(Object.entries(ROLES), grant.role, { name: "role", onchange });
  const reach = select(Object.entries(REACHES), reachOf(grant), { onchange });
  const value = grant.expires_at ? toLocal(grant.expires_at, site.zone).slice(0, 16) : "";
  const until = h("input", { type: "datetime-local", name: "expires_at", value });
  onchange();
  const read = () => {
    const lists = {
      ...(!ofDevices.hidden && { devices: [...devices], tags: [...tags] }),
      ...(!ofScenes.hidden && { scenes: [...scenes] }),
    };
    if (!ofDevices.hidden && !Object.values(lists).flat().length)
      throw new Error("Choose something for them to reach.");
    // The field has no seconds and no offset, so a time that is left alone is sent as it came.
    const end = until.value === value ? grant.expires_at : until.value;
    return { role: role.value, ...lists, expires_at: end || null };
  };
  const fields = [
    h("div.fields", wide(field("Role", role)), wide(field("Reaches", reach))),
    ofDevices,
    ofScenes,
    h("div.fields", field(`Until, in ${site.zone} (optional)`, until)),
  ];
  return { fields, read };
}
