// Adding a device, which is the second of three steps from nothing to a scene, and editing one.

import { get, path, unlessGone } from "../api.js";
import { addAttribute, heardButtons } from "../devices/attributes.js";
import { DeviceFields } from "../devices/form.js";
import { h, update } from "../dom.js";
import { deviceAddress } from "../outcomes.js";
import { partForm } from "../parts/editor.js";
import { Fields } from "../parts/fields.js";
import { labelOf } from "../shapes.js";
import { watch } from "../store.js";
import { heading, toast, wide } from "../widgets.js";
import { progress } from "./sites.js";

const kind = "devices";

export async function newDevicePage({ site, signal }) {
  const [scenes, fields] = await Promise.all([
    get(path`sites/${site.id}/scenes`, { limit: 1 }, signal),
    DeviceFields.open(site, { isNew: true }),
  ]);
  const isFirst = !scenes.items.length;
  const done = ({ id, name }) => {
    toast(`${name || id} is added.`);
    location.hash = path`#/sites/${site.id}/${isFirst ? "scenes" : "devices"}`;
  };
  const [opened, label] = [{ data: fields.blank() }, "Add the device"];
  return [
    heading("Add a device", "Say how it is reached, what it reports, and what can be set."),
    isFirst && progress(1),
    h("div.card", partForm({ site, kind, opened, read, fields: fields.draw, label, done })),
  ];
}

/** The tag is read first, so a change between the two reads gets the save refused. */
async function read(target) {
  const seen = await get(target);
  const { written, found_by: bridge } = await get(`${target}/setup`);
  return { seen, data: written, bridge };
}

function labelFields(draft) {
  const fields = new Fields(draft);
  return [
    h("div.fields", wide(fields.text("name", "Name")), fields.list("tags", "Tags")),
    h("p.muted.small", "This site’s provider manages the rest."),
  ];
}

/** For the form: what the device goes on reporting while that is open. */
async function followHeard(target, signal) {
  const node = h("div.stack");
  let device, form;
  const show = () => {
    const take = (...heard) => form.redraw(addAttribute(form.draft, ...heard));
    update(node, form && device && heardButtons(device, take, form.draft.attributes));
    return node;
  };
  // That it has been deleted is told when it is saved.
  await watch(signal, async () => show((device = await unlessGone(get(target, {}, signal)))));
  return (draft, redraw) => show((form = { draft, redraw }));
}

export async function editDevicePage({ site, id, signal }) {
  const target = path`sites/${site.id}/devices/${id}`;
  const opened = await read(target);
  const { name, managed, product_managed: isBound } = opened.seen;
  const [bridge, heard] = await Promise.all([
    opened.bridge && get(path`sites/${site.id}/devices/${opened.bridge}`, {}, signal),
    managed || isBound ? undefined : followHeard(target, signal),
  ]);
  const options = { bridge: bridge && labelOf(bridge), heard };
  const fields = managed ? labelFields : (await DeviceFields.open(site, options)).draw;
  const done = (saved) => {
    toast(`${saved.name || id} is saved.`);
    location.replace(deviceAddress(site, id));
  };
  const cancel = h("a.button", { href: deviceAddress(site, id) }, "Cancel");
  return [
    heading(`Edit ${name || id}`, null, cancel),
    h("div.card", partForm({ site, kind, opened, read, fields, label: "Save", done })),
  ];
}
