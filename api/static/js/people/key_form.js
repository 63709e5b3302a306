// An admin makes a key of any kind. A gateway gets its own when it is registered.

import { api, path } from "../api.js";
import { ask, showSecret } from "../dialogs.js";
import { h, put } from "../dom.js";
import { among, chooser, picker } from "../picker.js";
import { check, complain, field, select, wide } from "../widgets.js";

const FOR_SITES = ["viewer", "operator", "editor", "owner"];
const KINDS = {
  member: "Member: has its user’s access to each site",
  device: "Device: sends reports and takes commands",
  viewer: "Viewer of some sites: only looks",
  operator: "Operator of some sites: uses things",
  editor: "Editor of some sites: also edits",
  owner: "Owner of some sites: also manages people",
  provisioner: "Provisioner: creates users and sites",
  admin: "Admin: does everything",
};

function required(value, message) {
  if (!value || value.length === 0) throw new Error(message);
  return value;
}

/** One site, and some of its devices. */
function deviceFields() {
  let [site, devices] = [null, new Set()];
  const offered = h("div.stack");
  const onchange = async (chosen) => {
    const own = (devices = new Set());
    site = chosen;
    put(offered);
    const node = await chooser("devices", path`sites/${site.id}/devices`, own);
    if (own === devices) put(offered, node.hidden ? h("p.muted", "It has no device yet.") : node);
  };
  const find = among("sites");
  const pick = picker("Site", { find, onchange: (chosen) => onchange(chosen).catch(complain) });
  const read = () => ({
    sites: [required(site, "Choose the device’s site.").id],
    devices: required([...devices], "Choose a device."),
  });
  return { node: h("div.stack", h("div.fields", wide(pick)), offered), read };
}

/** With a `user`, it is theirs to begin with. */
export async function newKey(user = null) {
  const name = h("input", { name: "name", required: true, placeholder: "What it is for" });
  const until = h("input", { type: "datetime-local", name: "expires_at" });
  const company = check("Acts for the company, and can change what the company has saved", {
    checked: !user,
  });
  const onUser = (chosen) => (company.firstChild.checked = !(user = chosen));
  const find = among("users");
  const ofUser = wide(picker("User", { find, chosen: user, blank: "Nobody", onchange: onUser }));
  const [sites, ofDevice] = [new Set(), deviceFields()];
  const ofSites = h("div.stack", await chooser("sites", "sites", sites), company);
  const onchange = () => {
    ofSites.hidden = !FOR_SITES.includes(kind.value);
    ofUser.hidden = !(ofDevice.node.hidden = kind.value !== "device");
  };
  const kind = select(Object.entries(KINDS), "member", { name: "role", onchange });
  onchange();

  const read = () => {
    const body = { name: name.value.trim(), role: kind.value };
    if (until.value) {
      body.expires_at = new Date(until.value);
      required(body.expires_at > Date.now(), "It would have expired already.");
    }
    if (body.role === "device") return { ...body, ...ofDevice.read() };
    if (body.role === "member") required(user, "Choose whose key it is.");
    const reach = !ofSites.hidden && {
      sites: required([...sites], "Choose a site."),
      for_company: company.firstChild.checked,
    };
    return { ...body, user_id: user?.id, ...reach };
  };
  const fields = [
    h("div.fields", wide(field("Name", name))),
    h("div.fields", wide(field("Kind", kind))),
    ofSites,
    ofDevice.node,
    h("div.fields", ofUser, field("Until (optional)", until)),
  ];
  const make = () => api("POST", "keys", { body: read() });
  const made = await ask("New key", fields, "Make the key", make);
  if (made) await showSecret(`The key “${made.name}”`, made.key);
}
