// Saving a draft, past a loop's warning and somebody else's edit.

import { api, convert, get, path, randomKey } from "../api.js";
import { difference } from "../difference.js";
import { h } from "../dom.js";
import { definitionOf } from "../shapes.js";
import { button, check, dialog } from "../widgets.js";
import { ON_LOOP } from "./form.js";

/** Resolves to false if they would rather go on editing. */
export async function acceptLoop(draft, warning) {
  let policy = draft.data.on_loop === "stop" ? undefined : draft.data.on_loop;
  const choices = ON_LOOP.map(([value, label]) =>
    check(
      label,
      { name: "on_loop", checked: value === policy, onchange: () => (policy = value) },
      "radio",
    ),
  );
  const isAccepted = await dialog("Save a scene that loops?", (close) => [
    h("p.note.bad", warning.message),
    h("fieldset.field", h("legend", "When it does loop, the guard should"), choices),
    warning.scenes.length > 1 &&
      h(
        "p.muted.small",
        "This choice is for this scene alone. A loop runs freely only if every scene on it allows that.",
      ),
    h(
      "div.row",
      button("Keep editing", () => close(), "primary"),
      button("Save anyway", () => close(true)),
    ),
  ]);
  if (isAccepted) draft.replace({ ...draft.data, on_loop: policy });
  return Boolean(isAccepted);
}

/** Resolves to the saved scene, to "theirs" if the draft is given up, or to nothing. */
export async function save(draft, body) {
  const scenes = path`sites/${draft.site.id}/scenes`;
  if (!draft.savedId) {
    const content = JSON.stringify(body);
    // So that one which is sent again after a lost reply is made only once.
    if (draft.sent?.content !== content) draft.sent = { id: body.id, content, key: randomKey() };
    draft.keep();
    try {
      return await api("POST", scenes, { body, headers: { "Idempotency-Key": draft.sent.key } });
    } catch (error) {
      if (error.status >= 400 && error.status < 500) draft.sent = null;
      draft.keep();
      throw error;
    }
  }
  const target = `${scenes}/${encodeURIComponent(draft.savedId)}`;
  for (let { original } = draft; ;) {
    const theirs = await get(target).catch((error) =>
      error.status === 404 ? null : Promise.reject(error),
    );
    const present = theirs && JSON.stringify(definitionOf(theirs));
    if (present !== original) {
      const [before, after] = await Promise.all([
        theirs && convert({ body: definitionOf(theirs) }),
        convert({ body: definitionOf(body) }),
      ]);
      // An earlier try has arrived, and only its reply was lost.
      if (before?.yaml === after.yaml) return theirs;
      const choice = await settle(theirs, before?.yaml, after.yaml);
      if (choice !== "mine") return choice;
      original = present;
    }
    try {
      return await api("PUT", target, {
        body,
        headers: theirs ? { "If-Match": theirs.version } : {},
      });
    } catch (error) {
      if (error.status !== 412) throw error;
    }
  }
}

const settle = (theirs, before, after) =>
  dialog(
    theirs ? "Somebody else has changed this scene" : "Somebody else has deleted this scene",
    (close) => [
      h(
        "p",
        theirs
          ? `Saving yours would change their version ${theirs.version} like this. Theirs stays under Versions.`
          : "Saving yours makes it again.",
      ),
      difference(before, after),
      h(
        "div.row",
        button("Save mine", () => close("mine"), "primary"),
        theirs && button("Discard mine", () => close("theirs"), "danger"),
        button("Keep editing", () => close()),
      ),
    ],
  );
