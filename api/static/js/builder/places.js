// A place in a draft. The form changes the draft only through places, and only where somebody
// edits it, so whatever it has no field for stays exactly as it is.

import { isMapping, own } from "../shapes.js";

export class Place {
  /** `form` has the `catalog`, the whole `scene`, `changed()`, `redraw(pointer)` and `shown`. */
  constructor(form, parent = null, key = null) {
    Object.assign(this, { form, parent, key });
    const segment = String(key).replaceAll("~", "~0").replaceAll("/", "~1");
    this.pointer = parent ? `${parent.pointer}/${segment}` : "";
  }

  get value() {
    return (this.parent ? own(this.parent.value, this.key) : this.form.scene) ?? undefined;
  }

  get catalog() {
    return this.form.catalog;
  }

  /** Whether it is directly under `when`. */
  get isTrigger() {
    return this.parent?.pointer === "/when";
  }

  at(key) {
    const place = new Place(this.form, this, key);
    this.form.shown.add(place.pointer);
    return place;
  }

  /** A single item may stand for a list. It becomes one here, so that pointers have an index. */
  items() {
    if (this.value !== undefined && !Array.isArray(this.value)) this.#write([this.value]);
    return (this.value ?? []).map((_, index) => this.at(index));
  }

  /** Undefined takes it out. For what changes no other field. */
  set(value) {
    this.#write(value);
    this.form.changed();
  }

  /** For what does. The focus goes to that pointer. */
  reshape(value, focus = this.pointer) {
    this.#write(value);
    this.form.redraw(focus);
  }

  /**
   * `reshape`, for going from one option of a picker to another. Going back, as arrow keys do,
   * brings back whatever that had dropped.
   */
  choose(from, to, value, focus) {
    const { form } = this;
    if (form.detour?.focus !== focus || form.detour.left !== JSON.stringify(this.value)) {
      form.detour = { focus, states: new Map() };
    }
    const { states } = form.detour;
    states.set(from, this.value);
    const next = states.has(to) ? states.get(to) : value;
    form.detour.left = JSON.stringify(next);
    this.reshape(next, focus);
  }

  /** The keys here that no field has asked for. */
  unshown() {
    const isShown = (key) => this.form.shown.has(new Place(this.form, this, key).pointer);
    return Object.entries(this.value).filter(([key]) => !isShown(key));
  }

  #write(value) {
    const { parent, key } = this;
    if (value === undefined) {
      if (Array.isArray(parent.value)) parent.value.splice(key, 1);
      else if (isMapping(parent.value)) delete parent.value[key];
      return;
    }
    if (typeof parent.value !== "object") parent.#write({});
    // Plain assignment would lose a key that is called __proto__.
    Object.defineProperty(parent.value, key, {
      value,
      enumerable: true,
      writable: true,
      configurable: true,
    });
  }
}

/** With one key under another name, in the same position. */
export const renamed = (mapping, from, to, value = mapping[from]) =>
  Object.fromEntries(
    Object.entries(mapping).map((entry) => (entry[0] === from ? [to, value] : entry)),
  );
