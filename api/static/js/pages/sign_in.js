import { ApiError, api, session } from "../api.js";
import { h, showAgain } from "../dom.js";
import { brand } from "../shell.js";
import { check, field, form, heading, toast, wide } from "../widgets.js";

const MACHINES = ["device", "gateway", "provisioner"];

let offeredKey = null;

/** Moves a key out of the address. It replaces no other until the server has taken it. */
export function takeKey() {
  const key = /^#key=(.+)/.exec(location.hash)?.[1];
  if (!key) return;
  offeredKey = key;
  history.replaceState(null, "", "#/");
}

/** Signs in with a key, or returns why it is no good. */
async function attempt(key, keep) {
  // Anything else could not even be sent in a header.
  if (!/^[\x20-\x7e]+$/.test(key)) return "This key is unknown.";
  try {
    const me = await api("GET", "me", { key });
    if (MACHINES.includes(me.role)) return `This key is for a ${me.role}. Use a person’s.`;
    keep?.();
    if (key === session.key) session.me = me;
    return null;
  } catch (error) {
    if (error.status !== 401) throw error;
    return error.message;
  }
}

/** Finds out whose the key of a link is, or else the stored one. Returns why neither is good. */
export async function admit() {
  const offered = offeredKey;
  const ofLink = offered && (await attempt(offered, () => session.begin(offered, false)));
  offeredKey = null;
  const { me, key } = session;
  const refusal = !me && key !== null && (await attempt(key));
  if (refusal && key === session.key) session.forget();
  if (ofLink && session.me) toast(`The link’s key was not used. ${ofLink}`);
  return ofLink || refusal;
}

export function signInPage(refusal) {
  const key = h("input", {
    type: "password",
    name: "key",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
  });
  const remember = check("Stay signed in on this device");
  const submit = async () => {
    const typed = key.value.trim();
    const message = await attempt(typed, () => session.begin(typed, remember.firstChild.checked));
    if (message) throw new ApiError(401, { errors: [{ pointer: "/key", message }] });
    showAgain();
  };
  return h(
    "main.alone.stack",
    brand(),
    h(
      "div.card.stack",
      heading(
        "Sign in",
        "Use the key from your invitation, one that you have made under My keys, or one that an admin gave you.",
      ),
      refusal && h("p.note.bad", { role: "alert" }, refusal),
      form([h("div.fields", wide(field("API key", key))), remember], "Sign in", submit),
      h(
        "p.muted.small",
        "The server printed an admin key when it first started. For another, run ",
        h("code", "cuelight keys create --role admin"),
      ),
    ),
    h(
      "p.row.small",
      h("a", { href: "#/directory" }, "Gateway directory"),
      h("a", { href: "docs" }, "API reference"),
    ),
  );
}
