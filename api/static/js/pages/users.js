// The server's users, for an admin.

import { api, get, path, request, session } from "../api.js";
import { actOn } from "../dialogs.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { newKey } from "../people/key_form.js";
import { live } from "../store.js";
import { moment } from "../times.js";
import {
  badge,
  button,
  check,
  dialog,
  download,
  empty,
  facts,
  field,
  form,
  heading,
  section,
  toast,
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
  const made = await dialog("New user", (close) =>
    form(fields, "Add the user", async () => close(await api("POST", "users", { body: read() }))),
  );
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

async function erase(target, seen) {
  const { status } = await request("DELETE", target, { query: { erase: true }, seen });
  toast(
    status === 202 ? "The erasure has begun, and goes on by itself." : "They have been erased.",
  );
}

/** For one who has been deleted earlier. */
export const eraseDeleted = (user) =>
  actOn({
    seen: user,
    title: "Erase this user?",
    describe,
    fields: h("p", `This takes ${ERASURE}.`),
    label: "Erase them",
    isDanger: true,
    work: () => erase(`users/${user.id}`, null),
  });

async function remove(target) {
  const erasing = check(`Also erase ${ERASURE}`);
  const warning = "Their keys are revoked, and they leave every site. Their scenes stay.";
  const isDone = await actOn({
    target,
    title: "Delete this user?",
    describe,
    fields: [h("p", warning), erasing],
    label: "Delete the user",
    isDanger: true,
    async work(seen) {
      await (erasing.firstChild.checked ? erase(target, seen) : api("DELETE", target, { seen }));
    },
  });
  if (isDone) location.replace("#/users");
}

export async function userPage({ id, signal }) {
  const target = path`users/${id}`;
  const save = async () =>
    download(`user-${id}.zip`, await (await request("GET", `${target}/export`)).blob());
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
