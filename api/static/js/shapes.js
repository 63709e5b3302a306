// The scene format's kinds. A draft may be anything that somebody typed, so nothing is assumed.

const OPERATORS = ["is", "is_not", "in", "above", "at_least", "below", "at_most"];

export const isMapping = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);
export const own = (holder, key) =>
  holder && Object.hasOwn(holder, key) ? holder[key] : undefined;
export const many = (value) => (value === undefined || value === null ? [] : [value].flat());
export const entries = (value) => (isMapping(value) ? Object.entries(value) : []);
export const partAt = (scene, pointer) => pointer.split("/").slice(1).reduce(own, scene);

const as = (kind, ...keys) => keys.map((key) => [key, kind]);
const plain = (...keys) => keys.map((key) => [key, key]);

// In the order in which the server tells them apart.
const TRIGGERS = [
  ...plain("at", "every", "cron", "all", "any", "not", "expr", "sun", "weather", "tag", "event"),
  ...as("device", ...OPERATORS, "device"),
  ...as("window", "after", "before", "days", "dates"),
];
const ACTIONS = plain(
  ...["notify", "webhook", "tag", "device", "delay", "wait", "repeat", "stop", "run"],
  ...["enable", "disable", "log", "if"],
);

const kindIn = (table) => (item) =>
  isMapping(item) ? table.find(([key]) => Object.hasOwn(item, key))?.[1] : undefined;

export const conditionKind = kindIn(TRIGGERS);
export const actionKind = kindIn(ACTIONS);
export const operatorsOf = (test) => Object.keys(test).filter((key) => OPERATORS.includes(key));

const REPLY_KEYS = [
  "version",
  "status",
  "findings",
  "analysis",
  "last_run",
  "next_run_at",
  "snoozed_until",
  "enabled",
];
const DEFAULTS = { source: "api", mode: "restart" };

/** A saved scene as it is written. Without `enabled`, a save leaves its switch alone. */
export function definitionOf(scene) {
  const isWritten = ([key, value]) => !REPLY_KEYS.includes(key) && own(DEFAULTS, key) !== value;
  const written = Object.entries(scene).filter(isWritten);
  const order = ["id", "name", "description", "for_each", "when", "if", "then"];
  const rank = ([key]) => (order.includes(key) ? order.indexOf(key) : order.length);
  return Object.fromEntries(written.sort((a, b) => rank(a) - rank(b)));
}

export const splitAtCommas = (text) =>
  text
    .split(",")
    .map((each) => each.trim())
    .filter(Boolean);

export const slug = (name) =>
  name
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{N}]+/gu, "-")
    .slice(0, 60)
    .replace(/^-|-$/g, "")
    .toWellFormed();
