// Inputs for times of day, days and dates.

import { h } from "../dom.js";
import { isMapping, schema } from "../shapes.js";
import { UNITS, readDuration } from "../times.js";
import { numberInput } from "../values.js";
import { field, select } from "../widgets.js";
import { capital } from "../words.js";
import { chips, computed, isComputed, kept, placed, plain, text } from "./fields.js";

const SUN = ["dawn", "sunrise", "sunset", "dusk"];
const BY_SUN = /^(dawn|sunrise|sunset|dusk)(?:\s*([+-])\s*(\S+))?$/;
const CLOCK = /^(([01]\d|2[0-3]):\d\d(:\d\d)?)?$/;
const DATE = /^\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d)?$/;

export const isDate = (value) => /^\d{4}-/.test(value);

const fixedModeOf = (value) => (CLOCK.test(value) ? "clock" : DATE.test(value) ? "date" : null);
const tomorrow = () => `${new Date(Date.now() + UNITS.d).toISOString().slice(0, 10)}T12:00`;

/** A time of day. A trigger's may be a date instead, and an end of a window is midnight if left out. */
export function time(place, label, { isTrigger = false } = {}) {
  if (isTrigger && isComputed(place)) return computed(place, label, "07:00");
  const { value } = place;
  const [, event, sign, offset] = BY_SUN.exec(value) ?? [];
  const ms = offset ? readDuration(offset) : 0;
  const mode = value === undefined ? "" : event && ms !== null ? event : fixedModeOf(value);
  if (mode === null) return text(place, label, { needed: isTrigger, isWide: false });
  const modes = [
    ...(isTrigger ? [] : [["", "Midnight"]]),
    ["clock", "A time"],
    ...SUN.map((each) => [each, capital(each)]),
    ...(isTrigger ? [["date", "Once, on a date"]] : []),
  ];
  const first = (to) => ({ clock: "18:00", date: tomorrow() })[to] ?? (to || undefined);
  const onchange = ({ target: { value: to } }) => place.choose(mode, to, first(to), place.pointer);
  const picker = select(modes, mode, { onchange });
  if (!event) {
    const oninput = ({ target }) => place.set(target.value);
    const input =
      mode &&
      h("input", {
        type: mode === "date" ? "datetime-local" : "time",
        "aria-label": `${label}: time`,
        value,
        oninput,
      });
    return placed(place, field(label, picker, input));
  }
  const shift = () =>
    place.set(minutes.number ? `${event} ${side.value} ${minutes.number}m` : event);
  const minutes = numberInput(ms / UNITS.m, shift, {
    min: 0,
    size: 3,
    "aria-label": `${label}: minutes`,
  });
  const side = select(
    [
      ["-", "min before"],
      ["+", "min after"],
    ],
    sign ?? "-",
    { "aria-label": `${label}: before or after`, onchange: shift },
  );
  return placed(place, field(label, picker, minutes, side));
}

export const offset = (place) =>
  (isComputed(place.at("at")) || "offset" in place.value) &&
  text(place.at("offset"), "Moved by, such as -30m", { isWide: false });

export const days = (place) => chips(place.at("days"), "Only on", schema.days);

export function dates(place) {
  const range = place.at("dates");
  if (range.value !== undefined && !isMapping(range.value))
    return kept(range, [["dates", range.value]]);
  return [
    ["from", "From date", "11-15"],
    ["to", "To date", "03-01"],
  ].map(([key, label, placeholder]) => {
    const oninput = ({ target }) => {
      range.at(key).set(target.value || undefined);
      if (!Object.keys(range.value ?? {}).length) range.set(undefined);
    };
    return plain(range.at(key), label, (value) =>
      h("input", { value: value ?? "", size: 10, placeholder, oninput }),
    );
  });
}
