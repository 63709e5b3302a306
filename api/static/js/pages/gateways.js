// Registering, approving and removing gateways.

import { api, path, session } from "../api.js";
import { actOn, ask, showSecret } from "../dialogs.js";
import { h } from "../dom.js";
import { List } from "../lists.js";
import { among, picker } from "../picker.js";
import { labelOf, naming } from "../shapes.js";
import { moment } from "../times.js";
import { badge, button, empty, field, heading, rowButton, wide } from "../widgets.js";
import { gatewayBadge, gatewayDetails } from "./directory.js";

const describe = (gateway) => [
  h("p.title", labelOf(gateway)),
  h("p.muted", `In ${gateway.site_name ?? "no site"} · registered `, moment(gateway.created_at)),
];

async function register() {
  let site = null;
  const name = h("input", { name: "name", required: true, placeholder: "North gateway" });
  const id = h("input", { name: "id", placeholder: "Made from the name" });
  const blank = session.isAdmin && "None";
  const find = among("sites");
  const fields = [
    h("div.fields", wide(field("Name", name)), wide(field("Id (optional)", id))),
    h("div.fields", wide(picker("Site", { find, blank, onchange: (chosen) => (site = chosen) }))),
    h("p.muted.small", "Once it is approved, it is also a device of its site, with this id."),
  ];
  const made = await ask("Register a gateway", fields, "Register it", () => {
    if (!site && !blank) throw new Error("Choose its site.");
    const body = { ...naming(name.value), site: site?.id };
    body.id = id.value.trim() || body.id;
    return api("POST", "gateways", { body });
  });
  if (!made) return;
  const address = new URL("api/v1/gateways/heartbeat", document.baseURI);
  const note = `With it the gateway posts its heartbeats to ${address}, once an admin has approved it.`;
  await showSecret(`The key of ${labelOf(made)}`, made.key, note);
}

function row(gateway) {
  const [target, name] = [path`gateways/${gateway.id}`, labelOf(gateway)];
  const approve = () =>
    actOn({
      target,
      title: "Approve this gateway?",
      describe,
      fields: h("p", "Anyone will be able to see its name, status, version and message."),
      label: "Approve it",
      work: (seen) => api("POST", `${target}/approve`, { seen }),
    });
  const remove = () =>
    actOn({
      target,
      title: "Remove this gateway?",
      describe,
      fields: h("p", "Its key is revoked. If it is a device of a site, that device stays."),
      label: "Remove it",
      look: "danger",
      work: (seen) => api("DELETE", target, { seen }),
    });
  const details = gateway.approved && gatewayDetails({ ...gateway, ...gateway.heartbeat });
  return h(
    "li",
    h("div.grow", describe(gateway), details),
    h(
      "div.row",
      gateway.approved ? gatewayBadge(gateway) : badge("Awaits approval", "warn"),
      !gateway.approved && session.isAdmin && rowButton("Approve", name, approve),
      rowButton("Remove", name, remove, "danger"),
    ),
  );
}

export async function gatewaysPage({ query, signal }) {
  const none = empty("No gateway yet", "A gateway is a machine whose heartbeat you want to watch.");
  const list = await new List({ target: "gateways", row, none, address: query, signal }).load();
  const note = [
    "Approved ones are in the ",
    h("a", { href: "#/directory" }, "public directory"),
    ".",
  ];
  return [heading("Gateways", note, button("Register a gateway", register, "primary")), list.node];
}
