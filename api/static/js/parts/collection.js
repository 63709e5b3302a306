// The parts of one kind in a site, such as its channels: their list, and their dialogs.

import { path } from "../api.js";
import { askToDelete } from "../deleting.js";
import { dialog } from "../dialogs.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { labelOf } from "../shapes.js";
import { button, rowButton, toast } from "../widgets.js";
import { listOf, partForm, readPart } from "./editor.js";

/**
 * `formFor(seen)` gives the `fields` for `partForm`. For a new part it gets nothing, and may also
 * give a `blank` draft. `deletion` is what `askToDelete` says of one.
 */
export class Collection {
  constructor({ site, signal }, kind, { formFor, ...deletion }) {
    Object.assign(this, { site, signal, kind, noun: kind.slice(0, -1), formFor, deletion });
  }

  targetOf(id) {
    return listOf(this.site, this.kind) + path`/${id}`;
  }

  /** Without an id, it is a new one. Resolves to what was saved, if anything was. */
  async edit(id) {
    const { site, kind, noun } = this;
    const part = id && (await readPart(this.targetOf(id)));
    const { fields, blank = {} } = await this.formFor(part?.seen);
    const [opened, label] = [part ?? { data: blank }, id ? "Save" : `Add the ${noun}`];
    const saved = await dialog(id ? `Edit ${labelOf(part.seen)}` : `New ${noun}`, (done) =>
      partForm({ site, kind, opened, fields, label, done }),
    );
    if (saved) toast(`${labelOf(saved)} is ${id ? "saved" : "added"}.`);
    return saved;
  }

  remove(id) {
    const { site, noun, deletion } = this;
    return askToDelete({ site, target: this.targetOf(id), noun, ...deletion });
  }

  rowButtons(part) {
    return [
      rowButton("Edit", labelOf(part), () => this.edit(part.id)),
      rowButton("Delete", labelOf(part), () => this.remove(part.id), "danger"),
    ];
  }

  list(options) {
    const { site, kind, signal } = this;
    return new List({ target: listOf(site, kind), signal, ...options }).load();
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
