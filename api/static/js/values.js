// An input for one value, by what its attribute or parameter declares.

import { h } from "./dom.js";
import { own } from "./shapes.js";
import { addFault, clearFaults, select } from "./widgets.js";

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
// A thousand to some people, and one to others. A point is doubted only before needless zeros.
const AMBIGUOUS = /^[+-]?[1-9]\d{0,2}(,\d{3}|\.\d00)$/;
const BEGUN = /^[+−-]?[.,]?$/;
const FULL_WIDTH = /[！-～]/g;

export const choicesOf = (type) =>
  type?.type === "boolean" ? [true, false] : type?.type === "enum" ? type.values : null;

export const firstValue = (type) =>
  choicesOf(type)?.[0] ?? (type?.type === "number" ? (type.min ?? 0) : "");

export const unitOf = (type) => type?.unit && h("span.muted", type.unit);

/** The `number` that somebody has typed, with a decimal point or comma, or its `fault`. */
export function readNumber(typed, { min, max, presets } = {}) {
  const text = typed
    .trim()
    .replace("−", "-")
    .replace(FULL_WIDTH, (each) => each.normalize("NFKC"));
  if (!text) return {};
  if (own(presets, text) !== undefined) return { number: presets[text] };
  const number = Number(text.replace(",", "."));
  if (!NUMBER.test(text)) return { fault: "Write a number, such as 21.5." };
  if (AMBIGUOUS.test(text)) return { fault: `Write ${text.replace(/[.,]/, "")} or ${number}.` };
  if (!Number.isFinite(number) || (/^[+-]?\d+$/.test(text) && !Number.isSafeInteger(number)))
    return { fault: "This number is too large." };
  if (number < (min ?? -Infinity)) return { fault: `The least is ${min}.` };
  if (number > (max ?? Infinity)) return { fault: `The most is ${max}.` };
  return { number };
}

/**
 * The pages' one input for a number: a browser's own drops a comma, and reads 21,5 as 215.
 * It shows its own fault, and a form is not sent with one. Its `number`, which `change` gets too,
 * is undefined while it is empty. What is at fault stays text there, and is never another number.
 */
export function numberInput(value, change = () => {}, { min, max, presets, ...properties } = {}) {
  const input = h("input.number", {
    size: 7,
    // A phone's decimal keys have no minus.
    inputmode: (min ?? -1) >= 0 ? "decimal" : null,
    autocomplete: "off",
    value: value?.rawJSON ?? value,
    ...properties,
  });
  const read = () => {
    const { number, fault = "" } = readNumber(input.value, { min, max, presets });
    input.setCustomValidity(fault);
    input.number = fault ? input.value : number;
  };
  const showFault = (isDone) => {
    const holder = input.closest(".field") ?? input.parentNode;
    clearFaults(holder);
    if (!input.validity.valid && (isDone || !BEGUN.test(input.value)))
      addFault(holder, input.validationMessage, input).role = "alert";
  };
  input.addEventListener("input", () => {
    read();
    showFault(false);
    change(input.number);
  });
  input.addEventListener("invalid", () => showFault(true));
  if (typeof value === "string") read();
  else input.number = value ?? undefined;
  return input;
}

/** `change` gets undefined when it is left empty. A value that does not fit is shown as it is. */
export function valueInput(type, value, change, { blank, isBound = false } = {}) {
  const choices = choicesOf(type);
  if (choices) {
    const all = value === undefined || choices.includes(value) ? choices : [...choices, value];
    const options = all.map((each, index) => [index, String(each)]);
    if (blank || value === undefined) options.unshift([-1, blank ?? "Choose…"]);
    return select(options, all.indexOf(value), {
      onchange: ({ target }) => change(all[target.value]),
    });
  }
  if (type?.type === "number") {
    const { min, max, presets } = type;
    // A preset may lie outside the range, so the server has the last word there.
    const bounds = isBound && !presets ? { min, max } : {};
    return numberInput(value, change, { placeholder: blank, presets, ...bounds });
  }
  const oninput = ({ target }) => change(blank && !target.value ? undefined : target.value);
  return h("input", { placeholder: blank, value, oninput });
}
