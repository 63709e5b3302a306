// Accepting an invitation. Opening its link uses nothing up, as a chat's preview opens it too.

import { api, path, session } from "../api.js";
import { h, put, showAgain } from "../dom.js";
import { grantLine } from "../people/grants.js";
import { brand } from "../shell.js";
import { moment } from "../times.js";
import { button, check, facts, field, form, heading, secret, wide } from "../widgets.js";

const TOKEN = "cuelight.invitation";
const ONLY_BY_PROVIDER =
  "This server takes no newcomers here. Sign in to your provider’s app, and accept it there.";

export const invitationLink = (token) => new URL(`#/invitation/${token}`, location).href;

/** Moves a token from the address to the tab, where it outlasts a reload and a sign-in. */
export function takeInvitation() {
  const token = /^#\/invitation\/([\w-]+)/.exec(location.hash)?.[1];
  if (!token) return;
  sessionStorage.setItem(TOKEN, token);
  history.replaceState(null, "", "#/invitation");
}

const refusal = (text) => [
  heading("This invitation cannot be used"),
  h("p.note.bad", { role: "alert" }, text),
  h("a", { href: "#/" }, "Go to the start"),
];

const welcome = (key, enter) => [
  heading("Keep your key", "You are signed in. With this key you can sign in again, anywhere."),
  secret(key),
  h("div", button("Continue", enter, "primary")),
];

function signOut() {
  session.end();
  history.replaceState(null, "", "#/invitation");
  showAgain();
}

const describe = (offer) =>
  facts([
    ["Site", offer.site_name],
    ["Access", h("span", grantLine(offer, {}))],
    ["Accept by", moment(offer.valid_until)],
  ]);

export async function invitationPage() {
  const [{ me }, token, card] = [session, sessionStorage.getItem(TOKEN), h("div.card.stack")];
  const name = h("input", { name: "name", required: true, autofocus: true, autocomplete: "name" });
  const remember = check("Stay signed in on this device", { checked: true });
  const finish = (content) => put(card, content).querySelector("h1").focus();
  const accept = async () => {
    let member;
    try {
      const body = { token, name: name.value.trim() || null };
      member = await api("POST", "invitations/accept", { body });
    } catch (error) {
      if (error.status === 410) return finish(refusal(error.message));
      if (error.status === 401 && !me) return finish(refusal(ONLY_BY_PROVIDER));
      throw error;
    }
    sessionStorage.removeItem(TOKEN);
    const enter = () => location.replace(path`#/sites/${member.site_id}`);
    if (!member.key) return enter();
    session.begin(member.key, remember.firstChild.checked);
    return finish(welcome(member.key, enter));
  };
  let [offered, gone] = [null, "It has been used, or its link is cut short. Open the link again."];
  try {
    offered = token && (await api("POST", "invitations/preview", { body: { token } }));
  } catch (error) {
    if (error.status !== 410) throw error;
    gone = error.message;
  }
  const offer = (note, fields, other) => [
    heading("You are invited", note),
    describe(offered),
    fields && form(fields, "Accept the invitation", accept),
    h("div.small", other),
  ];
  if (!offered) put(card, refusal(gone));
  else if (!me)
    put(
      card,
      offer(
        "Accept, and you get a key of your own.",
        [h("div.fields", wide(field("Your name", name))), remember],
        h("a", { href: "#/invitation?sign-in" }, "I have a key already"),
      ),
    );
  else if (me.role === "member")
    put(card, offer(`You are signed in as ${me.user.name}.`, [], button("Sign out", signOut)));
  else {
    const note = `The ${me.role} key that you are signed in with cannot accept it. Sign out first.`;
    put(card, offer(note, null, button("Sign out", signOut)));
  }
  return h("main.alone.stack", brand(), card);
}
