// The server's users, for an admin.

import { api, creator, get, getFile, path, session } from "../api.js";
import { askToDelete, sendDeletion } from "../deleting.js";
import { actOn, ask } from "../dialogs.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { newKey } from "../people/key_form.js";
import { live } from "../store.js";
import { moment } from "../times.js";
import {
  badge,
  button,
  download,
  empty,
  facts,
  field,
  heading,
  section,
  wide,
} from "../widgets.js";
import { keyList } from "./keys.js";

const LABELS = { name: "Name", email: "Email", external_id: "Id at your identity provider" };
const ERASURE = "their name and email from all records, for good";

const describe = (user) => facts(Object.entries(LABELS).map(([key, label]) => [label, user[key]]));

/** `read` gives only what has been typed over, so the rest can stay as a colleague has saved it. */
function userFields(user = {}) {
  const inputs = Object.keys(LABELS).map((name) =>
    h("input", { name, value: user[name] ?? "", required: name === "name" }),
  );
  const labelOf = ({ name, required }) => LABELS[name] + (required ? "" : " (optional)");
  const typed = () => inputs.filter(({ name, value }) => value !== (user[name] ?? ""));
  return {
    fields: inputs.map((input) => h("div.fields", wide(field(labelOf(input), input)))),
    read: () => Object.fromEntries(typed().map(({ name, value }) => [name, value.trim() || null])),
  };
}

async function newUser() {
  const { fields, read } = userFields();
  const create = creator("users");
  const made = await ask("New user", fields, "Add the user", () => create(read()));
  if (made) location.hash = `#/users/${made.id}`;
}

async function edit(target) {
  const user = await get(target);
  const { fields, read } = userFields(user);
  await actOn({
    target,
    seen: user,
    title: `Edit ${user.name}`,
    describe: (seen) => seen !== user && describe(seen),
    fields,
    label: "Save",
    work: (seen) => api("PUT", target, { body: { ...seen, ...read() }, seen }),
  });
}

/** For one who has been deleted earlier. */
export function eraseDeleted(user) {
  const fields = [describe(user), h("p", `This takes ${ERASURE}.`)];
  const erase = () => sendDeletion(path`users/${user.id}`, null, user.name, true);
  return ask("Erase this user?", fields, "Erase them", erase, "danger");
}

async function remove(target) {
  const warning = "Their keys are revoked, and they leave every site. Their scenes stay.";
  if (
    await askToDelete({ target, noun: "user", describe, warning, erase: `Also erase ${ERASURE}` })
  )
    location.replace("#/users");
}

export async function userPage({ id, signal }) {
  const target = path`users/${id}`;
  const save = async () => download(`user-${id}.zip`, await getFile(`${target}/export`));
  const render = (user) => [
    heading(
      user.name,
      ["A user since ", moment(user.created_at)],
      button("New key", () => newKey(user)),
      button("Edit", () => edit(target)),
      button("Export", save),
      button("Delete", () => remove(target), "danger"),
    ),
    (user.email || user.external_id) && h("div.card", describe({ ...user, name: null })),
  ];
  const head = await live(signal, () => get(target, {}, signal), render);
  const keys = await keyList("keys", { query: { user_id: id }, signal });
  return [head, section("Keys", keys.node)];
}

export async function usersPage({ query, signal }) {
  const row = (user) =>
    h(
      "li",
      h("a.title", { href: `#/users/${user.id}` }, user.name),
      user.id === session.me.user.id && badge("You"),
      h("span.muted.grow", user.email),
      h("span.muted.small", "Since ", moment(user.created_at)),
    );
  const list = new List({ target: "users", row, none: empty("No user"), address: query, signal });
  await list.load();
  const note = "Everyone on this server. What they may do is set under each site’s People.";
  return [
    heading("Users", note, button("New user", newUser, "primary")),
    h("div.fields", list.search("Search users")),
    list.node,
  ];
}
