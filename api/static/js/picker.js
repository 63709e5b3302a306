// A choice of one, or of several, among any number of things, which are searched for as one types.

import { get } from "./api.js";
import { h, newId, put } from "./dom.js";
import { check, complain, field } from "./widgets.js";
import { capital } from "./words.js";

const OFFERED = 30;

/** For `find`: a list of the API that takes `q`. */
export const among = (target, signal, query) => (q) =>
  get(target, { ...query, q, limit: OFFERED }, signal);

/**
 * `find(text)` gives a page of items with an `id` and a `name`, and `chosen` is one such.
 * `onchange` gets the item. With `blank`, such as "Any", there may be none, and it gets null.
 */
export function picker(label, { find, chosen = null, blank, onchange }) {
  const list = h("ul", { id: newId(), role: "listbox", "aria-label": label });
  const note = h("p.muted.small", { role: "status" });
  // A click in it must not take the focus, which would close it.
  const onmousedown = (event) => event.preventDefault();
  const popup = h("div.popup", { hidden: true, onmousedown }, list, note);
  const nameOf = (item) => (item ? item.name || String(item.id) : "");
  let [offers, at, searches, searching] = [[], -1, 0, null];

  const mark = (index) => {
    at = index;
    [...list.children].forEach((option, each) => (option.ariaSelected = each === at));
    list.children[at]?.scrollIntoView({ block: "nearest" });
    if (at < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", list.children[at].id);
  };
  const close = () => {
    searches++;
    [popup.hidden, input.ariaExpanded, input.value] = [true, false, nameOf(chosen)];
    mark(-1);
  };
  const choose = (item) => {
    const isNew = item?.id !== chosen?.id;
    chosen = item;
    close();
    if (isNew) onchange(item);
  };
  const option = (item) => {
    const hasNamesake = item && offers.some((each) => each !== item && each?.name === item.name);
    const aside = hasNamesake && item.name && h("span.muted.small", ` ${item.id}`);
    const properties = { id: newId(), role: "option", onclick: () => choose(item) };
    return h("li", properties, nameOf(item) || blank, aside);
  };
  const offer = async (text) => {
    const number = ++searches;
    const { items, next } = await find(text.trim());
    if (number !== searches) return;
    offers = blank && !text ? [null, ...items] : items;
    put(list, offers.map(option)).hidden = !offers.length;
    put(note, next ? "There are more. Type to find them." : !items.length && "Nothing matches.");
    [popup.hidden, input.ariaExpanded] = [false, true];
    const exact = offers.findIndex((each) => [nameOf(each), each?.id].includes(text));
    mark(input.value === nameOf(chosen) || !offers.length ? -1 : Math.max(0, exact));
  };
  const search = (text) => (searching = offer(text).catch(complain));
  const move = (step) => () =>
    popup.hidden ? search("") : mark(Math.min(offers.length - 1, Math.max(0, at + step)));
  const keys = {
    ArrowDown: move(1),
    ArrowUp: move(-1),
    // It may come before the answer to what has been typed.
    Enter: () => searching?.then(() => at >= 0 && choose(offers[at])),
    Escape: close,
  };
  const input = h("input", {
    role: "combobox",
    "aria-controls": list.id,
    "aria-expanded": false,
    "aria-autocomplete": "list",
    autocomplete: "off",
    maxlength: 200,
    placeholder: blank,
    value: nameOf(chosen),
    onclick: () => popup.hidden && (input.select(), search("")),
    oninput: () => search(input.value),
    onblur: () => (blank && !input.value ? choose(null) : close()),
    onkeydown: (event) => {
      // With nothing to close here, Escape is the dialog's.
      if (!Object.hasOwn(keys, event.key) || (event.key === "Escape" && popup.hidden)) return;
      event.preventDefault();
      keys[event.key]();
    },
  });
  const node = field(label, input);
  node.classList.add("picker");
  node.append(popup);
  return node;
}

/** Chips that keep the set `chosen`. Of many things, the others are searched for. */
export async function chooser(kind, target, chosen, { query, nameOf = String } = {}) {
  const [chips, names] = [h("div.chips"), new Map()];
  let searches = 0;
  const offer = async (q) => {
    const number = ++searches;
    const page = await among(target, null, query)(q);
    if (number !== searches) return page;
    for (const { id, name } of page.items) names.set(id, name);
    const chip = (id) =>
      check(names.get(id) || nameOf(id), {
        checked: chosen.has(id),
        onchange: ({ target }) => chosen[target.checked ? "add" : "delete"](id),
      });
    put(chips, [...new Set([...chosen, ...page.items.map(({ id }) => id)])].map(chip));
    return page;
  };
  const { next } = await offer();
  const search = h("input", {
    type: "search",
    maxlength: 200,
    placeholder: `Find other ${kind}`,
    "aria-label": `Find other ${kind}`,
    oninput: ({ target }) => offer(target.value).catch(complain),
    onkeydown: (event) => event.key === "Enter" && event.preventDefault(),
  });
  const content = [next && search, chips];
  const hidden = !chips.children.length;
  return h("fieldset.field", { name: kind, hidden }, h("legend", capital(kind)), content);
}
