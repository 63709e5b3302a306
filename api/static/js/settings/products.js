// A site's products: what many devices share.

import { connectionOf } from "../devices/connections.js";
import { DeviceFields } from "../devices/form.js";
import { dialog } from "../dialogs.js";
import { h } from "../dom.js";
import { Collection } from "../parts/collection.js";
import { readPart, yamlOfPart } from "../parts/editor.js";
import { entries, labelOf } from "../shapes.js";
import { badge, empty, rowButton } from "../widgets.js";

const summaryOf = (product) => {
  const names = [...entries(product.attributes), ...entries(product.commands)];
  const has = names.map(([key, { name }]) => name ?? key).join(", ");
  return [connectionOf(product).label, has].filter(Boolean).join(" · ");
};

const about = (product) => [h("p.title", labelOf(product)), h("p.muted.small", summaryOf(product))];

export function productsSection(page) {
  const { site } = page;
  const formFor = async (seen) => {
    const own = await DeviceFields.open(site, { isNew: !seen, isProduct: true });
    const note = "Each device of this product follows it, except where the device differs.";
    const fields = (draft, redraw) => [h("p.muted", note), own.draw(draft, redraw)];
    return { fields, blank: own.blank() };
  };
  const warning = "It cannot be brought back.";
  const products = new Collection(page, "products", { formFor, describe: about, warning });
  const show = async (product) => {
    const yaml = await yamlOfPart((await readPart(products.targetOf(product.id))).data);
    await dialog(labelOf(product), () => h("pre", yaml));
  };
  const mayEdit = site.may("edit_everything");
  const controls = (product) =>
    mayEdit && !product.managed
      ? products.rowButtons(product)
      : [
          product.managed && badge("Managed by the provider"),
          rowButton("Show", labelOf(product), () => show(product)),
        ];
  return products.section("Products", mayEdit, {
    row: (each) => h("li", h("div.grow", about(each)), h("div.row", controls(each))),
    none: empty("No product yet", "A product holds what many devices share, such as attributes."),
  });
}
