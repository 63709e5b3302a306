// A site's own settings: its name, its place and its calendar.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { Collection } from "../parts/collection.js";
import { Fields, keptNote } from "../parts/fields.js";
import { labelOf, many } from "../shapes.js";
import { live } from "../store.js";
import { numberInput } from "../values.js";
import { button, facts, field, panel, select, wide } from "../widgets.js";

const KEYS = ["id", "name", "timezone", "latitude", "longitude", "country", "holidays", "workdays"];
const COUNTRIES = new Intl.DisplayNames("en", { type: "region" });

/** What a new site is asked for, too. */
export function placeFields(draft, { isNew = false } = {}) {
  const fields = new Fields(draft);
  const zone = String(draft.timezone ?? "");
  const named = new Set([zone || "UTC", "UTC", ...Intl.supportedValuesOf("timeZone")]);
  const zones = [["", "That of the position, or UTC"], ...named];
  const onchange = ({ target }) => fields.set("timezone", target.value || undefined);
  const degrees = (name, label, max) => {
    const change = (value) => fields.set(name, value);
    return field(label, numberInput(draft[name], change, { name, min: -max, max, size: 10 }));
  };
  const name = isNew ? { required: true, pattern: ".*\\S.*", placeholder: "Home" } : {};
  return [
    h(
      "div.fields",
      wide(fields.text("name", "Name", name)),
      field("Time zone", select(zones, zone, { name: "timezone", onchange })),
    ),
    h(
      "div.fields",
      degrees("latitude", "Latitude", 90),
      degrees("longitude", "Longitude", 180),
      fields.text("country", "Country", { size: 7, placeholder: "DE-BY" }),
    ),
    h(
      "p.muted.small",
      "Scenes need the position for the sun and the weather, and the country’s code for holidays. ",
      "South and west have a minus.",
      isNew && " You can also give them later, in Settings.",
    ),
  ];
}

function allFields(draft) {
  const fields = new Fields(draft);
  const dates = (key, label) => wide(fields.list(key, label, { placeholder: "2030-12-24" }));
  return [
    placeFields(draft),
    h("div.fields", dates("holidays", "Extra holidays"), dates("workdays", "Extra workdays")),
    keptNote(fields.others(...KEYS)),
  ];
}

const sitesOf = (page) =>
  new Collection(page, "sites", {
    formFor: () => ({ fields: allFields }),
    describe: (site) =>
      h(
        "p",
        h("b", labelOf(site)),
        " goes with all its devices, scenes, history, runs and members.",
      ),
    warning: "This cannot be undone. To keep a copy, download everything first.",
    erase: "Also erase its audit trail, and all else that names it",
  });

export function sitePanel(page) {
  const { site, signal } = page;
  const lacking = (what) => h("span.muted", `None, so scenes cannot use ${what}.`);
  const render = ({ id, name, timezone, latitude, longitude, country, holidays, workdays }) => [
    h(
      "div.heading",
      h("h2.grow", "The site"),
      site.may("edit_everything") && button("Edit the site", () => sitesOf(page).edit(site.id)),
    ),
    facts([
      ["Name", name || id],
      ["Time zone", timezone ?? "UTC"],
      [
        "Position",
        latitude === undefined ? lacking("the sun or the weather") : `${latitude}, ${longitude}`,
      ],
      [
        "Country",
        country ? `${COUNTRIES.of(country.slice(0, 2))} (${country})` : lacking("its holidays"),
      ],
      ["Extra holidays", many(holidays).join(", ")],
      ["Extra workdays", many(workdays).join(", ")],
    ]),
  ];
  const load = () => get(path`sites/${site.id}`, {}, signal);
  return live(signal, load, render).then((node) => h("div.card", node));
}

export function deletionPanel(page) {
  const remove = async () =>
    (await sitesOf(page).remove(page.site.id)) && (location.hash = "#/sites");
  const note = h("p.grow.muted", "Its scenes stop, and nobody can open it again.");
  return panel("Deletion", h("div.row", note, button("Delete this site", remove, "danger")));
}
