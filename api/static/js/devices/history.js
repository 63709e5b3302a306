// A chart of a span of a device's history, and the changes in that span.

import { get, getFile, path } from "../api.js";
import { attributesOf } from "../catalog.js";
import { Chart } from "../charts/chart.js";
import { isRecorded, periodOf, pointsOf } from "../charts/readings.js";
import { h, update } from "../dom.js";
import { List, dated } from "../lists.js";
import { deviceAddress, markTone, runAddress } from "../outcomes.js";
import { own } from "../shapes.js";
import { store, watch } from "../store.js";
import { UNITS, moment, readDuration, showDuration } from "../times.js";
import { button, complain, download, empty } from "../widgets.js";
import { capital, showValue, spaced } from "../words.js";
import { commandsIn, hasArrived } from "./commands.js";

const SPANS = ["10m", "1h", "1d", "7d", "30d"];
const [USUAL_SPAN, LONGEST_SPAN] = ["1d", 3660 * UNITS.d];
const MOST_RUNS = 1000;
// A long span costs more to read, and shows less of each change.
const pauseFor = (length) => (length > UNITS.d ? 10_000 : 1500);
const CAUSES = {
  device: "Reported by the device",
  person: "A command by hand",
  silence: "It went silent",
  edit: "The device was edited",
};

/** `length` up to `end`, or up to now if that is null. */
class Span {
  constructor(query) {
    const [length, end] = [readDuration(query.get("span")), Date.parse(query.get("until"))];
    this.length = length >= UNITS.s && length <= LONGEST_SPAN ? length : readDuration(USUAL_SPAN);
    this.end = end > this.length && end < Date.now() ? end : null;
  }

  get bounds() {
    const until = this.end ?? Date.now();
    return { since: until - this.length, until, isOpen: !this.end };
  }

  get query() {
    const span = SPANS.find((each) => readDuration(each) === this.length);
    const until = this.end ? `&until=${new Date(this.end).toISOString()}` : "";
    return `?span=${span ?? `${Math.ceil(this.length / UNITS.s)}s`}${until}`;
  }
}

function railsOf(site, id, { items, next }, { since }, words) {
  const nameOf = ({ scene_id: scene, shadow }) =>
    scene ? words.catalog.sceneName(scene) + (shadow ? " (shadow)" : "") : "By hand";
  const mark = (run, { started_at: time, status }, text) => ({
    at: Date.parse(time),
    text: `${nameOf(run)}: ${text}${spaced(status)}${run.count > 1 ? `, ${run.count} times` : ""}`,
    href: runAddress(site, run.id),
    tone: markTone(status),
  });
  const started = items.filter((run) => run.scene_id && run.trigger.device === id);
  const commands = (isWanted) =>
    commandsIn(items, id)
      .filter(([, step]) => isWanted(step))
      .map(([run, step]) => mark(run, step, `${words.action(step.action)}, `));
  const isCut = next && Date.parse(items.at(-1).started_at) > since;
  const note = isCut ? `only those of the latest ${MOST_RUNS} runs` : undefined;
  return [
    { label: "Runs that it started", marks: started.map((run) => mark(run, run, "")), note },
    { label: "Commands that it got", marks: commands(hasArrived), note },
    { label: "Commands that failed", marks: commands(({ status }) => status === "failed"), note },
  ]
    .map((rail) => ({ ...rail, marks: rail.marks.filter(({ at }) => at >= since) }))
    .filter(({ marks }) => marks.length);
}

async function pictureOf(site, device, bounds, words, signal) {
  const attributes = Object.entries(attributesOf(device)).filter(([, type]) => isRecorded(type));
  // A run that began earlier may have sent its last command within the span.
  const period = periodOf({ ...bounds, since: Math.max(0, bounds.since - UNITS.d) });
  const [points, runs] = await Promise.all([
    pointsOf(site, device.id, attributes, bounds, signal),
    get(path`sites/${site.id}/runs`, { device: device.id, ...period, limit: MOST_RUNS }, signal),
  ]);
  await words.catalog.cover(runs.items);
  const isWorthALane = ({ key, type, points }) =>
    key === "online"
      ? points.some(({ value, least }) => value === false || least === false)
      : !type.write_only || points.some(({ value }) => value !== null);
  const lanes = attributes.map(([key, type], index) => {
    return { key, label: capital(spaced(type.name ?? key)), type, points: points[index] };
  });
  const rails = railsOf(site, device.id, runs, bounds, words);
  const times = [...points, ...rails.map(({ marks }) => marks)].flat().map(({ at }) => at);
  const until = times.reduce((latest, at) => Math.max(latest, at), bounds.until);
  return { ...bounds, until, rails, lanes: lanes.filter(isWorthALane) };
}

