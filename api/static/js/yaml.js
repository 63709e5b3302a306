// YAML, which the server reads and writes for the pages.

import { ApiError, api } from "./api.js";
import { isMapping } from "./shapes.js";

export async function yamlOf(body) {
  const { yaml, errors } = await api("POST", "convert", { body });
  if (errors.length) throw new ApiError(400, { detail: errors[0].message });
  return yaml;
}

/** Its `errors`, or its `data` and the `lineOf` a pointer. `expected` says what mapping it must be. */
export async function readYaml(yaml, expected, signal) {
  const { data, errors, lines } = await api("POST", "convert", { yaml, signal });
  if (errors.length) return { errors };
  if (!isMapping(data)) return { errors: [{ pointer: "", message: `expected ${expected}.` }] };
  const lineOf = (pointer) =>
    lines[pointer] ?? (pointer && lineOf(pointer.slice(0, pointer.lastIndexOf("/"))));
  return { data, lineOf };
}
