// Dialogs: any, one that sends a form, and one that acts on a thing only as it has shown it.

import { get, unlessGone } from "./api.js";
import { h, newId, put } from "./dom.js";
import { button, form, secret } from "./widgets.js";

/**
 * Resolves to what `close` is called with, or to undefined if it is dismissed.
 * One that is dismissed at work waits for that, whose reply may have a secret that comes only once.
 */
export function dialog(title, content) {
  return new Promise((resolve) => {
    const id = newId();
    const node = h("dialog", { "aria-labelledby": id });
    const close = (result) => {
      if (result !== undefined) resolve(result);
      node.close();
    };
    const dismiss = h("button.quiet", { "aria-label": "Close", onclick: () => close() }, "✕");
    put(
      node,
      h("div.stack", h("div.heading", h("h2.grow", { id }, title), dismiss), content(close)),
    );
    node.addEventListener("close", async () => {
      node.remove();
      // The button that has opened it may have been drawn anew since.
      if (document.activeElement === document.body)
        document.querySelector("main")?.focus({ preventScroll: true });
      await Promise.allSettled([...node.querySelectorAll("[aria-busy]")].map(({ work }) => work));
      resolve();
    });
    document.body.append(node);
    node.showModal();
    // From a field, an Enter that is held down would go on to destroy something.
    if (!node.querySelector(".danger")) node.querySelector("input, select")?.focus();
  });
}

/** It stays open until `work` succeeds. Resolves to what that gives, or else to true. */
export const ask = (title, fields, label, work, look) =>
  dialog(title, (close) => {
    const submit = async () => close((await work()) ?? true);
    return form(fields, label, submit, { look, beside: button("Cancel", close) });
  });

const refuseGone = () => Promise.reject(new Error("It no longer exists."));

/**
 * Asks to do something to `target`, which it reads unless it has been `seen`.
 * `describe(seen)` shows the thing, and `work(seen)` writes. If it has changed meanwhile, it is
 * shown anew, and the `fields` stay as they are. If it has gone, `ifGone` takes the work's place.
 */
export async function actOn({ target, seen, describe, work, ifGone = refuseGone, ...options }) {
  const { title, fields, label, look } = options;
  seen ??= await get(target);
  const shown = h("div.stack.tight", await describe(seen));
  const catchUp = async (error) => {
    if (![404, 412].includes(error.status)) throw error;
    const latest = await unlessGone(get(target));
    if (!latest) return ifGone();
    if (error.status === 404 || !shown.isConnected) throw error;
    put(shown, await describe(latest));
    seen = latest;
    throw new Error(
      `Somebody has changed it meanwhile, to what stands at the top. To go on, choose “${label}” again.`,
    );
  };
  return ask(title, [shown, fields], label, async () => work(seen).catch(catchUp), look);
}

/** `work`, once they have confirmed it. */
export const confirming = (title, text, label, work) => async () =>
  (await ask(title, h("p", text), label, () => true, "danger")) && work();

export const showSecret = (title, text, note) =>
  dialog(title, (close) => [
    note && h("p", note),
    secret(text),
    h("div", button("Done", close, "primary")),
  ]);