function changeRow(site, { time, attribute, value, cause }, types, catalog) {
  const type = own(types, attribute);
  const scene = cause.scene_id ? `A run of ${catalog.sceneName(cause.scene_id)}` : "A scene";
  const why = own(CAUSES, cause.type) ?? scene;
  return dated(
    site,
    time,
    [capital(spaced(type?.name ?? attribute)), " ", h("b", showValue(value, type))],
    cause.run_id
      ? h("a.small", { href: runAddress(site, cause.run_id) }, why)
      : h("span.muted.small", why),
  );
}

/** Returns the chart and the changes. `latest()` gives the device as it is by then. */
export async function historyOf({ site, id, query, signal }, latest, words, matters) {
  const [target, { catalog }] = [path`sites/${site.id}/devices/${id}/history`, words];
  const zoom = (since, until) => choose(until - since, until).catch(complain);
  const [span, chart] = [new Span(query), await Chart.open(site.zone, signal, zoom)];
  const captions = h("div.stack.tight.muted.small");
  const ms = () => pauseFor(span.length);
  const changes = new List({
    target,
    query: periodOf(span.bounds),
    row: (change) => changeRow(site, change, attributesOf(latest()), catalog),
    key: ({ time, attribute, value }) => JSON.stringify([time, attribute, value]),
    none: empty("No change in this time"),
    kind: "rows.timeline",
    catalog,
    signal,
    matters,
    ms,
  });

  let [drawings, drawn] = [0, null];
  const draw = async () => {
    const [device, { bounds }] = [latest(), span];
    // A span that has ended is read only once.
    const wanted = JSON.stringify([bounds, device.attributes, store.renamings]);
    if (span.end && wanted === drawn) return;
    const [number, period] = [++drawings, periodOf(bounds)];
    changes.query = period;
    const picture = await pictureOf(site, device, bounds, words, signal);
    if (number !== drawings) return;
    drawn = wanted;
    chart.node.classList.remove("stale");
    chart.show(picture);
    const unrecorded = Object.entries(device.attributes).filter(([, type]) => !isRecorded(type));
    const names = unrecorded.map(([name, type]) => spaced(type.name ?? name)).join(", ");
    const end = span.end ? moment(period.until, site.zone) : "now";
    const hint = `, in ${site.zone}. Drag a mouse across a chart to look closer.`;
    update(
      captions,
      names && h("p", `No history is kept of: ${names}.`),
      h("p", "From ", moment(period.since, site.zone), " to ", end, hint),
    );
  };

  const press = () => {
    for (const [each, node] of spans) node.ariaPressed = readDuration(each) === span.length;
    later.disabled = !span.end;
  };
  const choose = (length, end) => {
    span.length = Math.max(UNITS.s, length);
    span.end = end && end < Date.now() - UNITS.s ? end : null;
    history.pushState(null, "", deviceAddress(site, id) + span.query);
    press();
    changes.rewind();
    drawn = null;
    chart.node.classList.add("stale");
    return Promise.all([draw(), changes.load()]);
  };
  const lasting = (each) => button(showDuration(each), () => choose(readDuration(each), null));
  const spans = SPANS.map((each) => [each, lasting(each)]);
  const shift = (sign) => () => choose(span.length, span.bounds.until + sign * span.length);
  const [earlier, later] = [button("Earlier", shift(-1)), button("Later", shift(1))];
  const csv = button("Download CSV", async () => {
    download(`${id}.csv`, await getFile(target, { ...periodOf(span.bounds), format: "csv" }));
  });

  press();
  await watch(signal, draw, { matters, ms });
  await changes.load();
  const lengths = spans.map(([, node]) => node);
  return [
    h(
      "section.card.stack",
      { "aria-label": "History" },
      h(
        "div.row",
        h("div.segments", { role: "group", "aria-label": "The last" }, lengths),
        h("div.row", earlier, later),
      ),
      chart.node,
      captions,
    ),
    h("section.stack.tight", h("div.heading", h("h2.grow", "Changes"), csv), changes.node),
  ];
}
