// Where someone is on a page, kept so that Back returns there.

// For each entry of the tab's history that has been left: how far down, and at which link.
const places = new Map();
let shownEntry;

export const presentQuery = () => new URLSearchParams(location.hash.split("?")[1]);

/** Takes [name, value] pairs. It adds no entry to the history, and builds no page. */
export function setQuery(pairs) {
  const query = new URLSearchParams(pairs.filter(([, value]) => value));
  const address = location.hash.split("?")[0] + (query.size ? `?${query}` : "");
  history.replaceState(history.state, "", address);
}

export function notePlace() {
  const link = document.activeElement?.closest("main a")?.getAttribute("href");
  if (shownEntry) places.set(shownEntry, { top: scrollY, link });
  shownEntry = null;
}

/** On a page that has just been drawn. A new one starts at its top, with the focus on `first`. */
export function returnToPlace(first) {
  shownEntry = history.state?.entry ?? Math.random();
  history.replaceState({ entry: shownEntry }, "");
  const { top = 0, link } = places.get(shownEntry) ?? {};
  const left = link && document.querySelector(`main a[href="${CSS.escape(link)}"]`);
  (left || first).focus({ preventScroll: true });
  scrollTo(0, top);
}

history.scrollRestoration = "manual";
