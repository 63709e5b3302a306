// Templates: messages that several scenes share.

import { h } from "../dom.js";
import { Collection, nameField } from "../parts/collection.js";
import { Fields, keptNote } from "../parts/fields.js";
import { labelOf } from "../shapes.js";
import { badge, empty, field, wide } from "../widgets.js";

function templateFields(draft) {
  const fields = new Fields(draft);
  const oninput = ({ target }) => fields.set("message", target.value);
  const properties = { name: "message", rows: 4, required: true, oninput };
  return [
    h("div.fields", wide(nameField(fields)), wide(fields.text("title", "Title, if any"))),
    field("Message", h("textarea", { ...properties, value: fields.get("message") })),
    h(
      "p.muted.small",
      "{{ trigger.device }} and {{ trigger.value }} stand for what has started the scene. ",
      "A name of your own, such as {{ crew }}, is filled in by each scene that uses the template.",
    ),
    keptNote(fields.others("id", "name", "title", "message")),
  ];
}

const about = (template) => [
  h("p.title", labelOf(template)),
  h("p.muted.small", template.title && h("b", `${template.title} `), template.message),
];

export function templatesSection(page) {
  const templates = new Collection(page, "templates", {
    formFor: () => ({ fields: templateFields }),
    describe: about,
    warning: "It cannot be brought back.",
  });
  const mayEdit = page.site.may("edit_everything");
  const controls = (template) =>
    template.managed ? badge("Managed by the provider") : templates.rowButtons(template);
  return templates.section("Templates", mayEdit, {
    row: (each) => h("li", h("div.grow", about(each)), mayEdit && h("div.row", controls(each))),
    none: empty("No template yet", "A template is a message that several scenes can share."),
  });
}
