// Deleting one part of a site, but only as the person has seen it.

import { get, path, request } from "../api.js";
import { h, put } from "../dom.js";
import { button, dialog, toast } from "../widgets.js";
import { listOf } from "./editor.js";
import { unlessGone, usersOf } from "./refusals.js";

/**
 * Asks, and resolves to whether the part is gone. `kind` is as for `partForm`.
 *
 * `describe(part)` says what would be deleted. `erase` is a `check`, if it can be erased too.
 */
export function deletePart({ site, kind, seen, describe, erase }) {
  const [target, noun] = [listOf(site, kind) + path`/${seen.id}`, kind.slice(0, -1)];
  const nameOf = (part) => part.name || part.id;
  let name = nameOf(seen);
  const [about, news] = [h("div.stack", describe(seen)), h("div.stack", { role: "alert" })];
  const tell = (tone, text, more) => put(news, h(`div.note.${tone}`, h("p", text), more));

  const remove = async (close) => {
    const isErased = erase?.firstChild.checked;
    try {
      const query = { erase: isErased || null };
      const { status } = await request("DELETE", target, { query, seen });
      const rest = status === 202 ? ". Its erasure is still going on" : ", and its history erased";
      toast(`${name} is deleted${isErased ? rest : ""}.`);
      return close(true);
    } catch (error) {
      if (error.problem?.code === "in_use") {
        const text = "It is not deleted. First change or delete what uses it:";
        return tell("bad", text, await usersOf(site, error.problem));
      }
      if (![404, 412].includes(error.status)) throw error;
      const wasThere = Boolean(seen);
      seen = await unlessGone(get(target));
      if (seen) {
        name = nameOf(seen);
        put(about, describe(seen));
        const text = `Somebody else has changed this ${noun}, so it is not deleted.`;
        return tell("warn", `${text} It is now as shown here.`);
      }
      // What is gone may still have a history.
      if (isErased && wasThere) return remove(close);
      toast(`${name} had been deleted already.`);
      return close(true);
    }
  };
  const failed = (error) => tell("bad", error.message);
  return dialog(`Delete ${name}?`, (close) => [
    about,
    erase,
    news,
    h(
      "div.row",
      button(`Delete the ${noun}`, () => remove(close).catch(failed), "danger"),
      button("Cancel", () => close()),
    ),
  ]);
}
