import { get, path, session } from "../api.js";
import { difference } from "../difference.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { moment } from "../times.js";
import { empty, heading } from "../widgets.js";
import { capital, spaced } from "../words.js";

const text = (state) => (state ? JSON.stringify(state, null, 2) : "");

export async function auditPage({ site, signal }) {
  const users = session.isAdmin
    ? (await get("users", { limit: 1000 }, signal)).items
    : [session.me.user];
  const who = (id) =>
    id === 0 ? "the system" : (users.find((user) => user.id === id)?.name ?? `user ${id}`);
  const row = (entry) => {
    const [kind, verb] = entry.action.split(".").map(spaced);
    const details = h("details.small", h("summary", "What changed"));
    details.addEventListener(
      "toggle",
      () => details.append(difference(text(entry.before), text(entry.after))),
      { once: true },
    );
    return h(
      "li",
      moment(entry.time, site.zone, { seconds: true }),
      h(
        "div.grow",
        h("p", `${capital(verb)} ${kind} `, h("b", entry.target)),
        (entry.before || entry.after) && details,
      ),
      h(
        "span.muted.small",
        { title: entry.key_id && `With the key ${entry.key_id}` },
        `by ${who(entry.user_id)}`,
      ),
    );
  };
  const list = await new List({
    target: path`sites/${site.id}/audit`,
    row,
    none: empty("No change is on record"),
    signal,
    kind: "rows.timeline",
  }).load();
  return [heading("Audit trail", "Who changed what, newest first."), list.node];
}
