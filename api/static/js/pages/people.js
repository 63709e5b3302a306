// A site's members and invitations. Whoever cannot manage them sees their own grant.

import { api, get, path, session } from "../api.js";
import { Catalog } from "../catalog.js";
import { actOn, ask, showSecret } from "../dialogs.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { grantFields, grantLine } from "../people/grants.js";
import { among, picker } from "../picker.js";
import { labelOf } from "../shapes.js";
import { live } from "../store.js";
import { moment } from "../times.js";
import {
  badge,
  button,
  empty,
  field,
  heading,
  rowButton,
  section,
  toast,
  wide,
} from "../widgets.js";
import { invitationLink } from "./invitation.js";

// An owner is not told the name of a user whom they have added by a number.
const nameOf = (member) => member.name ?? "A member whose name is not shared";
const memberPath = (site, id) => path`sites/${site.id}/members/${id}`;

const summary = ({ site, catalog }, grant, ...title) => [
  h("p.row", title),
  h("p.muted", grantLine(grant, site, catalog)),
];

const memberSummary = (page, member, ...badges) =>
  summary(
    page,
    member,
    h("span.title", nameOf(member)),
    badges,
    member.expired && badge("Expired", "warn"),
  );

async function invite({ site, catalog }) {
  const name = h("input", { name: "name", placeholder: "A note for the owners" });
  const { fields, read } = await grantFields(catalog, { role: "operator", devices: [] });
  const all = [h("div.fields", wide(field("For", name))), fields];
  const made = await ask("Invite someone", all, "Make the link", () => {
    const body = { ...read(), name: name.value.trim() || null };
    return api("POST", path`sites/${site.id}/invitations`, { body });
  });
  if (!made) return;
  const note = ["It works once, for anyone, until ", moment(made.valid_until, site.zone), "."];
  await showSecret("Send them this link", invitationLink(made.token), note);
}

/** An admin needs no invitation for one of the server's users. */
async function add({ site, catalog }) {
  let user = null;
  const pick = picker("User", { find: among("users"), onchange: (chosen) => (user = chosen) });
  const { fields, read } = await grantFields(catalog, { role: "viewer" });
  await ask("Add a user to this site", [h("div.fields", wide(pick)), fields], "Add them", () => {
    if (!user) throw new Error("Choose a user.");
    return api("PUT", memberPath(site, user.id), { body: read(), seen: null }).catch((error) => {
      throw error.status === 412 ? new Error(`${user.name} is a member already.`) : error;
    });
  });
}

/** A member who has just been read may reach things whose names are not here yet. */
async function describe(page, member) {
  await page.catalog.cover(member);
  return memberSummary(page, member);
}

async function change(page, id) {
  const target = memberPath(page.site, id);
  const member = await get(target);
  const { fields, read } = await grantFields(page.catalog, member);
  await actOn({
    target,
    seen: member,
    title: `The access of ${nameOf(member)}`,
    describe: (seen) => seen !== member && describe(page, seen),
    fields,
    label: "Save",
    work: (seen) => api("PUT", target, { body: read(), seen }),
  });
}

function end(page, id, title, warning, label) {
  const target = memberPath(page.site, id);
  return actOn({
    target,
    title,
    describe: (member) => describe(page, member),
    fields: h("p", warning),
    label,
    look: "danger",
    work: (seen) => api("DELETE", target, { seen }),
  });
}

function leaveButton(page) {
  const warning = "To come back, you need a new invitation. The scenes that you have saved stay.";
  const leave = async () => {
    if (!(await end(page, session.me.user.id, "Leave this site?", warning, "Leave the site")))
      return;
    toast(`You have left ${labelOf(page.site)}.`);
    location.hash = "#/sites";
  };
  return button("Leave", leave, "danger");
}

function memberRow(page, member) {
  const [id, name] = [member.user_id, nameOf(member)];
  const isMe = page.site.access.grant && id === session.me.user.id;
  const warning = "Their access ends at once. The scenes that they have saved stay.";
  const remove = () => end(page, id, "Remove this member?", warning, "Remove them");
  return h(
    "li",
    h("div.grow", memberSummary(page, member, isMe && badge("You"))),
    h(
      "div.row",
      rowButton("Change", name, () => change(page, id)),
      isMe ? leaveButton(page) : rowButton("Remove", name, remove, "danger"),
    ),
  );
}

function invitationRow(page, invitation) {
  const { site } = page;
  const name = invitation.name ?? "Anyone with the link";
  const open = h("span.muted.small", "Open until ", moment(invitation.valid_until, site.zone));
  const withdraw = () =>
    api("DELETE", path`sites/${site.id}/invitations/${invitation.id}`, { seen: "*" }).catch(
      (error) => {
        if (error.status !== 404) throw error;
        toast("It has been accepted or withdrawn meanwhile. Look through the members.");
      },
    );
  return h(
    "li",
    h("div.grow", summary(page, invitation, h("span.title", name), open)),
    rowButton("Withdraw", name, withdraw),
  );
}

function ownAccess(page, signal) {
  const target = memberPath(page.site, session.me.user.id);
  const load = async () => {
    const member = await get(target, {}, signal);
    await page.catalog.cover(member);
    return member;
  };
  const render = (member) =>
    h("ul.rows", h("li", h("div.grow", memberSummary(page, member)), leaveButton(page)));
  return live(signal, load, render);
}

export async function peoplePage({ site, signal }) {
  const catalog = new Catalog(site, signal);
  const [page, zone] = [{ site, catalog }, `Times are in ${site.zone}.`];
  if (!site.may("manage_people"))
    return [heading("My access", zone), await ownAccess(page, signal)];

  const listOf = (kind, row, options) => {
    const target = path`sites/${site.id}/${kind}`;
    return new List({ target, row: (item) => row(page, item), catalog, signal, ...options }).load();
  };
  const [members, invitations] = await Promise.all([
    listOf("members", memberRow, {
      key: (member) => member.user_id,
      none: empty("No member yet", "Invite an owner, who can then invite the others."),
    }),
    listOf("invitations", invitationRow, { none: h("p.muted", "None is open.") }),
  ]);
  return [
    heading(
      "People",
      zone,
      session.isAdmin && button("Add a user", () => add(page)),
      rowButton("Invite", "someone", () => invite(page), "primary"),
    ),
    members.node,
    section("Invitations", invitations.node),
  ];
}
