// Webhooks with their attempts, and the dead letters.

import { api, get, path } from "../api.js";
import { Catalog } from "../catalog.js";
import { h } from "../dom.js";
import { Destinations, nameField, nameOf } from "../parts/collection.js";
import { Fields, keptNote } from "../parts/fields.js";
import { picker } from "../picker.js";
import { EVENT_WORDS, attemptsSection, lettersSection, waitingBadge } from "../settings/deliveries.js";
import { many, own } from "../shapes.js";
import { isActivity, live } from "../store.js";
import { moment } from "../times.js";
import {
  badge,
  button,
  check,
  dialog,
  empty,
  facts,
  field,
  form,
  heading,
  quiet,
  select,
  showSecret,
  toast,
  wide,
} from "../widgets.js";
import { capital, count } from "../words.js";

const GROUPS = {
  "rule.*": "A run starts",
  "action.*": "Actions and their results",
  "automation.*": "Commands, and a run’s end",
  "scene.*": "A scene’s health changes, or the loop guard acts",
  "device.*": "A device goes offline, or is back",
  "webhook.*": "Another webhook is disabled",
  "database.*": "The database needs room (if an admin saves this)",
};
const OVERLAPS = [
  ["1d", "For a day"],
  ["1h", "For an hour"],
  ["7d", "For a week"],
  ["0s", "No longer"],
];
const FOLLOWING = { matters: isActivity, ms: 1000 };

const wordsFor = (pattern) =>
  own({ "*": "Everything", ...GROUPS, ...EVENT_WORDS }, pattern) ?? `Events named ${pattern}`;

const stateOf = (hook) => [
  hook.status === "active" ? badge("Active", "good") : badge("Disabled", "bad"),
  waitingBadge(hook),
];

// Whoever cannot change it gets only the origin.
const urlOf = (hook) => (hook.origin_only ? `${hook.url}/…` : hook.url);

function hookFields(catalog, seen, draft, redraw) {
  const fields = new Fields(draft);
  const listed = (key) => many(draft[key]).map(String);
  const toggle = (key, value, isOn) => {
    const others = listed(key).filter((each) => each !== value);
    fields.set(key, isOn ? [...others, value] : others);
  };
  const event = (pattern) =>
    check(wordsFor(pattern), {
      checked: listed("events").includes(pattern),
      onchange: ({ target }) => toggle("events", pattern, target.checked),
    });
  const scene = (id) => {
    const [name, drop] = [catalog.sceneName(id), () => redraw(toggle("scenes", id, false))];
    return h("li.row", name, quiet("✕", drop, `Remove ${name}`));
  };
  return [
    seen?.disabled_reason && h("p.note.warn", "It is disabled. Saving enables it again."),
    h(
      "div.fields",
      wide(nameField(fields)),
      wide(fields.text("url", "URL", { type: "url", required: true, placeholder: "https://" })),
    ),
    h(
      "fieldset.field",
      h("legend", "Beside what scenes post to it, send it these events"),
      [...new Set([...Object.keys(GROUPS), ...listed("events")])].map(event),
    ),
    picker("Only the events of these scenes", {
      find: catalog.source("scenes").find,
      blank: listed("scenes").length ? "Add another" : "Any scene",
      onchange: ({ id }) => redraw(toggle("scenes", id, true)),
    }),
    listed("scenes").length > 0 && h("ul.row", listed("scenes").map(scene)),
    keptNote(fields.others("id", "name", "url", "events", "scenes")),
  ];
}

function webhooksOf(page, catalog = new Catalog(page.site, page.signal)) {
  const fieldsFor = async (seen) => {
    await catalog.cover(seen ?? {});
    return (draft, redraw) => hookFields(catalog, seen, draft, redraw);
  };
  const describe = (hook) => [
    h("p", h("b", nameOf(hook)), ` · ${urlOf(hook)}`),
    h("p", "What waits for it is not delivered."),
  ];
  return new Destinations(page, "webhooks", { fieldsFor, describe });
}

