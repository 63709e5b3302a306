// How one version of a scene differs from another, and who has saved it.

import { get, parse, path, session } from "../api.js";
import { difference } from "../difference.js";
import { definitionOf, essenceOf, without } from "../shapes.js";
import { moment } from "../times.js";
import { yamlOf } from "../yaml.js";

/** Either may be null, for no scene. */
export async function changesBetween(...scenes) {
  const textOf = (scene) => {
    const unused = ["when", "if"].filter((key) => scene[key]?.length === 0);
    return yamlOf(without(definitionOf(parse(essenceOf(scene))), unused));
  };
  return difference(...(await Promise.all(scenes.map((scene) => scene && textOf(scene)))));
}

/** User 0 is no person. */
export function byline({ user_id: id, user_name: name }) {
  if (id === 0) return "";
  return ` by ${id === session.me.user.id ? "you" : (name ?? "somebody else")}`;
}

/** Such as "Version 3 was saved by Ada at 14:02." */
export async function savedBy(site, { id, version }, signal) {
  const { items } = await get(path`sites/${site.id}/scenes/${id}/versions`, { limit: 1 }, signal);
  const saved = items.find((each) => each.version === version);
  const detail = saved && [byline(saved), " at ", moment(saved.created_at, site.zone)];
  return [`Version ${version} was saved`, detail, "."];
}
