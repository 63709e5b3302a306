// A site that was open to someone, and is no longer. To the server they are now a stranger there,
// so it tells them of their own grant, but not whether the site still exists.

import { get } from "../api.js";
import { h, showAgain } from "../dom.js";
import { live } from "../store.js";
import { moment } from "../times.js";
import { button, empty, heading } from "../widgets.js";

const grantIn = (grants, id) => grants.find((grant) => grant.site_id === id);

export const hasExpiredIn = (me, id) => Boolean(grantIn(me.expired_grants, id));

function reasonOf(me, id) {
  const end = grantIn(me.expired_grants, id)?.expires_at;
  if (end) return ["Your access expired at ", moment(end), ". An owner can extend it."];
  if (me.role === "admin") return "It has been deleted.";
  if (me.role !== "member") return "It has been deleted, or this key does not reach it.";
  return "You have left it or been removed from it, or it has been deleted.";
}

export function closedPage(id, signal) {
  const render = (me) =>
    grantIn(me.grants, id)
      ? [heading("Your access is back"), h("div", button("Open the site", showAgain))]
      : [
          heading("Your access has ended"),
          empty(
            "You can no longer open this site",
            reasonOf(me, id),
            h("a", { href: "#/sites" }, "Go to your sites"),
          ),
        ];
  return live(signal, () => get("me", {}, signal), render);
}
