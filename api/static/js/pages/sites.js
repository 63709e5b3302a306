// Picking a site, and making one: the first of three steps from nothing to a scene.

import { creator, get, path, session } from "../api.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { placeFields } from "../settings/site.js";
import { naming } from "../shapes.js";
import { badge, empty, form, heading } from "../widgets.js";

const LAST = "cuelight.site";
const STEPS = ["Make a site", "Add a device", "Build a scene"];

export const progress = (at) =>
  h(
    "ol.progress",
    { "aria-label": "Getting started" },
    STEPS.map((step, index) =>
      h(
        "li",
        { "aria-current": index === at ? "step" : null },
        badge(
          `${index < at ? "✓" : `${index + 1}.`} ${step}`,
          index === at ? "busy" : index < at ? "good" : "",
        ),
      ),
    ),
  );

export const rememberSite = (site) => localStorage.setItem(LAST, site.id);
export const wasOpen = (id) => id === localStorage.getItem(LAST);

export async function homeAddress(signal) {
  const { items } = await get("sites", { limit: 100 }, signal);
  const site = items.length === 1 ? items[0] : items.find(({ id }) => wasOpen(id));
  if (site) return path`#/sites/${site.id}`;
  return !items.length && session.isAdmin ? "#/new-site" : "#/sites";
}

export async function sitesPage({ signal, query }) {
  const row = ({ id, name, timezone }) =>
    h(
      "li",
      h(
        "a.card.choice",
        { href: path`#/sites/${id}` },
        h("span.title", name || id),
        h("span.muted.small", `${id} · ${timezone ?? "UTC"}`),
      ),
    );
  const none = empty(
    ...(session.isAdmin
      ? ["No site yet", "A site is one home, greenhouse or fleet."]
      : ["No site is open to you", "If your access has ended, ask an owner for more."]),
  );
  const list = await new List({
    target: "sites",
    row,
    none,
    signal,
    kind: "cards",
    address: query,
  }).load();
  const add = session.isAdmin && h("a.button.primary", { href: "#/new-site" }, "New site");
  return [heading("Sites", null, add), h("div.fields", list.search("Search sites")), list.node];
}

export async function newSitePage() {
  if (!session.isAdmin) return location.replace("#/sites");
  const isFirst = !(await get("sites", { limit: 1 })).items.length;
  const draft = { timezone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const create = creator("sites");
  const submit = async () => {
    const made = await create({ ...draft, ...naming(draft.name) }).catch((error) => {
      if (error.problem?.code === "exists")
        error.errors = [
          { pointer: "/name", message: "another site has, or began with, this name." },
        ];
      throw error;
    });
    location.hash = path`#/sites/${made.id}/new-device`;
  };
  const fields = placeFields(draft, { isNew: true });
  return [
    heading(
      isFirst ? "Welcome to cuelight" : "New site",
      "A site is one home, greenhouse or fleet, with its devices and scenes.",
    ),
    isFirst && progress(0),
    h("div.card", form(fields, "Make the site", submit)),
  ];
}
