// What webhooks, channels and templates share: their dialogs, and a list of them.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { without } from "../shapes.js";
import { button, dialog, toast } from "../widgets.js";
import { deletePart } from "./deleting.js";
import { partForm } from "./editor.js";

const ONLY_SHOWN = ["status", "disabled_reason", "waiting", "secret_changes", "has_url", "managed"];

export const nameOf = (part) => part.name || part.id;

async function read(target) {
  const seen = await get(target);
  return { seen, data: without(seen, ONLY_SHOWN) };
}

/**
 * One kind of them in a site. `fieldsFor(seen)` gives the form's fields, and gets nothing for a
 * new one, whose draft is `blank`. `describe(part)` says what would be deleted.
 */
export class Destinations {
  constructor({ site, signal }, kind, options) {
    Object.assign(this, { site, signal, kind, noun: kind.slice(0, -1), blank: {}, ...options });
  }

  targetOf(id) {
    return path`sites/${this.site.id}/${this.kind}/${id}`;
  }

  /** Without an id, it is a new one. Resolves to what was saved, if anything was. */
  async edit(id) {
    const { site, kind, noun } = this;
    const opened = id ? await read(this.targetOf(id)) : { data: this.blank };
    const fields = await this.fieldsFor(opened.seen);
    const label = id ? "Save" : `Add the ${noun}`;
    const saved = await dialog(id ? `Edit ${nameOf(opened.seen)}` : `New ${noun}`, (done) =>
      partForm({ site, kind, opened, read, fields, label, done }),
    );
    if (saved) toast(`${nameOf(saved)} is ${id ? "saved" : "added"}.`);
    return saved;
  }

  async remove(id) {
    const { site, kind, describe } = this;
    return deletePart({ site, kind, describe, seen: await get(this.targetOf(id)) });
  }

  rowButtons(part) {
    const act = (label, work, look) =>
      button(label, work, look, { "aria-label": `${label} ${nameOf(part)}` });
    return [
      act("Edit", () => this.edit(part.id)),
      act("Delete", () => this.remove(part.id), "danger"),
    ];
  }

  list(options) {
    const { site, kind, signal } = this;
    return new List({ target: path`sites/${site.id}/${kind}`, signal, ...options }).load();
  }

  async section(title, mayAdd, options) {
    const add = mayAdd && button(`Add a ${this.noun}`, () => this.edit());
    return h(
      "section.stack.tight",
      { "aria-label": title },
      h("div.heading", h("h2.grow", title), add),
      (await this.list(options)).node,
    );
  }
}

/** Its id follows from it, so a new one needs it. */
export const nameField = (fields) =>
  fields.text("name", "Name", fields.get("id") ? {} : { required: true, pattern: ".*\\S.*" });
