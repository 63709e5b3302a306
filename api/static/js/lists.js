// A list of the API, a page at a time, so that its length does not matter.

import { get } from "./api.js";
import { h, handOver, put } from "./dom.js";
import { watch } from "./store.js";
import { instant } from "./times.js";
import { button, complain, empty, field, select, wide } from "./widgets.js";

const PAGE = 50;
const TYPING_MS = 200;

export class List {
  #rows = new Map();
  #cursors = [undefined];
  #loads = 0;
  #watching = null;

  /**
   * `row` makes an item's <li>. `none` is shown when there is none, and no filter is set.
   * `matters` and `ms` are the store's.
   */
  constructor({ query = {}, kind = "rows", key = (item) => item.id, ...options }) {
    Object.assign(this, { ...options, query, key, filters: {}, items: [] });
    this.body = h(`ul.${kind}`, { tabindex: -1 });
    this.foot = h("div");
    this.node = h("div.stack", this.body, this.foot);
  }

  /** From the first time on, the list follows the server. */
  async load() {
    const { signal, matters, ms } = this;
    if (this.#watching) await this.#read();
    else await (this.#watching = watch(signal, () => this.#read(), { matters, ms }));
    return this;
  }

  /** A row that has not changed stays as it is. */
  async #read() {
    const number = ++this.#loads;
    const query = { ...this.query, ...this.filters, limit: PAGE, cursor: this.#cursors.at(-1) };
    const page = await get(this.target, query, this.signal);
    if (number !== this.#loads) return;
    const rows = new Map();
    for (const item of page.items) {
      let key = this.key(item);
      // Two presses may be alike in everything.
      while (rows.has(key)) key += "'";
      const text = JSON.stringify(item);
      const old = this.#rows.get(key);
      const isKept = old?.text === text || old?.node.refresh?.(item);
      rows.set(key, { text, node: isKept ? old.node : this.#replace(old?.node, this.row(item)) });
    }
    for (const [key, { node }] of this.#rows) if (!rows.has(key)) node.remove();
    [...rows.values()].forEach(({ node }, index) => {
      if (this.body.children[index] !== node)
        this.body.insertBefore(node, this.body.children[index]);
    });
    [this.#rows, this.items] = [rows, page.items];
    this.#showFoot(page);
  }

  #replace(old, fresh) {
    if (old) handOver(old, fresh, () => old.replaceWith(fresh));
    return fresh;
  }

  #showFoot({ items, next }) {
    const isFiltered = Object.values(this.filters).some(Boolean);
    const state = JSON.stringify([
      items.length > 0,
      Boolean(next),
      this.#cursors.length,
      isFiltered,
    ]);
    this.next = next;
    if (state === this.footState) return;
    this.footState = state;
    const turn = (change) => async () => {
      change();
      await this.load();
      this.body.focus();
    };
    const turns = [
      this.#cursors.length > 1 &&
        button(
          "Previous page",
          turn(() => this.#cursors.pop()),
        ),
      next &&
        button(
          "Next page",
          turn(() => this.#cursors.push(this.next)),
        ),
    ];
    put(
      this.foot,
      !items.length && (isFiltered ? empty("Nothing matches") : this.none),
      h("div.row", turns),
    );
  }

  /** The next load is of the first page. */
  rewind() {
    this.#cursors = [undefined];
  }

  filter(name, value) {
    this.filters[name] = value;
    this.rewind();
    this.load().catch(complain);
  }

  search(label) {
    let timer;
    const oninput = ({ target }) => {
      clearTimeout(timer);
      timer = setTimeout(() => this.filter("q", target.value), TYPING_MS);
    };
    return wide(field(label, h("input", { type: "search", maxlength: 200, oninput })));
  }

  choice(label, name, values) {
    const options = [["", "Any"], ...values];
    return field(
      label,
      select(options, "", { onchange: ({ target }) => this.filter(name, target.value) }),
    );
  }
}

export const timeline = (options) => new List({ ...options, kind: "rows.timeline" }).load();

/** A row of a timeline. */
export const dated = (site, time, body, aside) =>
  h("li", instant(time, site), h("div.grow", body), aside);
