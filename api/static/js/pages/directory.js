// The approved gateways. It takes no key.

import { h } from "../dom.js";
import { List } from "../lists.js";
import { labelOf } from "../shapes.js";
import { moment } from "../times.js";
import { badge, empty, facts, heading } from "../widgets.js";
import { capital } from "../words.js";

const TONES = { online: "good", delayed: "warn", maintenance: "busy", stopped: "bad" };

export const gatewayBadge = ({ status }) => badge(capital(status), TONES[status]);

/** Of its last heartbeat. */
export function gatewayDetails(beat) {
  const { round = null, total_rounds: total = null, active_workers: workers = null } = beat;
  return h(
    "details.small",
    h("summary", "Details"),
    facts([
      ["Last heard", moment(beat.last_heard_at) ?? "Never"],
      ["Round", round !== null && `${round}${total === null ? "" : ` of ${total}`}`],
      ["Workers", workers !== null && String(workers)],
      ["Version", beat.version],
      ["Message", beat.message],
    ]),
  );
}

const row = (gateway) =>
  h(
    "li",
    h("div.grow", h("p.title", labelOf(gateway)), gatewayDetails(gateway)),
    gatewayBadge(gateway),
  );

export async function directoryPage({ signal }) {
  const none = empty("No gateway is listed", "One appears here when an admin has approved it.");
  return [
    heading("Gateway directory", "Anyone can see this page."),
    (await new List({ target: "directory", row, none, signal }).load()).node,
  ];
}
