// One part of a site, such as a device or a template, as a form or as YAML of the same draft.

import { api, convert, get, parse, path, randomKey } from "../api.js";
import { difference } from "../difference.js";
import { h, put, redraw } from "../dom.js";
import { isMapping, own, slug, without } from "../shapes.js";
import { addFault, button, clearFaults, field } from "../widgets.js";
import { unlessGone, usersOf } from "./refusals.js";

// Such a tab has this one's key, and the draft stays where it is.
const NEW_TAB = { target: "_blank", rel: "opener" };

const copyOf = (data) => parse(JSON.stringify(data));
const keysOf = (...mappings) => [...new Set(mappings.flatMap(Object.keys))];

export const isSame = (a, b) =>
  isMapping(a) && isMapping(b)
    ? keysOf(a, b).every((key) => isSame(own(a, key), own(b, key)))
    : JSON.stringify(a) === JSON.stringify(b);

/** `theirs`, with what has changed from `base` to `mine`. */
function rebased(base, mine, theirs) {
  if (isSame(base, mine)) return theirs;
  if (isSame(base, theirs) || !isMapping(mine) || !isMapping(theirs)) return mine;
  const entry = (key) => [key, rebased(...[base, mine, theirs].map((each) => own(each, key)))];
  return Object.fromEntries(keysOf(theirs, mine).map(entry));
}

/** What is `seen` of a part, with its ETag, and the `data` to edit. */
export async function readPart(target) {
  const seen = await get(target);
  return { seen, data: without(seen, ["managed"]) };
}

/** The site itself is edited like a part, among the "sites". */
export const listOf = (site, kind) => (kind === "sites" ? kind : path`sites/${site.id}/${kind}`);

/** A new part's id follows its name, unless it is given one. */
export const idOf = (draft) => draft.id ?? (slug(String(draft.name ?? "")) || undefined);

class Editor {
  /** Null while the form is shown. */
  #lines = null;
  #attempt = {};

  constructor({ opened, label, read = readPart, ...options }) {
    Object.assign(this, options, { opened, read, draft: copyOf(opened.data) });
    this.target = listOf(this.site, this.kind);
    this.id = opened.seen?.id;
    this.source = h("textarea.code", { rows: 20, spellcheck: "false", autocapitalize: "off" });
    this.yaml = field(`The ${this.noun} as YAML. Comments are not saved.`, this.source);
    const telling = (work) => () =>
      work.call(this).catch(({ message }) => this.#tell("bad", message));
    const [toForm, toYaml, save] = [this.#toForm, this.#toYaml, this.#save].map(telling);
    this.views = [button("Form", toForm), button("YAML", toYaml)];
    [this.body, this.news] = [h("div.stack", { tabindex: -1 }), h("div.stack", { role: "alert" })];
    const switcher = h("div.segments", { role: "group", "aria-label": "View" }, this.views);
    this.node = h(
      "form.stack",
      { oninput: () => this.#touch(), onsubmit: (event) => event.preventDefault() },
      h("div", switcher),
      this.body,
      this.news,
      h("div.row", button(label, save, "primary", { type: "submit" })),
    );
    this.node.addEventListener("invalid", ({ target }) => unfold(target), { capture: true });
    this.#draw();
  }

  get noun() {
    return this.kind.slice(0, -1);
  }

  #touch() {
    this.node.dataset.touched = true;
  }

  #draw() {
    const isYaml = this.#lines !== null;
    [this.views[0].ariaPressed, this.views[1].ariaPressed] = [!isYaml, isYaml];
    clearFaults(this.node);
    const again = () => this.#draw(this.#touch());
    redraw(this.body, isYaml ? this.yaml : this.fields(this.draft, again));
  }

  #tell(tone, text, ...more) {
    put(this.news, h(`div.note.${tone}`, h("p", text), more));
    this.news.scrollIntoView({ block: "nearest" });
  }

  async #toYaml() {
    if (this.#lines) return;
    // What is at fault in this way may not be in the draft.
    const faulty = [...this.node.elements].find(({ validity }) => validity.customError);
    if (faulty) return faulty.reportValidity();
    for (let sent; sent !== JSON.stringify(this.draft);) {
      sent = JSON.stringify(this.draft);
      this.source.value = await yamlOf(this.draft);
    }
    this.#lines = {};
    this.#draw();
  }

  async #toForm() {
    if (!this.#lines || !(await this.#readYaml())) return;
    this.#lines = null;
    this.#draw();
  }

