// A site's members and invitations. Whoever cannot manage them sees their own grant.

import { api, get, path, session } from "../api.js";
import { Catalog } from "../catalog.js";
import { h, showAgain } from "../dom.js";
import { grantFields, grantLine } from "../grants.js";
import { List } from "../lists.js";
import { moment } from "../times.js";
import {
  badge,
  button,
  confirming,
  dialog,
  empty,
  field,
  form,
  heading,
  section,
  showSecret,
  toast,
  wide,
} from "../widgets.js";
import { invitationLink } from "./invitation.js";

const nameOf = (member) => member.name ?? `User ${member.user_id}`;
const memberPath = (site, id) => path`sites/${site.id}/members/${id}`;

async function invite(site) {
  const name = h("input", { name: "name", placeholder: "A note for the owners" });
  const { fields, read } = await grantFields(site, { role: "operator", devices: [] });
  const made = await dialog("Invite someone", (close) =>
    form([h("div.fields", wide(field("For", name))), fields], "Make the link", async () => {
      const body = { ...read(), name: name.value.trim() || null };
      close(await api("POST", path`sites/${site.id}/invitations`, { body }));
    }),
  );
  if (!made) return;
  const note = ["It works once, for anyone, until ", moment(made.valid_until, site.zone), "."];
  await showSecret("Send them this link", invitationLink(made.token), note);
}

/** It is read again, so that what another owner has done meanwhile is not undone. */
async function change(site, id) {
  const member = await get(memberPath(site, id));
  const { fields, read } = await grantFields(site, member);
  return dialog(`The access of ${nameOf(member)}`, (close) =>
    form(fields, "Save", async () =>
      close(await api("PUT", memberPath(site, id), { body: read(), seen: member })),
    ),
  );
}

function leaveButton(site) {
  const warning = "To come back, you need a new invitation. The scenes that you have saved stay.";
  const leave = confirming("Leave this site?", warning, "Leave the site", async () => {
    await api("DELETE", memberPath(site, session.me.user.id));
    toast(`You have left ${site.name || site.id}.`);
    location.hash = "#/sites";
  });
  return button("Leave", leave, "danger");
}

export async function peoplePage({ site, signal }) {
  const catalog = await Catalog.open(site, signal);
  await catalog.complete(["scenes"]);
  const zone = `Times are in ${site.zone}.`;
  const row = (title, grant, ...controls) =>
    h(
      "li",
      h("div.grow", h("p.row", title), h("p.muted", grantLine(grant, site, catalog))),
      h("div.row", controls),
    );
  if (!site.may("manage_people")) {
    const { grant, role } = site.access;
    const own = row(h("b", session.me.user.name), grant ?? { role }, grant && leaveButton(site));
    return [heading("My access", zone), h("ul.rows", own)];
  }

  const reload = () => Promise.all([members.load(), invitations.load()]);
  const control = (label, name, work, kind) =>
    button(label, () => work().then(reload), kind, { "aria-label": `${label} ${name}` });
  const memberRow = (member) => {
    const [id, name] = [member.user_id, nameOf(member)];
    const isMe = site.access.grant && id === session.me.user.id;
    const warning = "Their access ends at once. The scenes that they have saved stay.";
    const remove = confirming(`Remove ${name}?`, warning, "Remove them", () =>
      api("DELETE", memberPath(site, id)),
    );
    return row(
      [h("span.title", name), isMe && badge("You"), member.expired && badge("Expired", "warn")],
      member,
      button(
        "Change",
        async () => (await change(site, id)) && (isMe ? showAgain() : reload()),
        "",
        {
          "aria-label": `Change ${name}`,
        },
      ),
      isMe ? leaveButton(site) : control("Remove", name, remove, "danger"),
    );
  };
  const target = path`sites/${site.id}/invitations`;
  const invitationRow = (invitation) => {
    const name = invitation.name ?? `Invitation ${invitation.id}`;
    const open = h("span.muted.small", "Open until ", moment(invitation.valid_until, site.zone));
    const withdraw = () => api("DELETE", `${target}/${invitation.id}`);
    return row([h("span.title", name), open], invitation, control("Withdraw", name, withdraw));
  };
  const [members, invitations] = [
    new List({
      target: path`sites/${site.id}/members`,
      row: memberRow,
      key: (member) => member.user_id,
      none: empty("No member yet", "Invite an owner, who can then invite the others."),
      signal,
    }),
    new List({ target, row: invitationRow, none: h("p.muted", "None is open."), signal }),
  ];
  await reload();
  return [
    heading(
      "People",
      zone,
      control("Invite", "someone", () => invite(site), "primary"),
    ),
    members.node,
    section("Invitations", invitations.node),
  ];
}
