// Fields that each change one key of a draft in place, and so lose none that they do not know.

import { h } from "../dom.js";
import { entries, isMapping, many, own, splitAtCommas } from "../shapes.js";
import { numberInput } from "../values.js";
import { check, field } from "../widgets.js";

/** As the server reads a flag that was written as a word. */
export const isSet = (flag) => /^(true|on|yes|1)$/i.test(flag);

/** Those of the mapping that `keys` lead to. It is there only while it holds something. */
export class Fields {
  constructor(draft, ...keys) {
    Object.assign(this, { draft, keys });
  }

  get mapping() {
    return this.keys.reduce(own, this.draft);
  }

  get(key) {
    return own(this.mapping, key) ?? undefined;
  }

  /** Undefined takes the key away. */
  set(key, value) {
    const mapping = isMapping(this.mapping) ? this.mapping : {};
    if (value === undefined) delete mapping[key];
    else mapping[key] = value;
    if (!this.keys.length || (mapping === this.mapping && entries(mapping).length)) return;
    const parent = new Fields(this.draft, ...this.keys.slice(0, -1));
    parent.set(this.keys.at(-1), entries(mapping).length ? mapping : undefined);
  }

  /** By this, the server's errors find their input. */
  nameOf(key) {
    return [...this.keys, key].join("/");
  }

  /** `show` and `read` go from the value to the input's text, and back. No text stands for `none`. */
  text(key, label, { show = String, read = (text) => text.trim(), none, ...properties } = {}) {
    const value = show(this.get(key) ?? "");
    const oninput = ({ target }) => this.set(key, target.value.trim() ? read(target.value) : none);
    return field(label, h("input", { name: this.nameOf(key), value, oninput, ...properties }));
  }

  /** An item with a comma would fall apart here, so such a list is left to the YAML. */
  list(key, label, properties) {
    const readonly = many(this.get(key)).some((each) => String(each).includes(","));
    const show = (items) => many(items).join(", ");
    const title = `${label}, ${readonly ? "to be changed in the YAML" : "with commas"}`;
    return this.text(key, title, { show, read: splitAtCommas, readonly, ...properties });
  }

  number(key, label) {
    const change = (value) => this.set(key, value);
    return field(label, numberInput(this.get(key), change, { name: this.nameOf(key), size: 5 }));
  }

  /** `usual` is what it means to leave the key out. */
  flag(key, label, usual = false) {
    const onchange = ({ target }) => this.set(key, target.checked === usual ? undefined : !usual);
    const checked = isSet(this.get(key) ?? usual);
    return check(label, { name: this.nameOf(key), checked, onchange });
  }

  /** The keys beside those that have a field. */
  others(...shown) {
    return entries(this.mapping)
      .map(([key]) => key)
      .filter((key) => !shown.includes(key));
  }
}

export const keptNote = (keys) =>
  keys.length > 0 && h("p.muted.small.kept", `Kept as written, in the YAML: ${keys.join(", ")}.`);
