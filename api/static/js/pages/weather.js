import { get, path, session } from "../api.js";
import { Chart } from "../charts/chart.js";
import { h, put, update } from "../dom.js";
import { pageButton } from "../outcomes.js";
import { schema } from "../shapes.js";
import { watch } from "../store.js";
import { UNITS, instant, moment, showSpan } from "../times.js";
import { empty, facts, heading, panel, section } from "../widgets.js";
import { capital, count, showValue, spaced } from "../words.js";

const MOST_LABELLED_BARS = 24;

const figures = (pairs) =>
  h(
    "dl.figures",
    pairs.map(([label, value]) => h("div", h("dt.muted.small", label), h("dd", value))),
  );

/** A reading outlives a failed fetch, and scenes go by it until it expires. */
function trouble(spot, site) {
  const age = spot.reading && [
    `These values and their forecast are ${showSpan(Math.max(1, spot.age_seconds) * 1000)} old. `,
    "Without newer ones, scenes go by them until ",
    moment(spot.expires_at, site.zone),
    ", and the weather is then unknown.",
  ];
  return spot.problem && h("div.note.warn", h("p", capital(spot.problem)), age && h("p", age));
}

function noPosition(site) {
  const title = "This site has no position";
  const need = "The weather needs a latitude and a longitude.";
  if (!site.may("edit_everything")) return empty(title, `${need} An owner can set them.`);
  return empty(title, need, pageButton(site, "settings", "Set the position"));
}

function place(title, spot, units, site) {
  const values = Object.entries(spot.reading ?? {}).filter(([name]) => name !== "hourly");

  return h(
    "section.card.stack",
    h("h2", title),
    trouble(spot, site),
    values.length
      ? figures(
          values.map(([name, value]) => [
            capital(spaced(name)),
            showValue(value, { unit: units[name] }),
          ]),
        )
      : h(
          "p.muted",
          spot.in_use
            ? "There is no current reading, so the weather is unknown."
            : "No enabled scene reads the weather here, so none is fetched.",
        ),
    facts([
      ["Position", `${spot.latitude}, ${spot.longitude}`],
      ["Fetched", instant(spot.fetched_at, site)],
      ["Next fetch", instant(spot.next_fetch_at, site)],
      ["Expires", instant(spot.expires_at, site)],
    ]),
  );
}

/** The hours that are known, of each field that a scene reads as a forecast. */
function forecastOf(hours) {
  const since = Date.parse(hours[0].time);
  const lanes = Object.entries(schema.weather)
    .filter(([name]) => name in hours[0])
    .map(([name, type]) => ({
      label: capital(spaced(name)),
      type,
      points: hours.map((hour) => ({ at: Date.parse(hour.time), value: hour[name] ?? null })),
    }));
  return { since, until: since + hours.length * UNITS.h, lanes };
}

/** Returns what shows a card for each place that has a forecast, in `node`. */
function forecasts(node, site, signal) {
  const charts = new Map();
  return async (here) => {
    const spots = [here, ...here.elsewhere].filter(({ reading }) => reading?.hourly.length);
    const cards = [];
    for (const spot of spots) {
      const title = spot === here ? "Forecast" : `Forecast at ${spot.latitude}, ${spot.longitude}`;
      if (!charts.has(title)) {
        const chart = await Chart.open(site.zone, signal);
        charts.set(title, { chart, card: panel(title, chart.node) });
      }
      charts.get(title).chart.show(forecastOf(spot.reading.hourly));
      cards.push(charts.get(title).card);
    }
    const none =
      "No scene reads the forecast, so none is fetched. One that does has it drawn here.";
    if (!cards.length) update(node, here.reading && h("p.muted", none));
    else if (cards.length !== node.children.length || cards.some((card) => !card.parentNode))
      put(node, cards);
  };
}

function fetchPlan(plan, ownSlice) {
  const most = Math.max(1, ...plan.slices);
  const bars = plan.slices.map((cells, index) => {
    const bar = h("div");
    bar.style.height = `${(cells / most) * 82}%`;
    const label = `Slice ${index + 1}: ${count(cells, "cell")}${index === ownSlice ? ", with this site’s" : ""}`;
    const number =
      plan.slices.length <= MOST_LABELLED_BARS && h("span", { "aria-hidden": true }, cells);
    return h(
      "li",
      { title: label, "aria-current": index === plan.current_slice ? "time" : null },
      h("span.unseen", label),
      number,
      bar,
    );
  });
  const limits = plan.quota.limits.map(({ used, calls, seconds }) => [
    `Calls in ${showSpan(seconds * 1000)}`,
    `${used} of ${calls}`,
  ]);
  return h(
    "div.card.stack",
    section(
      "The server’s fetch plan",
      h(
        "p.muted",
        `Each cell is fetched once in ${showSpan(plan.period_seconds * 1000)}, in its own slice of that time. The shaded slice is now.`,
      ),
    ),
    plan.quota.problem && h("p.note.warn", plan.quota.problem),
    h(
      "figure",
      h("ol.bars", { "aria-label": "Cells in each slice" }, bars),
      h(
        "figcaption.axis.muted.small",
        h("span", "0"),
        h("span", "Cells in each slice"),
        h("span", showSpan(plan.period_seconds * 1000)),
      ),
    ),
    figures([
      ["Sites", plan.sites],
      ["Cells", plan.cells],
      ["Calls an hour", plan.calls_an_hour],
      ...limits,
    ]),
  );
}

export async function weatherPage({ site, signal }) {
  const [present, coming, rest] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const showForecasts = forecasts(coming, site, signal);
  const load = async () => {
    const [here, plan] = await Promise.all([
      get(path`sites/${site.id}/weather`, {}, signal),
      session.isAdmin && get("weather", {}, signal),
    ]);
    const { attribution, url } = here.provider;
    update(
      present,
      here.cell ? place("At this site", here, here.units, site) : noPosition(site),
      here.elsewhere.map((spot) => place("Elsewhere", spot, here.units, site)),
    );
    await showForecasts(here);
    update(
      rest,
      plan && fetchPlan(plan, here.slice),
      h(
        "p.muted.small",
        url.startsWith("https://")
          ? h("a", { href: url, rel: "noreferrer" }, attribution)
          : attribution,
      ),
    );
  };
  await watch(signal, load);
  return [heading("Weather", "What this site’s scenes see."), present, coming, rest];
}
