// A device's history, as the lanes of a chart.

import { getAll, path } from "../api.js";

const BUCKETS = 400;
// Of what is no number, so many changes are drawn exactly. More are drawn by their buckets.
const MOST_CHANGES = 1000;

export const isRecorded = (type) => type.history !== false;

/** Also one that was kept as written, for its length. */
export const toNumber = (value) => Number(value.rawJSON ?? value);

/** One that `isOpen` ends at the server's present, which may be ahead of the browser's. */
export const periodOf = ({ since, until, isOpen }) => ({
  since: new Date(since).toISOString(),
  until: isOpen ? null : new Date(until).toISOString(),
});

/** All pages as one, oldest first. */
async function whole(target, query, signal) {
  const all = await getAll(target, query, signal);
  return { ...all, items: all.items.reverse() };
}

function pointOf({ time, least, mean, most, value, count }, type, since) {
  const at = Math.max(since, Date.parse(time));
  if (type.momentary) return { at, value, times: count };
  if (mean === null) return { at, value };
  if (type.type === "number")
    return { at, value: toNumber(mean), least: toNumber(least), most: toNumber(most) };
  return { at, value, least: Boolean(least), most: Boolean(most) };
}

/** Takes attributes as [name, type] pairs. Returns the points of each, in the same order. */
export async function pointsOf(site, deviceId, attributes, span, signal) {
  const [target, period] = [path`sites/${site.id}/devices/${deviceId}/history`, periodOf(span)];
  const only = attributes.length === 1 ? attributes[0][0] : null;
  const summed = await whole(target, { ...period, attribute: only, buckets: BUCKETS }, signal);
  const buckets = Map.groupBy(summed.items, ({ attribute }) => attribute);
  const read = async ([attribute, type]) => {
    const own = buckets.get(attribute) ?? [];
    const changes = own.reduce((sum, { count }) => sum + count, 0);
    const isExact = (type.type !== "number" || type.momentary) && changes <= MOST_CHANGES;
    if (!isExact || !changes)
      return own
        .filter(({ count }) => count || !type.momentary)
        .map((bucket) => pointOf(bucket, type, span.since));
    const exact = await whole(target, { ...period, attribute, limit: MOST_CHANGES }, signal);
    const first = { at: span.since, value: exact.initial?.[attribute] ?? null };
    const points = exact.items.map(({ time, value }) => ({
      at: Date.parse(time),
      value: value?.rawJSON ? toNumber(value) : value,
    }));
    return type.momentary ? points : [first, ...points];
  };
  return Promise.all(attributes.map(read));
}
