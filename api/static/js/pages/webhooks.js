// Webhooks with their attempts, and the dead letters.

import { api, get, path } from "../api.js";
import { Catalog } from "../catalog.js";
import { actOn, showSecret } from "../dialogs.js";
import { h } from "../dom.js";
import { Collection, nameField } from "../parts/collection.js";
import { Fields, keptNote } from "../parts/fields.js";
import { picker } from "../picker.js";
import {
  EVENT_WORDS,
  attemptsSection,
  lettersSection,
  waitingBadge,
} from "../settings/deliveries.js";
import { labelOf, many, own } from "../shapes.js";
import { isActivity, live } from "../store.js";
import { moment } from "../times.js";
import {
  badge,
  button,
  check,
  empty,
  facts,
  field,
  heading,
  quiet,
  select,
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

const describe = (hook) => h("p", h("b", labelOf(hook)), ` · ${urlOf(hook)}`);

function webhooksOf(page, catalog = new Catalog(page.site, page.signal)) {
  const formFor = async (seen) => {
    await catalog.cover(seen ?? {});
    return { fields: (draft, redraw) => hookFields(catalog, seen, draft, redraw) };
  };
  const warning = "What waits for it is not delivered.";
  return new Collection(page, "webhooks", { formFor, describe, warning });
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
        h("a.title", { href: `#/${hooks.targetOf(hook.id)}` }, labelOf(hook)),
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
  const overlap = select(OVERLAPS, OVERLAPS[0][0], { name: "overlap" });
  const fields = [
    h("p", "Posts are signed with both secrets for a while, so that you can update the receiver."),
    field("The old secret signs too", overlap),
  ];
  const isRotated = (seen) => seen.secret_changes !== hook.secret_changes;
  const made = await actOn({
    target,
    seen: hook,
    title: `A new secret for ${labelOf(hook)}`,
    describe: (seen) => [
      describe(seen),
      isRotated(seen) && h("p", "It has just got a new secret."),
    ],
    fields,
    label: "Make a new secret",
    work: (seen) => api("POST", `${target}/rotate`, { body: { overlap: overlap.value }, seen }),
  });
  if (!made) return;
  const until = ["The old one signs too until ", moment(made.old_secret_signs_until, site.zone)];
  await showSecret("Its new signing secret", made.secret, overlap.value !== "0s" && [until, "."]);
}

/** Each acts on the webhook as it is shown, or not at all. */
function controlsOf(hooks, hook) {
  const [{ site }, target] = [hooks, hooks.targetOf(hook.id)];
  const asShown = (method, leaf, say, body) => async () =>
    toast(say(await api(method, target + leaf, { body, seen: hook })));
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
    return [heading(labelOf(hook), null, controls), h("div.card", about)];
  };
  return Promise.all([
    live(signal, () => get(target, {}, signal), render, FOLLOWING),
    attemptsSection(page, target),
    lettersSection(page, { webhook: id }),
  ]);
}
