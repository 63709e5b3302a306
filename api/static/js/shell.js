// The frame around a page: the site picker, the navigation and the account.

import { path, session } from "./api.js";
import { connection } from "./connection.js";
import { h, showAgain } from "./dom.js";
import { navLink, quiet } from "./widgets.js";

const THEME = "cuelight.theme";
const THEMES = ["auto", "light", "dark"];

/** The label of each section, or nothing if it is not for this caller. */
export const sectionsOf = ({ may, access }) => ({
  scenes: "Scenes",
  map: may("read_everything") && "Map",
  runs: "Runs",
  devices: "Devices",
  weather: "Weather",
  webhooks: may("read_everything") && "Webhooks",
  people: may("manage_people") ? "People" : access.grant && "My access",
  audit: may("read_everything") && "Audit",
});

const theme = () => localStorage.getItem(THEME) ?? THEMES[0];

export function applyTheme() {
  document.documentElement.dataset.theme = theme();
}

function themeButton() {
  const node = quiet(`Theme: ${theme()}`, () => {
    localStorage.setItem(THEME, THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
    applyTheme();
    node.textContent = `Theme: ${theme()}`;
  });
  return node;
}

function signOut() {
  session.end();
  history.replaceState(null, "", "#/");
  showAgain();
}

export const brand = () =>
  h(
    "a.brand",
    { href: "#/", "aria-label": "cuelight" },
    h("img", { src: "static/icon.svg", alt: "", width: 28, height: 28 }),
    h("span", "cuelight"),
  );

export function shell(site, current, content, signal) {
  const page = h("div.stack", content);
  const main = h("main", { tabindex: -1 }, connection(site, page, signal), page);
  const link = (name, label, href) => navLink(label, href, name === current);
  const own = Object.entries(site ? sectionsOf(site) : {}).map(
    ([name, label]) => label && link(name, label, path`#/sites/${site.id}/${name}`),
  );
  const { me } = session;
  // User 0 is no person.
  const who = me && `${me.user.id ? me.user.name : "A key"} · ${(site?.access ?? me).role}`;
  const side = h(
    "header.side",
    h("button.skip", { onclick: () => main.focus() }, "Skip to the content"),
    brand(),
    site &&
      h(
        "a.button.site-picker",
        { href: "#/sites" },
        h("span", site.name || site.id),
        h("span.unseen", ": change the site"),
        h("span.muted", { "aria-hidden": true }, "▾"),
      ),
    h(
      "nav",
      { "aria-label": "Sections" },
      own,
      me && !site && link("sites", "Sites", "#/sites"),
      link("directory", "Gateways", "#/directory"),
    ),
    h(
      "div.account",
      me && h("p.muted", who),
      themeButton(),
      me ? quiet("Sign out", signOut) : h("a", { href: "#/" }, "Sign in"),
    ),
  );
  return h("div.shell", side, main);
}
