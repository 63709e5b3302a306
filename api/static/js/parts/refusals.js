// What stands in the way of changing or deleting a part of a site.

import { get, path } from "../api.js";
import { h } from "../dom.js";

const MOST_NAMED = 20;

/** Null for what is gone. */
export const unlessGone = (promise) =>
  promise.catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** The scenes and devices of an `in_use` problem, each by its name and with a link. */
export async function usersOf(site, problem, properties) {
  const users = ["scenes", "devices"].flatMap((kind) =>
    (problem[kind] ?? []).map((id) => [kind, path`sites/${site.id}/${kind}/${id}`, id]),
  );
  const row = async ([kind, target, id]) => {
    const name = (await unlessGone(get(target)))?.name || id;
    const link = h("a", { href: `#/${target}`, ...properties }, name);
    return h("li", kind === "scenes" ? "The scene " : "The device ", link);
  };
  const rest = users.length - MOST_NAMED;
  return h(
    "ul",
    await Promise.all(users.slice(0, MOST_NAMED).map(row)),
    rest > 0 && h("li", `And ${rest.toLocaleString("en")} more`),
    !users.length && h("li", "A scene of this site’s provider"),
  );
}
