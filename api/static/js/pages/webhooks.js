// Webhooks with their attempts, and the dead letters.

import { api, get, path, session } from "../api.js";
import { h, showAgain } from "../dom.js";
import { List } from "../lists.js";
import { slug } from "../shapes.js";
import { moment, showSpan } from "../times.js";
import {
  badge,
  button,
  check,
  confirmed,
  dialog,
  empty,
  facts,
  field,
  form,
  heading,
  section,
  toast,
  wide,
} from "../widgets.js";
import { capital } from "../words.js";

const EVENTS = {
  "rule.*": "A run starts",
  "action.*": "Actions and their results",
  "automation.*": "Commands, and a run’s end",
  "scene.*": "The loop guard acts",
};

const stateOf = (hook) => [
  hook.status === "active" ? badge("Active", "good") : badge("Disabled", "bad"),
  hook.waiting > 0 && badge(`${hook.waiting} waiting`, "warn"),
];

// A viewer gets only the origin.
const urlOf = (hook) => (hook.origin_only ? `${hook.url}/…` : hook.url);

const showSecret = (secret) =>
  dialog("Its signing secret", (close) => [
    h("p", "Copy it now. It is never shown again."),
    h("pre", secret),
    h("div", button("Done", close, "primary")),
  ]);

async function create(site) {
  const name = h("input", { name: "id", required: true });
  const url = h("input", { name: "url", type: "url", required: true, placeholder: "https://" });
  const events = Object.entries(EVENTS).map(([value, label]) => check(label, { value }));
  const fields = [
    h("div.fields", wide(field("Name", name)), wide(field("URL", url))),
    h("fieldset.field", h("legend", "Beside what scenes post to it, send it these events"), events),
  ];
  const made = await dialog("New webhook", (close) =>
    form(fields, "Add the webhook", async () => {
      const chosen = events
        .map((each) => each.firstChild)
        .filter((each) => each.checked)
        .map((each) => each.value);
      const body = {
        id: slug(name.value) || undefined,
        name: name.value.trim(),
        url: url.value,
        events: chosen,
      };
      close(await api("POST", path`sites/${site.id}/webhooks`, { body }));
    }),
  );
  if (!made) return;
  await showSecret(made.secret);
  location.hash = path`#/sites/${site.id}/webhooks/${made.id}`;
}

async function deadLetters(site, signal, query) {
  const target = path`sites/${site.id}/dead-letters`;
  const replay = (id) => async () => {
    await api("POST", `${target}/${id}/replay`);
    toast("It is on its way again.");
    await list.load();
  };
  const row = (letter) =>
    h(
      "li",
      moment(letter.time, site.zone, { seconds: true }),
      h(
        "div.grow",
        h(
          "p.title",
          letter.event ?? capital(letter.type),
          letter.type !== "input" && ` to ${letter.webhook_id ?? letter.channel_id}`,
        ),
        letter.type !== "input" && h("p.muted", capital(letter.error_message ?? "")),
        h(
          "details.small",
          h("summary", "What it held"),
          h(
            "pre",
            letter.type === "input"
              ? `${letter.payload}\n${letter.error_message}`
              : JSON.stringify(letter.payload, null, 2),
          ),
        ),
      ),
      session.mayEdit && letter.type !== "input" && button("Replay", replay(letter.id)),
    );
  const list = await new List({
    target,
    query,
    row,
    none: h("p.muted", "None. Nothing has been given up."),
    signal,
    kind: "rows.timeline",
  }).load();
  return list;
}

export async function webhooksPage({ site, signal }) {
  const row = (hook) =>
    h(
      "li",
      h(
        "div.grow",
        h("a.title", { href: path`#/sites/${site.id}/webhooks/${hook.id}` }, hook.name || hook.id),
        h("p.muted", urlOf(hook)),
      ),
      h("div.row", stateOf(hook)),
    );
  const none = empty(
    "No webhook yet",
    "A webhook gets signed posts from scenes, or for the events that it asks for.",
  );
  const [list, letters] = await Promise.all([
    new List({ target: path`sites/${site.id}/webhooks`, row, none, signal }).load(),
    deadLetters(site, signal),
  ]);
  return [
    heading(
      "Webhooks",
      null,
      session.mayEdit && button("New webhook", () => create(site), "primary"),
    ),
    list.node,
    section("Dead letters", letters.node),
  ];
}

function attemptRow(site, attempt) {
  const notes = [
    `Attempt ${attempt.attempt}`,
    `took ${showSpan(attempt.duration_ms)}`,
    attempt.error_message,
  ];
  return h(
    "li",
    moment(attempt.time, site.zone, { seconds: true }),
    h(
      "div.grow",
      h("p", attempt.event),
      h(
        "p.muted.small",
        notes.filter(Boolean).join(" · "),
        attempt.next_attempt_at && [" Again at ", moment(attempt.next_attempt_at, site.zone)],
      ),
    ),
    badge(
      `${attempt.ok ? "Delivered" : "Failed"} ${attempt.http_status ?? ""}`,
      attempt.ok ? "good" : "bad",
    ),
  );
}

export async function webhookPage({ site, id, signal }) {
  const target = path`sites/${site.id}/webhooks/${id}`;
  const key = (each) => `${each.delivery_id} ${each.time} ${each.attempt}`;
  const [hook, attempts, letters] = await Promise.all([
    get(target, {}, signal),
    new List({
      target: `${target}/attempts`,
      row: (each) => attemptRow(site, each),
      none: h("p.muted", "None yet."),
      signal,
      key,
      kind: "rows.timeline",
    }).load(),
    deadLetters(site, signal, { webhook: id }),
  ]);
  const refresh = () => Promise.all([attempts.load(), letters.load()]);
  const ping = async () => {
    toast(
      (await api("POST", `${target}/ping`)).ok ? "The ping was delivered." : "The ping failed.",
    );
    await refresh();
  };
  const enable = async () => {
    await api("PUT", target, { body: hook });
    showAgain();
  };
  const remove = async () => {
    if (
      !(await confirmed(
        "Delete this webhook?",
        "What waits for it is not delivered.",
        "Delete the webhook",
      ))
    )
      return;
    await api("DELETE", target);
    location.hash = path`#/sites/${site.id}/webhooks`;
  };
  const controls = session.mayEdit && [
    hook.disabled_reason && button("Enable", enable),
    button("Ping", ping),
    button("Delete", remove, "danger"),
  ];
  const about = facts([
    ["State", h("span.row", stateOf(hook), hook.disabled_reason && capital(hook.disabled_reason))],
    ["URL", urlOf(hook)],
    ["Events", hook.events.join(", ") || "Only what scenes post to it"],
    ["Scenes", hook.scenes.join(", ")],
  ]);
  return [
    heading(hook.name || hook.id, null, h("div.row", button("Refresh", refresh), controls)),
    h("div.card", about),
    section("Attempts", attempts.node),
    section("Dead letters", letters.node),
  ];
}