export async function webhooksPage(page) {
  const hooks = webhooksOf(page);
  const create = async () => {
    const made = await hooks.edit();
    if (!made) return;
    // There is none if they have given their own, or if the reply that had it was lost.
    if (made.secret) await showSecret("Its signing secret", made.secret);
    else toast("If you do not have its signing secret, rotate it to get one.");
    location.hash = `#/${hooks.targetOf(made.id)}`;
  };
  const row = (hook) =>
    h(
      "li",
      h(
        "div.grow",
        h("a.title", { href: `#/${hooks.targetOf(hook.id)}` }, nameOf(hook)),
        h("p.muted", urlOf(hook)),
      ),
      h("div.row", stateOf(hook)),
    );
  const none = empty(
    "No webhook yet",
    "A webhook gets signed posts from scenes, or for the events that it asks for.",
  );
  const [list, letters] = await Promise.all([
    hooks.list({ row, none, ...FOLLOWING }),
    lettersSection(page),
  ]);
  const add = page.site.may("edit_everything") && button("New webhook", create, "primary");
  return [heading("Webhooks", null, add), list.node, letters];
}

async function rotate(site, target, hook) {
  let seen = hook;
  const overlap = select(OVERLAPS, OVERLAPS[0][0], { name: "overlap" });
  const fields = [
    h("p", "Posts are signed with both secrets for a while, so that you can update the receiver."),
    field("The old secret signs too", overlap),
  ];
  const submit = (close) => async () => {
    try {
      const body = { overlap: overlap.value };
      close(await api("POST", `${target}/rotate`, { body, seen }));
    } catch (error) {
      if (error.status !== 412) throw error;
      seen = await get(target);
      const what = seen.secret_changes === hook.secret_changes ? "this webhook" : "its secret";
      throw new Error(`Somebody has just changed ${what}. To rotate all the same, press again.`);
    }
  };
  const made = await dialog(`A new secret for ${nameOf(hook)}`, (close) =>
    form(fields, "Make a new secret", submit(close)),
  );
  if (!made) return;
  const until = ["The old one signs too until ", moment(made.old_secret_signs_until, site.zone)];
  await showSecret("Its new signing secret", made.secret, overlap.value !== "0s" && [until, "."]);
}

/** Each acts on the webhook as it is shown, or not at all. */
function controlsOf(hooks, hook) {
  const [{ site }, target] = [hooks, hooks.targetOf(hook.id)];
  const asShown = (method, leaf, say, body) => async () => {
    try {
      toast(say(await api(method, target + leaf, { body, seen: hook })));
    } catch (error) {
      if (error.status !== 412) throw error;
      toast("Somebody else has changed this webhook, so nothing was done. Look at it again.");
    }
  };
  const enable = asShown("PUT", "", () => "It is enabled.", hook);
  const ping = asShown("POST", "/ping", ({ ok, error_message: error }) =>
    ok ? "The ping was delivered." : `The ping failed. ${capital(error)}`,
  );
  const retry = asShown("POST", "/retry", ({ retried }) =>
    retried ? `Trying ${count(retried, "post")} now.` : "Nothing is waiting for a later attempt.",
  );
  const remove = async () =>
    (await hooks.remove(hook.id)) && (location.hash = path`#/sites/${site.id}/webhooks`);
  return [
    hook.disabled_reason
      ? button("Enable", enable, "primary")
      : hook.waiting > 0 && button("Retry now", retry),
    button("Ping", ping),
    button("Edit", () => hooks.edit(hook.id)),
    button("Rotate the secret", () => rotate(site, target, hook)),
    button("Delete", remove, "danger"),
  ];
}

export function webhookPage(page) {
  const { site, id, signal } = page;
  const catalog = new Catalog(site, signal);
  const hooks = webhooksOf(page, catalog);
  const target = hooks.targetOf(id);
  const render = async (hook) => {
    await catalog.cover(hook);
    const why = hook.disabled_reason && "It has answered 410 Gone, so nothing is sent to it.";
    const events = hook.events.map((pattern) => h("p", wordsFor(pattern)));
    const about = facts([
      ["State", h("span.row", stateOf(hook), why)],
      ["URL", urlOf(hook)],
      ["Managed", hook.origin_only && site.may("edit_everything") && "By this site’s provider"],
      ["Events", events.length ? events : "Only what scenes post to it"],
      ["Scenes", hook.scenes.map((each) => catalog.sceneName(each)).join(", ")],
    ]);
    const controls = !hook.origin_only && h("div.row", controlsOf(hooks, hook));
    return [heading(nameOf(hook), null, controls), h("div.card", about)];
  };
  return Promise.all([
    live(signal, () => get(target, {}, signal), render, FOLLOWING),
    attemptsSection(page, target),
    lettersSection(page, { webhook: id }),
  ]);
}
