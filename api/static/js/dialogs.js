// A dialog that does something to one thing, and only to that thing as it has shown it.

import { get } from "./api.js";
import { h, put } from "./dom.js";
import { button, dialog, form } from "./widgets.js";

/**
 * It reads `target`, unless the thing can never change. Then `seen` is given.
 * `describe(seen)` shows the thing, and `work(seen)` writes. If somebody has changed it meanwhile,
 * it is shown anew, and the `fields` stay as they are. Resolves to whether the work was done.
 */
export async function actOn({ target, seen, title, describe, fields, label, work, isDanger }) {
  seen ??= await get(target);
  const shown = h("div.stack.tight", describe(seen));
  const catchUp = async () => {
    seen = await get(target).catch((error) => {
      throw error.status === 404 ? new Error("Somebody has removed it meanwhile.") : error;
    });
    put(shown, describe(seen));
    throw new Error(
      `Somebody has changed it meanwhile, to what stands at the top. To go on, choose “${label}” again.`,
    );
  };
  return dialog(title, (close) => {
    const node = form([shown, fields], label, async () => {
      await work(seen).catch((error) => {
        if (!target || ![404, 412].includes(error.status)) throw error;
        return error.status === 412 ? catchUp() : Promise.reject(new Error("It is gone already."));
      });
      close(true);
    });
    if (isDanger) node.lastChild.firstChild.className = "danger";
    node.lastChild.append(button("Cancel", () => close()));
    return node;
  });
}

/** A row's button. `name` is for those who cannot see which row it is in. */
export const rowButton = (label, name, work, kind) =>
  button(label, work, kind, { "aria-label": `${label} ${name}` });
