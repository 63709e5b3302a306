// Scenes as sentences, with devices by their names and values with their units.

import { attributesOf } from "./catalog.js";
import { h } from "./dom.js";
import { actionKind, conditionKind, entries, isMapping, many, operatorsOf, own } from "./shapes.js";
import { showDuration } from "./times.js";

export const OPERATOR_WORDS = {
  is: "is",
  is_not: "is not",
  in: "is one of",
  above: "is above",
  at_least: "is at least",
  below: "is below",
  at_most: "is at most",
};
const TAKES = { min: "lowest", max: "highest", sum: "total" };
const MOST_ACTIONS = 4;

export const spaced = (name) => String(name).replaceAll("_", " ").replace(/^uv /, "UV ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const joined = (...parts) => parts.filter(Boolean).join(" ");
const length = (raw) => (isMapping(raw) && "expr" in raw ? showValue(raw) : showDuration(raw));

export function showValue(value, type) {
  if (value === null || value === undefined) return "unknown";
  if (typeof value === "object") return "expr" in value ? `(${value.expr})` : JSON.stringify(value);
  return type?.unit ? `${value} ${type.unit}` : String(value);
}

export class Words {
  constructor(catalog, fleet) {
    Object.assign(this, { catalog, fleet });
  }

  typeOf(deviceId, attribute) {
    return own(attributesOf(this.catalog.device(deviceId, this.fleet)), attribute);
  }

  /** Such as "Hall sensor lux". */
  subject(deviceId, attribute) {
    return joined(
      this.catalog.name(deviceId),
      this.typeOf(deviceId, attribute)?.name ?? spaced(attribute ?? ""),
    );
  }

  reading(deviceId, attribute, value) {
    return `${this.subject(deviceId, attribute)} is ${showValue(value, this.typeOf(deviceId, attribute))}`;
  }

  condition(test) {
    const text = this.#bare(test);
    const until = test?.clear && `(until ${this.condition(test.clear)})`;
    return joined(text, test?.for && `for ${showDuration(test.for)}`, until);
  }

  #bare(test) {
    const kind = conditionKind(test);
    const group = (parts, word) =>
      `(${many(parts)
        .map((part) => this.condition(part))
        .join(word)})`;
    switch (kind) {
      case "device":
        return joined(this.subject(test.device, test.attribute), this.#ofDevice(test));
      case "tag": {
        const bounds = entries(test.count).map(([name, n]) =>
          name === "is" ? n : `${spaced(name)} ${n}`,
        );
        const type = own(attributesOf(this.catalog.members(test)[0]), test.attribute);
        return `${spaced(test.attribute)} ${passes(test, type)} on ${bounds.join(" and ") || "any"} of ${test.tag}`;
      }
      case "weather": {
        const name = test.weather === "condition" ? "weather" : spaced(test.weather);
        const span = test.next && `in the next ${showDuration(test.next)}`;
        const which =
          own(TAKES, test.take) ?? (!span && test.weather === "temperature" && "outdoor");
        return joined(
          "the",
          which,
          name,
          span,
          passes(test, own(this.catalog.schema.weather, test.weather)),
        );
      }
      case "sun":
        return `the sun’s elevation ${passes(test, { unit: "°" })}`;
      case "window": {
        const ends = [test.after && `after ${test.after}`, test.before && `before ${test.before}`];
        return joined("it is", ends.filter(Boolean).join(" and ") || "any time", days(test));
      }
      case "at":
        return joined(`it is ${String(test.at).replace(/(?<=\d)T/, " ")}`, days(test));
      case "every":
        return joined(
          `another ${showDuration(test.every)} has passed`,
          test.count && `(${test.count} times)`,
        );
      case "cron":
        return `the schedule “${test.cron}” is due`;
      case "event":
        return `the event “${test.event}” is posted`;
      case "expr":
        return String(test.expr);
      case "all":
      case "any":
        return group(test[kind], kind === "all" ? " and " : " or ");
      case "not":
        return `not ${group(test.not)}`;
      default:
        return "…";
    }
  }

  #ofDevice(test) {
    const type = this.typeOf(test.device, test.attribute);
    if (operatorsOf(test).length)
      return joined(
        test.average && `averaged over ${showDuration(test.average)}`,
        passes(test, type),
      );
    const ends = ["from", "to"].map(
      (end) => many(test[end]).length && `${end} ${either(test[end], type)}`,
    );
    return joined(type?.momentary ? "is reported" : "changes", ...ends);
  }

  /** As it is written, or as a run has recorded it. */
  action(action) {
    const kind = actionKind(action);
    switch (kind) {
      case "device":
      case "tag":
        return this.#order(
          action,
          kind === "tag"
            ? `all of ${action.tag}`
            : many(action.device)
                .map((id) => this.catalog.name(id))
                .join(" and "),
        );
      case "delay":
        return `wait ${length(action.delay)}`;
      case "wait": {
        const awaited = isMapping(action.wait) ? this.condition(action.wait) : action.wait;
        return joined(
          "wait until",
          awaited,
          action.timeout && `(${length(action.timeout)} at most)`,
          many(action.else).length && `or else (${this.actions(action.else)})`,
        );
      }
      case "if": {
        const tests = many(action.if).map((test) =>
          isMapping(test) ? this.condition(test) : showValue(test),
        );
        const branches = [
          action.then && `(${this.actions(action.then)})`,
          many(action.else).length && `or else (${this.actions(action.else)})`,
        ];
        return joined(`if ${tests.join(" and ")}`, ...branches);
      }
      case "repeat": {
        const gate = many(action.while)
          .map((test) => this.condition(test))
          .join(" and ");
        return joined(
          `repeat ${action.repeat} times`,
          gate && `at most, while ${gate}`,
          action.do && `(${this.actions(action.do)})`,
        );
      }
      case "notify":
        return joined(
          `notify by ${action.notify}`,
          action.message ? `“${action.message}”` : action.template && `with ${action.template}`,
        );
      case "webhook":
        return `post to ${action.webhook}`;
      case "log":
      case "stop":
        return `${kind} “${action[kind]}”`;
      case "run":
      case "enable":
      case "disable":
        return joined(
          `${kind} the scene ${action[kind]}`,
          action.for && `for ${showDuration(action.for)}`,
        );
      default:
        return (
          entries(action)
            .map(([key, value]) => `${key} ${showValue(value)}`)
            .join(", ") || "…"
        );
    }
  }

  #order(action, whom) {
    const device =
      this.catalog.device(many(action.device)[0], this.fleet) ?? this.catalog.members(action)[0];
    if (action.command === undefined) {
      const values = entries(action.set).map(
        ([name, value]) => `${spaced(name)} to ${showValue(value, own(device?.attributes, name))}`,
      );
      return `set ${whom} ${values.join(" and ")}`;
    }
    const types = own(device?.commands, action.command)?.params;
    const values = entries(action.with).map(
      ([name, value]) => `${spaced(name)} ${showValue(value, own(types, name))}`,
    );
    return joined(
      `tell ${whom} to ${spaced(action.command)}`,
      values.length && `(${values.join(", ")})`,
    );
  }

  actions(block) {
    const all = many(block);
    const shown = all.slice(0, MOST_ACTIONS).map((action) => this.action(action));
    return (
      [...shown, ...(all.length > MOST_ACTIONS ? [`${all.length - MOST_ACTIONS} more`] : [])].join(
        ", ",
      ) || "do nothing"
    );
  }
}

const either = (values, type) =>
  many(values)
    .map((value) => showValue(value, type))
    .join(" or ");

const passes = (test, type) =>
  operatorsOf(test)
    .map((name) => `${OPERATOR_WORDS[name === "in" ? "is" : name]} ${either(test[name], type)}`)
    .join(" and ");

const days = ({ days, dates }) =>
  joined(
    many(days).length && `on ${many(days).join(", ")}`,
    dates && `from ${dates.from} to ${dates.to}`,
  );

export function sentence(scene, catalog) {
  const words = new Words(catalog, scene.for_each);
  const list = (tests, word) =>
    many(tests)
      .map((test) => words.condition(test))
      .join(word);
  const clauses = [
    ["for each of", scene.for_each && String(scene.for_each.tag ?? scene.for_each.product)],
    ["when", list(scene.when, " or ") || "run by hand"],
    ["if", list(scene.if, " and ")],
    ["then", words.actions(scene.then)],
    ["finally", many(scene.finally).length && words.actions(scene.finally)],
  ].filter(([, text]) => text);
  const parts = clauses.map(([word, text], index) => [
    index ? ", " : "",
    h("b", index ? word : capital(word)),
    ` ${text}`,
  ]);
  return h("p.sentence", parts, ".");
}
