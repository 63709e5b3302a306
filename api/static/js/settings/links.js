// The way to Settings, from wherever a site is found to lack something.

import { path } from "../api.js";
import { h } from "../dom.js";
import { own } from "../shapes.js";

// By the code of the fault.
const LACKS = { needs_coordinates: "position", needs_country: "country" };

export const settingsAddress = (site) => path`#/sites/${site.id}/settings`;

/** Adds a link to a `fault`'s node, if a setting would mend it and they may give that. */
export function withRemedy(fault, site, code) {
  const lack = site.may("edit_everything") && own(LACKS, code);
  if (lack) fault.append(" ", h("a", { href: settingsAddress(site) }, `Set the ${lack}`));
}
