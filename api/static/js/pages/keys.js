// The server's keys for an admin, and a member's own.

import { api, path, session } from "../api.js";
import { ask, showSecret } from "../dialogs.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { newKey } from "../people/key_form.js";
import { moment } from "../times.js";
import { badge, button, empty, field, heading, rowButton, wide } from "../widgets.js";
import { capital, count } from "../words.js";

const ROLES = ["member", "viewer", "operator", "editor", "owner", "device", "gateway"];
const REACHES = {
  admin: "Admin of the whole server",
  provisioner: "Creates users and sites",
  member: "Has its user’s access",
  gateway: "Sends a gateway’s heartbeats",
};
const STATES = [
  ["true", "Working"],
  ["false", "Revoked or expired"],
];
const MOST_NAMED = 5;

function some(names, noun) {
  const more = names.length > MOST_NAMED && count(names.length - MOST_NAMED, `more ${noun}`);
  return [...names.slice(0, MOST_NAMED), more].filter(Boolean).join(", ") || `no ${noun}`;
}

function reachOf(key) {
  if (REACHES[key.role]) return REACHES[key.role];
  const sites = some(key.site_names, "site");
  if (key.role === "device") return `Reports for ${some(key.device_names, "device")} in ${sites}`;
  return `${capital(key.role)} of ${sites}${key.for_company ? ", for the company" : ""}`;
}

/** An invitation calls the key that it makes `invited`. */
export const keyName = ({ name }) =>
  name === "invited" ? "From the invitation" : name || "A key without a name";

function summary(key, isOwn) {
  const user = key.user_name && h("a", { href: `#/users/${key.user_id}` }, key.user_name);
  const end = key.revoked_at ?? key.expires_at;
  const ending = key.revoked_at ? "revoked" : key.expired ? "expired" : "until";
  return [
    h(
      "p.row",
      h("span.title", keyName(key)),
      key.id === session.me.key_id && badge("In use here", "busy"),
      key.revoked_at ? badge("Revoked", "bad") : key.expired && badge("Expired", "warn"),
    ),
    !isOwn && h("p.muted", user && [user, " · "], reachOf(key)),
    h("p.muted.small", "Made ", moment(key.created_at), end && [`, ${ending} `, moment(end)]),
  ];
}

function warningFor(key, isOwn) {
  const isInUse = key.id === session.me.key_id;
  const but = isOwn && !isInUse && session.me.key_id ? ", except the one in use here" : "";
  return [
    "It stops working at once, for good.",
    key.role === "member" && ` So does any key that was made with it${but}.`,
    isInUse && " You are signed in with it, and will be signed out.",
  ];
}

/** `target` is "keys", or "me/keys". */
export function keyList(target, options) {
  const isOwn = target === "me/keys";
  const revoke = (key) => {
    const fields = [h("div.stack.tight", summary(key, isOwn)), h("p", warningFor(key, isOwn))];
    const work = () => api("DELETE", target + path`/${key.id}`, { seen: "*" });
    return ask("Revoke this key?", fields, "Revoke the key", work, "danger");
  };
  const row = (key) =>
    h(
      "li",
      h("div.grow", summary(key, isOwn)),
      !key.revoked_at &&
        !key.expired &&
        rowButton("Revoke", keyName(key), () => revoke(key), "danger"),
    );
  return new List({ target, row, none: empty("No key"), ...options }).load();
}

export async function keysPage({ query, signal }) {
  const list = await keyList("keys", { address: query, signal });
  const roles = [...ROLES, "provisioner", "admin"].map((role) => [role, capital(role)]);
  return [
    heading(
      "Keys",
      "Each person, program and device signs in with one.",
      button("New key", () => newKey(), "primary"),
    ),
    h(
      "div.fields",
      list.search("Search keys and their users"),
      list.choice("Kind", "role", roles),
      list.choice("State", "works", STATES),
    ),
    list.node,
  ];
}

async function newOwnKey() {
  const name = h("input", { name: "name", required: true, placeholder: "My tablet" });
  const make = () => api("POST", "me/keys", { body: { name: name.value.trim() } });
  const made = await ask(
    "New key",
    h("div.fields", wide(field("Name", name))),
    "Make the key",
    make,
  );
  if (!made) return;
  const note = `On the other device, open ${new URL(".", location)} and sign in with it.`;
  await showSecret("Your new key", made.key, note);
}

export async function ownKeysPage({ signal }) {
  const { key_id: keyId } = session.me;
  const note = "Have one for each phone or computer, so that you can revoke one that is lost.";
  return [
    heading("My keys", note, keyId && button("New key", newOwnKey, "primary")),
    (await keyList("me/keys", { signal })).node,
  ];
}
