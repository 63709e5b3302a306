// The health of a scene or a device: as a badge, as its reasons, and as a list's filter.

import { h } from "./dom.js";
import { tell } from "./phrases.js";
import { moment } from "./times.js";
import { badge } from "./widgets.js";
import { capital } from "./words.js";

const WARNINGS = ["warning", "stale", "problems"];
const toneOf = ({ status }) => (WARNINGS.includes(status) ? "warn" : "bad");

const EITHER = [
  ["ok", "Healthy"],
  ["unhealthy", "Not healthy"],
];
export const SCENE_HEALTHS = [...EITHER, ["failing", "Failing"], ["warning", "Warning"]];
export const DEVICE_HEALTHS = [
  ...EITHER,
  ...["offline", "missing", "stale", "problems"].map((code) => [code, capital(code)]),
];

export const healthBadge = (health) =>
  health.status !== "ok" && badge(capital(health.status), toneOf(health));

/** A device's own reasons name nothing, and so need no `words`. */
export const reasonLine = (reason, site, words) => [
  words ? tell(reason, words) : reason.message,
  " ",
  h("span.muted", "Since ", moment(reason.since, site.zone)),
];

/** What is wrong, if anything is. */
export function healthNote(health, site, words) {
  const lines = health.reasons.map((reason) => h("p", reasonLine(reason, site, words)));
  return lines.length > 0 && h(`div.note.${toneOf(health)}`, lines);
}
