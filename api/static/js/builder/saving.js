// Saving a draft, past a loop's warning, a lost reply and somebody else's edit.

import { api, get, path, unlessGone } from "../api.js";
import { dialog } from "../dialogs.js";
import { h } from "../dom.js";
import { essenceOf } from "../shapes.js";
import { button, check } from "../widgets.js";
import { changesBetween, savedBy } from "./changes.js";
import { ON_LOOP } from "./form.js";

// A save is tried again if the scene has changed between its read and its write.
const MOST_TRIES = 3;

/** Resolves to the scene with the `on_loop` that they choose, or to nothing if they go back. */
export function acceptLoop(id, scene, warning, verb, back = "Cancel") {
  let policy = scene.on_loop === "stop" ? undefined : scene.on_loop;
  const choices = ON_LOOP.map(([value, label]) =>
    check(
      label,
      { name: "on_loop", checked: value === policy, onchange: () => (policy = value) },
      "radio",
    ),
  );
  const guarding = [
    h("fieldset.field", h("legend", "When it does loop, the guard should"), choices),
    warning.scenes.length > 1 &&
      h(
        "p.muted.small",
        "The strictest choice on a loop counts. It goes on only if each of its scenes lets it.",
      ),
  ];
  return dialog(`${verb} with an endless loop?`, (close) => [
    h("p.note.bad", warning.message),
    warning.scenes.includes(id)
      ? guarding
      : h("p", "This scene is not on the loop. The guard does what the loop’s own scenes say."),
    h(
      "div.row",
      button(back, () => close(), "primary"),
      button(`${verb} anyway`, () => close({ ...scene, on_loop: policy })),
    ),
  ]);
}

/**
 * `spelt` is the body as the server spells it. Resolves to the `saved` scene and whether that
 * `isNew`, to `isGivenUp`, or to nothing.
 */
export async function save(draft, body, spelt) {
  const scenes = path`sites/${draft.site.id}/scenes`;
  const target = `${scenes}/${encodeURIComponent(body.id)}`;
  const essence = essenceOf(spelt);
  for (let tries = 1; ; tries++) {
    const mayExist = draft.savedId || draft.sent?.id === body.id;
    const theirs = mayExist ? await unlessGone(get(target)) : null;
    const present = theirs && essenceOf(theirs);
    // An earlier try has arrived, and only its reply was lost.
    const isMine = present === draft.sent?.essence;
    if ((theirs || draft.savedId) && !isMine && ![draft.original, essence].includes(present)) {
      const choice = await settle(draft.site, theirs, spelt);
      if (choice !== "mine") return choice && { isGivenUp: true };
    }
    [draft.original, draft.sent] = [present, { id: body.id, essence }];
    draft.keep();
    try {
      const saved = await (theirs || draft.savedId
        ? api("PUT", target, { body, seen: theirs })
        : api("POST", scenes, { body }));
      return { saved, isNew: isMine || saved.version !== theirs?.version };
    } catch (error) {
      if (error.status >= 400 && error.status < 500 && !theirs) draft.sent = null;
      draft.keep();
      if (error.status !== 412 || tries === MOST_TRIES) throw error;
    }
  }
}

async function settle(site, theirs, mine) {
  const [changes, who] = await Promise.all([
    changesBetween(theirs, mine),
    theirs && savedBy(site, theirs),
  ]);
  return dialog(`This scene has been ${theirs ? "changed" : "deleted"} meanwhile`, (close) => [
    theirs
      ? h("p", who, " It stays under Versions. Saving yours would change it like this.")
      : h("p", "Saving yours makes it again."),
    changes,
    h(
      "div.row",
      button("Save mine", () => close("mine"), "primary"),
      theirs && button("Discard mine", () => close("theirs"), "danger"),
      button("Keep editing", () => close()),
    ),
  ]);
}
