// Opening a site as what the caller is in it, and noticing when either changes.

import { get, path } from "./api.js";
import { isInUse, showAgain } from "./dom.js";
import { watch } from "./store.js";
import { throttled } from "./stream.js";
import { toast } from "./widgets.js";

// These answers are quick, so they are the first to tell that the server has frozen.
const [PAUSE_MS, PATIENCE_MS] = [1000, 10_000];

/** The site with its `zone`, the caller's `access`, and `may(ability)` as the server has decided. */
export async function openSite(id, signal) {
  const targets = [path`sites/${id}`, path`sites/${id}/access`];
  const read = () => Promise.all(targets.map((at) => get(at, {}, signal, PATIENCE_MS)));
  let opened;
  const compare = async () => {
    const latest = await read();
    opened ??= latest;
    const [isEdited, isRegranted] = latest.map(
      (each, index) => JSON.stringify(each) !== JSON.stringify(opened[index]),
    );
    if (isRegranted) toast("Your access to this site has changed.");
    if (isRegranted || (isEdited && !isInUse())) showAgain();
  };
  await watch(signal, compare, { ms: PAUSE_MS });
  // A dialog that is at work may itself be deleting the site, and then leads on from there.
  const isAtWork = () => document.querySelector("dialog[open] [aria-busy=true]");
  const doubt = () => compare().catch(({ status }) => status === 404 && !isAtWork() && showAgain());
  addEventListener("doubt", throttled(doubt, PAUSE_MS, signal), { signal });
  const [site, access] = opened;
  const may = (ability) => access.may.includes(ability);
  return { ...site, zone: site.timezone ?? "UTC", access, may };
}
