// The way to Settings, from wherever a site is found to lack something.

import { path } from "../api.js";
import { h } from "../dom.js";
import { own } from "../shapes.js";

// By the code of the fault, or the kind of the finding.
const LACKS = { needs_coordinates: "position", needs_country: "country", no_timezone: "time zone" };

export const settingsAddress = (site) => path`#/sites/${site.id}/settings`;

/** Adds a link to the node of a fault or a finding, if a setting would mend it and they may give that. */
export function withRemedy(node, site, code) {
  const lack = site.may("edit_everything") && own(LACKS, code);
  if (lack) node.append(" ", h("a", { href: settingsAddress(site) }, `Set the ${lack}`));
  return node;
}
