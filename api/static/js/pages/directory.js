// The approved gateways. It takes no key.

import { get, path } from "../api.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { moment } from "../times.js";
import { badge, complain, empty, facts, heading } from "../widgets.js";
import { capital } from "../words.js";

const TONES = { online: "good", delayed: "warn", maintenance: "busy", stopped: "bad" };

function row(gateway) {
  const details = h("details.small", h("summary", "Details"));
  const fill = (entry) =>
    details.append(
      facts([
        ["Last heard", moment(entry.last_heard_at) ?? "Never"],
        [
          "Round",
          entry.round !== null && [
            String(entry.round),
            entry.total_rounds !== null && ` of ${entry.total_rounds}`,
          ],
        ],
        ["Workers", entry.active_workers !== null && String(entry.active_workers)],
        ["Version", entry.version],
        ["Message", entry.message],
      ]),
    );
  details.addEventListener(
    "toggle",
    () => get(path`directory/${gateway.id}`).then(fill, complain),
    { once: true },
  );
  return h(
    "li",
    h("div.grow", h("p.title", gateway.name || gateway.id), details),
    badge(capital(gateway.status), TONES[gateway.status]),
  );
}

export async function directoryPage({ signal }) {
  const none = empty("No gateway is listed", "One appears here when an admin has approved it.");
  return [
    heading("Gateway directory", "Anyone can see this page."),
    (await new List({ target: "directory", row, none, signal }).load()).node,
  ];
}
