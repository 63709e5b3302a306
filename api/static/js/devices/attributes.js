// The fields of a device's or a product's attributes.

import { h, put } from "../dom.js";
import { Fields, keptNote } from "../parts/fields.js";
import { entries, many, own } from "../shapes.js";
import { button, field, quiet, select } from "../widgets.js";

const TYPES = [
  ["number", "A number"],
  ["boolean", "True or false"],
  ["enum", "One of a list"],
  ["string", "Text"],
];
// The keys that fit only one type.
const OF_TYPE = {
  number: ["unit", "min", "max", "presets", "tolerance"],
  enum: ["values", "open_ended"],
};
const SHOWN = ["type", "unit", "min", "max", "values", "writable", "name", "stale_after"];
const FLAGS = [
  ["momentary", "Each report is an event, such as a press"],
  ["open_ended", "It may report values that are not listed"],
  ["history", "Keep its history", true],
];

export function addAttribute(draft, name, attribute) {
  draft.attributes = Object.fromEntries([...entries(draft.attributes), [name, attribute]]);
}

/** The name changes in its place. One that is taken stays out of the draft. */
function nameField(fields, row) {
  const oninput = ({ target }) => {
    const [{ draft, keys }, name, before] = [fields, target.value.trim(), fields.nameOf("")];
    const isTaken = name !== keys[1] && Object.hasOwn(draft.attributes, name);
    target.setCustomValidity(isTaken && name ? "Another attribute has this name." : "");
    if (isTaken) return;
    const renamed = ([key, value]) => [key === keys[1] ? name : key, value];
    draft.attributes = Object.fromEntries(entries(draft.attributes).map(renamed));
    keys[1] = name;
    for (const input of row.querySelectorAll("[name]"))
      input.name = fields.nameOf(input.name.slice(before.length));
    target.name = keys.join("/");
  };
  const [value, name] = [fields.keys[1], fields.keys.join("/")];
  return field("Attribute", h("input", { name, value, required: true, size: 18, oninput }));
}

function attributeRow(draft, name, redraw) {
  const fields = new Fields(draft, "attributes", name);
  const [details, more, aside] = [h("div.fields"), h("div.stack.tight"), new Map()];
  const typeOf = () => String(fields.get("type") ?? "").toLowerCase();
  const show = () => {
    const isNumber = typeOf() === "number";
    put(
      details,
      isNumber && fields.text("unit", "Unit", { size: 4 }),
      isNumber && [fields.number("min", "Least"), fields.number("max", "Most")],
      typeOf() === "enum" && fields.list("values", "Values", { required: true }),
    );
    const flags = FLAGS.filter(([key]) => key !== "open_ended" || typeOf() === "enum");
    put(
      more,
      h(
        "div.fields",
        fields.text("name", "Shown as", { size: 14 }),
        fields.text("stale_after", "Unknown after", { size: 8, placeholder: "Such as 2h" }),
      ),
      flags.map((flag) => fields.flag(...flag)),
      keptNote(fields.others(...SHOWN, ...FLAGS.map(([key]) => key))),
    );
  };
  // The arrow keys pass through every type, so what the others had is only put aside.
  const onchange = ({ target }) => {
    const left = own(OF_TYPE, typeOf()) ?? [];
    fields.set("type", target.value);
    for (const key of left) {
      aside.set(key, fields.get(key));
      fields.set(key, undefined);
    }
    for (const key of OF_TYPE[target.value] ?? []) fields.set(key, aside.get(key));
    show();
  };
  const remove = () => {
    new Fields(draft, "attributes").set(fields.keys[1], undefined);
    redraw();
  };
  const around = entries(draft.attributes)
    .filter(([, other]) => many(other?.affects).includes(name))
    .map(([key]) => key);
  const writable = fields.flag("writable", "Scenes can set it");
  const row = h("div.item", { role: "group", "aria-label": name || "A new attribute" });
  show();
  return put(
    row,
    h(
      "div.fields",
      nameField(fields, row),
      field("Type", select(TYPES, typeOf(), { name: fields.nameOf("type"), onchange })),
      details,
    ),
    h("div.row", h("div.grow", writable), quiet("Remove", remove)),
    around.length > 0 &&
      h("p.muted.small", `A limit here does not bind what also changes it: ${around.join(", ")}.`),
    h("details.more", h("summary", { "aria-label": `More of ${name}` }, "More"), more),
  );
}

export const attributeRows = (draft, redraw) =>
  entries(draft.attributes).map(([name]) => attributeRow(draft, name, redraw));

/** What a device reports and does not declare. With `declare`, each is a button. */
export function heardButtons({ problems }, declare, declared = {}) {
  const heard = problems.current
    .filter(({ kind, attribute }) => kind === "undeclared" && !own(declared, attribute))
    .sort((a, b) => a.attribute.localeCompare(b.attribute));
  // A list, or a key that has had no value yet, has no type.
  const offer = ({ attribute: name, type }) =>
    declare && type ? button(`Declare ${name}`, () => declare(name, { type })) : h("code", name);
  const label = h("span.muted", "Also reports, but is not declared:");
  return heard.length > 0 && h("div.row.small", label, heard.map(offer));
}
