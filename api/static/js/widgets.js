// The small parts that many pages share.

import { h, newId } from "./dom.js";

const TOAST_MS = 5000;

export const badge = (text, tone = "") => h(`span.badge.${tone}`, text);

export const heading = (title, note, ...actions) =>
  h(
    "div.heading",
    h("div.grow", h("h1", { tabindex: -1 }, title), note && h("p.muted", note)),
    actions,
  );

export const empty = (title, note, ...actions) =>
  h("div.empty", h("h2", title), note && h("p.muted", note), actions);

export const section = (title, ...children) => h("section.stack.tight", h("h2", title), children);

export const navLink = (label, href, isCurrent) =>
  h("a", { href, "aria-current": isCurrent ? "page" : null }, label);

export const panel = (title, ...children) => h("div.card", section(title, children));

/** Its content is made when it is first opened. */
export function unfolding(summary, make) {
  const node = h("details.small", h("summary", summary));
  const fill = async () => node.append(await make());
  node.addEventListener("toggle", () => fill().catch(complain), { once: true });
  return node;
}

/** Takes [label, value] pairs, and leaves out those without a value. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.map(([label, value]) => value && [h("dt", label), h("dd", value)]),
  );

export function field(label, control, ...beside) {
  control.id ||= newId();
  const content = beside.some(Boolean) ? h("div.joined", control, beside) : control;
  return h("div.field", h("label", { for: control.id }, label), content);
}

export function wide(node) {
  node.classList.add("wide");
  return node;
}

export const check = (label, properties, type = "checkbox") =>
  h("label.check", h("input", { type, ...properties }), label);

/** Takes [value, label] pairs, or texts that are both. */
export function select(options, value, properties = {}) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  const items = pairs.map(([each, label]) => h("option", { value: each }, label));
  return h("select", { ...properties, value }, items);
}

export function toast(text) {
  const node = h("p", text);
  document.getElementById("toasts").append(node);
  setTimeout(() => node.remove(), TOAST_MS);
  return node;
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function complain(error) {
  if (error.name === "AbortError") return;
  toast(error.message);
  if (error.status === undefined) console.error(error);
}

/** It cannot be pressed twice, and what goes wrong is shown. */
export function button(label, work, kind = "", properties = {}) {
  const node = h(`button.${kind}`, { type: "button", ...properties }, label);
  node.addEventListener("click", () => whileBusy(node, work).catch(complain));
  return node;
}

/** `name` is for those who cannot see what its sign stands beside. */
export const quiet = (label, work, name, title) =>
  button(label, work, "quiet", { "aria-label": name, title });

/** `name` says which row it is in, for those who cannot see that. */
export const rowButton = (label, name, work, kind) =>
  button(label, work, kind, { "aria-label": `${label} ${name}` });

/** Meanwhile the node has the promise as its `work`. */
async function whileBusy(node, work) {
  if (node.ariaBusy === "true") return;
  node.ariaBusy = "true";
  try {
    await (node.work = work());
  } finally {
    node.ariaBusy = null;
  }
}

/**
 * The server's errors go beside the input whose name is the start of their pointer.
 * An error may have `more`, which are nodes. `look` is the button's, and `beside` follows it.
 */
export function form(children, label, submit, { look = "primary", beside } = {}) {
  const send = h(`button.${look}`, label);
  const node = h("form.stack", children, h("div.row", send, beside));
  node.addEventListener("input", () => (node.dataset.touched = true));
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    clearFaults(node);
    try {
      await whileBusy(send, submit);
      delete node.dataset.touched;
    } catch (error) {
      if (!node.isConnected) return complain(error);
      const named = [...node.querySelectorAll("[name]")].sort(
        (a, b) => b.name.length - a.name.length,
      );
      for (const { pointer, message } of error.errors?.length ? error.errors : [error]) {
        const input = named.find((each) => `${pointer}/`.startsWith(`/${each.name}/`));
        addFault(input?.closest(".field") ?? node, message, input).role = "alert";
      }
      if (error.more) node.append(h("div.fault", error.more));
      node.querySelector("[aria-invalid]")?.focus();
    }
  });
  return node;
}

export function addFault(parent, message, input) {
  const fault = h("p.fault", { id: newId() }, message[0].toUpperCase() + message.slice(1));
  parent.append(fault);
  input?.setAttribute("aria-invalid", "true");
  input?.setAttribute("aria-describedby", fault.id);
  return fault;
}

export function clearFaults(root) {
  for (const fault of root.querySelectorAll(".fault")) fault.remove();
  for (const input of root.querySelectorAll("[aria-invalid]")) {
    input.removeAttribute("aria-invalid");
    input.removeAttribute("aria-describedby");
  }
}

/** What the server shows only once. Without TLS a browser has no clipboard to offer. */
export function secret(text) {
  const copy = () =>
    navigator.clipboard.writeText(text).then(() => (copier.textContent = "Copied"));
  const copier = navigator.clipboard && button("Copy", copy);
  return [
    h("div.row", h("pre.grow.secret", text), copier),
    h("p", "Copy it now. It is never shown again."),
  ];
}
