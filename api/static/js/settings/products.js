// A site's products: what many devices share.

import { path } from "../api.js";
import { connectionOf } from "../devices/connections.js";
import { DeviceFields } from "../devices/form.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { deletePart } from "../parts/deleting.js";
import { partForm, readPart, yamlOf } from "../parts/editor.js";
import { entries } from "../shapes.js";
import { badge, button, dialog, empty, toast } from "../widgets.js";

const kind = "products";

const summaryOf = (product) => {
  const names = [...entries(product.attributes), ...entries(product.commands)];
  const has = names.map(([key, { name }]) => name ?? key).join(", ");
  return [connectionOf(product).label, has].filter(Boolean).join(" · ");
};

/** Without what was `opened`, it is a new one. */
async function edit(site, opened) {
  const isNew = !opened;
  const fields = await DeviceFields.open(site, { isNew, isProduct: true });
  const title = isNew ? "Add a product" : `Edit ${opened.seen.name || opened.seen.id}`;
  const saved = await dialog(title, (close) => [
    h("p.muted", "Each device of this product follows it, except where the device differs."),
    partForm({
      site,
      kind,
      opened: opened ?? { data: fields.blank() },
      fields: fields.draw,
      label: isNew ? "Add the product" : "Save",
      done: close,
    }),
  ]);
  if (saved) toast(`${saved.name || saved.id} is ${isNew ? "added" : "saved"}.`);
}

function productRow(site, product) {
  const name = product.name || product.id;
  const act = (label, work, look) => {
    const open = async () => work(await readPart(path`sites/${site.id}/products/${product.id}`));
    return button(label, open, look, { "aria-label": `${label} ${name}` });
  };
  const describe = (shown) => [
    h("p", h("b", shown.name || shown.id), ` · ${summaryOf(shown)}`),
    h("p", "It cannot be brought back."),
  ];
  const show = async ({ data }) => {
    const yaml = await yamlOf(data);
    return dialog(name, () => h("pre", yaml));
  };
  const actions =
    site.may("edit_everything") && !product.managed
      ? [
          act("Edit", (opened) => edit(site, opened)),
          act("Delete", ({ seen }) => deletePart({ site, kind, seen, describe }), "danger"),
        ]
      : [product.managed && badge("Managed by the provider"), act("Show", show)];
  const about = h("div.grow", h("p.title", name), h("p.muted.small", summaryOf(product)));
  return h("li", about, h("div.row", actions));
}

export async function productsSection({ site, signal }) {
  const list = await new List({
    target: path`sites/${site.id}/products`,
    row: (product) => productRow(site, product),
    none: empty("No product yet", "A product holds what many devices share, such as attributes."),
    signal,
  }).load();
  const add = site.may("edit_everything") && button("Add a product", () => edit(site));
  return h(
    "section.stack.tight",
    { "aria-label": "Products" },
    h("div.heading", h("h2.grow", "Products"), add),
    list.node,
  );
}
