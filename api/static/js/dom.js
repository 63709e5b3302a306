// Building nodes. A string only ever becomes a text node or an attribute, never markup.

const PROPERTIES = new Set(["value", "checked", "selected"]);
let lastId = 0;

export const newId = () => `n${++lastId}`;

function fill(node, classes, rest) {
  const hasProperties = rest[0]?.constructor === Object;
  node.classList.add(...classes.filter(Boolean));
  node.append(...nodes(rest.slice(hasProperties ? 1 : 0)));
  for (const [name, value] of Object.entries(hasProperties ? rest[0] : {})) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (PROPERTIES.has(name)) node[name] = value;
    else if (name.startsWith("aria-")) node.setAttribute(name, value);
    else if (value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.title", {href}, "text", [more]). Null, false and "" are left out. */
export function h(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), classes, rest);
}

export function svg(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), classes, rest);
}

export function put(parent, ...children) {
  parent.replaceChildren(...nodes(children));
  return parent;
}

/** Like `put`, but leaves equal content alone, so that a refresh takes nobody's focus. */
export function update(parent, ...children) {
  const fresh = put(parent.cloneNode(), ...children);
  if (!fresh.isEqualNode(parent)) redraw(parent, [...fresh.childNodes]);
}

const CONTROLS = "a, button, input, select, textarea, summary, [tabindex]";
const labelOf = (node) => `${node.tagName} ${node.ariaLabel ?? node.textContent}`;

/** Lets `swap` put `fresh` in the place of `old`, and carries over the focus and what is unfolded. */
export function handOver(old, fresh, swap) {
  const unfolded = [...old.querySelectorAll("details[open] > summary")].map(labelOf);
  const controls = [...old.querySelectorAll(CONTROLS)];
  const focused = controls.find((each) => each === document.activeElement);
  const namesakes = (nodes) => [...nodes].filter((each) => labelOf(each) === labelOf(focused));
  swap();
  for (const summary of fresh.querySelectorAll("summary"))
    if (unfolded.includes(labelOf(summary))) summary.parentNode.open = true;
  if (!focused) return;
  const heir = namesakes(fresh.querySelectorAll(CONTROLS))[namesakes(controls).indexOf(focused)];
  (heir ?? fresh.closest("[tabindex]"))?.focus({ preventScroll: true });
}

export const redraw = (parent, ...children) =>
  handOver(parent, parent, () => put(parent, ...children));

/** Whether building the page anew would lose what someone is entering. */
export const isInUse = () => Boolean(document.querySelector("dialog[open], form[data-touched]"));

/** Has the page at the present address built anew. */
export const showAgain = () => dispatchEvent(new Event("hashchange"));