  /** Returns whether the draft is now what is written. */
  async #readYaml() {
    clearFaults(this.node);
    for (let sent; sent !== this.source.value;) {
      sent = this.source.value;
      const { data, errors, lines } = await convert({ yaml: sent }).catch((error) => ({
        errors: [error],
      }));
      if (!errors.length && !isMapping(data))
        errors.push({ message: `expected a ${this.noun}, with keys such as id.` });
      if (errors.length) return Boolean(this.#showFaults(errors));
      [this.draft, this.#lines] = [data, lines];
    }
    return true;
  }

  /** Each at its field or with its line, and else with its place. */
  #showFaults(errors) {
    const inputs = [...this.body.querySelectorAll("[name]")];
    for (const { pointer = "", message, line = this.#lineOf(pointer) } of errors) {
      const isAt = ({ name }) => pointer.replace(/\/\d+$/, "") === `/${name}`;
      const input = this.#lines ? this.source : inputs.find(isAt);
      const keys = pointer.split("/").slice(1).join(" › ");
      const place = [line && `Line ${line}`, !inputs.includes(input) && keys].filter(Boolean);
      const text = place.length ? `${place.join(", ")}: ${message}` : message;
      addFault(input?.closest(".field, .fields") ?? this.news, text, input).role = "alert";
      if (input) unfold(input);
    }
    this.node.querySelector("[aria-invalid]")?.focus();
  }

  #lineOf(pointer) {
    if (!this.#lines || !pointer) return undefined;
    return this.#lines[pointer] ?? this.#lineOf(pointer.slice(0, pointer.lastIndexOf("/")));
  }

  async #save() {
    put(this.news);
    clearFaults(this.node);
    // The browser says what is at fault in a field.
    const isFaulty = [...this.node.elements].some(({ validity }) => !validity.valid);
    if (isFaulty || (this.#lines && !(await this.#readYaml()))) return;
    // What is typed meanwhile would be dropped.
    this.body.inert = true;
    const saved = await this.#write()
      .finally(() => (this.body.inert = false))
      .catch((error) => this.#explain(error));
    if (!saved) return;
    delete this.node.dataset.touched;
    await this.done(saved);
  }

  #write() {
    const { id, draft, target } = this;
    if (id) return api("PUT", target + path`/${id}`, { body: draft, seen: this.opened.seen });
    const body = { ...draft, id: idOf(draft) };
    // So that one which is sent again after a lost reply is made only once.
    if (!isSame(body, this.#attempt.body)) this.#attempt = { body: copyOf(body), key: randomKey() };
    return api("POST", target, { body, headers: { "Idempotency-Key": this.#attempt.key } });
  }

  /** Resolves to the saved part, if it turns out to be saved. */
  async #explain(error) {
    const { status, errors = [], problem = {}, message } = error;
    if (status === 412) return this.#catchUp();
    if (errors.length) return this.#showFaults(errors);
    if (problem.code === "exists" && !this.id) {
      const key = this.draft.id || this.body.querySelector("[name=id]") ? "id" : "name";
      const taken = `another ${this.noun} has the id “${idOf(this.draft)}”. Choose another ${key}.`;
      return this.#showFaults([{ pointer: `/${key}`, message: taken }]);
    }
    if (problem.code !== "in_use") throw error;
    const users = await usersOf(this.site, problem, NEW_TAB);
    const why = h("details.small", h("summary", "Why"), message);
    return this.#tell("bad", "It is not saved, because that would break:", users, why);
  }

  async #catchUp() {
    const theirs = await unlessGone(this.read(this.target + path`/${this.id}`));
    const { data: base } = this.opened;
    this.opened = theirs ?? { seen: null, data: base };
    const somebody = (verb) => `Somebody else has ${verb} this ${this.noun}. Yours is not saved.`;
    if (!theirs) return this.#tell("warn", `${somebody("deleted")} Save again to bring it back.`);
    const draft = copyOf(rebased(base, this.draft, theirs.data));
    // As when an earlier try has arrived, and only its reply was lost.
    if (isSame(draft, theirs.data)) return theirs.seen;
    this.draft = draft;
    const [before, after] = await Promise.all([theirs.data, draft].map(yamlOf));
    this.source.value = after;
    this.#draw();
    const next = "Your changes now lie on top of theirs. Saving again changes theirs like this:";
    return this.#tell("warn", `${somebody("changed")} ${next}`, difference(before, after));
  }
}

function unfold(input) {
  const details = input.closest("details");
  if (details) details.open = true;
}

export async function yamlOf(data) {
  const { yaml, errors } = await convert({ body: { id: data.id, name: data.name, ...data } });
  if (errors.length) throw new Error(errors[0].message);
  return yaml;
}

/**
 * A form that saves one of a site's parts. `kind` is their word in the API's paths.
 *
 * `opened` is what `read` gave, by default `readPart`, or `{ data }` for a new part.
 * `fields(draft, redraw)` makes inputs that change the draft in place, and may be given any draft.
 * `label` is the button's, and `done` gets the saved part.
 */
export const partForm = (options) => new Editor(options).node;
