// Conditions as a tree, each with what it reads now or has read then.

import { h } from "../dom.js";
import { kindOf, own, partAt, schema } from "../shapes.js";
import { instant, moment, showSpan } from "../times.js";
import { badge } from "../widgets.js";
import { JUNCTIONS, capital, showValue } from "../words.js";

const TRUTHS = { true: ["True", "good"], false: ["False", "bad"], null: ["Unknown", "warn"] };

const age = (ms) => (ms >= 1000 ? `, ${showSpan(ms)} old` : "");

function reading(node, type) {
  if ("last_value" in node)
    return `unknown; the last value is ${showValue(node.last_value, type)}${age(node.age_ms)}`;
  return showValue(node.value, type) + age(node.value === null ? 0 : node.age_ms);
}

function values(node, part, { words, site, isPast }) {
  const now = isPast ? "Read" : "Now";
  const lead = part?.next || node.forecast ? "Forecast:" : part?.average ? "Average:" : now;
  if ("passing" in node) return `${node.passing} passing, ${node.unknown} unknown`;
  if (!("value" in node)) return null;
  if (node.weather) {
    const hours = node.forecast?.length > 1 ? ` (by the hour: ${node.forecast.join(", ")})` : "";
    return `${lead} ${reading(node, own(schema.weather, node.weather))}${hours}`;
  }
  if (node.device) return `${lead} ${reading(node, words.typeOf(node.device, node.attribute))}`;
  return typeof node.value === "string"
    ? [`${now} `, moment(node.value, site.zone)]
    : `${now} ${showValue(node.value)}`;
}

const references = (node) =>
  Object.entries(node.values ?? {})
    .map(([name, value]) => `${name}: ${showValue(value)}${age(own(node.ages_ms, name))}`)
    .join("; ");

function devices({ devices: named = [], omitted }, words) {
  const told = named.map(
    (each) =>
      `${words.catalog.name(each.device)}: ${reading(each, words.typeOf(each.device, each.attribute))}`,
  );
  const more = omitted ? `; and ${omitted} more` : "";
  return told.length > 0 && h("p.muted.small", `Decided by ${told.join("; ")}${more}`);
}

/** `scene` is the version that was tested. Without it, the tests are shown in their own words. */
export function testTree(nodes, view, omitted = 0) {
  const { scene, words, site } = view;
  const isAnyLeftOut = nodes.some(({ decided }) => !decided);
  const row = (node) => {
    const written = partAt(scene, node.path);
    // A trigger with a list of devices has a row for each.
    const part = Array.isArray(written?.device) ? { ...written, device: node.device } : written;
    const kind = kindOf(part, "triggers")?.kind;
    const isPress = node.device && words.typeOf(node.device, node.attribute)?.momentary;
    const isMoment = isPress || (kind && !schema.conditions.some((each) => each.kind === kind));
    const group = own(JUNCTIONS, kind);
    const text = group ?? (kind ? words.condition(part) : words.plain(node.text));
    const notes = [
      group && part.for && words.fill("for {for:duration}", part),
      !isPress && values(node, part, view),
      references(node),
      node.due_at && ["Next at ", moment(node.due_at, site.zone)],
      node.hold?.due_at && ["True at ", instant(node.hold.due_at, site), " if it lasts"],
      node.armed === false && !isMoment && "Must be false before it fires again",
    ];
    const hasFired = node.reasons?.some(({ code, time }) => code === "fired" && time === view.at);
    const state = isMoment ? ["Waiting"] : TRUTHS[node.result];
    const inner = [...(node.parts ?? []), ...(node.clear ? [node.clear] : [])];
    return h(
      "li",
      h(
        "div.row",
        hasFired ? badge("Fired", "good") : badge(...state),
        h("span", capital(text)),
        notes.map((note) => note && h("span.muted", note)),
        node.decided && isAnyLeftOut && badge("Decided"),
      ),
      devices(node, words),
      inner.length > 0 && testTree(inner, view, node.omitted),
    );
  };
  return h("ul.tree", nodes.map(row), omitted > 0 && h("li.muted", `${omitted} more are not kept`));
}
