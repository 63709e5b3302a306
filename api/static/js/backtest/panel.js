// Under a draft: what it would have done in the last week. It asks once the draft's check is in.

import { api, get, parse, path, pause } from "../api.js";
import { Chart } from "../charts/chart.js";
import { h, put } from "../dom.js";
import { many } from "../shapes.js";
import { every } from "../stream.js";
import { badge, button, download, toast } from "../widgets.js";
import { Words, count } from "../words.js";
import { yamlOf } from "../yaml.js";
import { changesOf, gistOf, railsOf, summaryOf } from "./results.js";
import { lanesOf } from "./subjects.js";

const [TYPING_MS, PROGRESS_MS] = [500, 1500];

export class BacktestPanel {
  #asking = new AbortController();
  // The draft, as JSON, that is being asked about, and that which the results are of.
  #asked = null;
  #shown = null;
  #gist = "";

  /** `bodyOf` resolves to the draft as it is sent. */
  constructor(draft, catalog, signal, bodyOf) {
    Object.assign(this, { draft, catalog, signal, bodyOf });
    this.target = path`sites/${draft.site.id}/backtests`;
    [this.state, this.results] = [h("div.row.small"), h("div.stack")];
    [this.summary, this.changes] = [h("div.stack.tight"), h("div.stack.tight")];
    // The form is long, so a line beside it says the gist.
    this.gist = h("p.grow");
    const jump = h("button.quiet.small", { onclick: () => this.#reveal() }, "Show last week");
    this.brief = h("div.card.row", { hidden: true }, this.gist, jump);
    this.node = h(
      "section.card.stack",
      { "aria-label": "Last week", hidden: true, tabindex: -1 },
      h("div.row", h("h2", "Last week"), this.state),
      this.results,
    );
  }

  /** The draft has changed, so what is shown or on its way is no longer of it. */
  outdate(state = badge("Replaying…", "busy")) {
    this.#asking.abort();
    this.#asked = null;
    this.#mark(false, state);
  }

  /** Takes the verdict on the draft as it is now. */
  follow({ trouble, errors = [] }) {
    const { data, savedId, site } = this.draft;
    if (!site.may("edit_everything")) return null;
    const hasStart = Boolean(savedId) || many(data.when).length > 0;
    this.node.hidden = this.brief.hidden = !hasStart;
    if (trouble || errors.length || !hasStart)
      return this.outdate(badge(trouble ? "Not replayed" : "Waits for a draft without errors"));
    const text = JSON.stringify(data);
    if (text === this.#asked) return null;
    this.outdate();
    if (text === this.#shown) return this.#mark(true);
    this.#asked = text;
    this.#asking = new AbortController();
    return this.#ask(text, AbortSignal.any([this.#asking.signal, this.signal]));
  }

  #reveal() {
    this.node.scrollIntoView();
    this.node.focus();
  }

  #mark(isCurrent, ...state) {
    put(this.gist, isCurrent ? this.#gist : state.flat()[0].cloneNode(true));
    this.results.classList.toggle("stale", !isCurrent);
    this.results.inert = !isCurrent;
    put(
      this.state,
      state,
      !isCurrent && this.#shown && h("span.muted", "Below is an earlier draft."),
    );
  }

  async #ask(text, signal) {
    try {
      await pause(this.#shown ? TYPING_MS : 0);
      const scene = parse(JSON.stringify(await this.bodyOf()));
      const body = { scenes: [{ ...(this.draft.isDisabled && { enabled: true }), ...scene }] };
      const result = await this.#withProgress(api("POST", this.target, { body, signal }), signal);
      const span = { since: Date.parse(result.since), until: Date.parse(result.until) };
      await this.catalog.cover([result.changes, result.notes, result.departure]);
      const { lanes, omitted } = await lanesOf(scene, this.catalog, span, signal);
      const chart = await (this.chart ??= Chart.open(this.draft.site.zone, this.signal));
      signal.throwIfAborted();
      const save = (index) => this.#saveScenario(body, result, index);
      const words = new Words(this.catalog, scene.for_each);
      put(this.summary, summaryOf(result, scene.id, this.draft, words));
      put(
        this.changes,
        omitted > 0 && h("p.muted.small", `Not drawn: ${count(omitted, "more reading")}.`),
        changesOf(result, scene.id, words, save),
      );
      if (!chart.node.isConnected) put(this.results, this.summary, chart.node, this.changes);
      chart.show({ ...span, lanes, rails: railsOf(result, scene.id, Boolean(this.draft.savedId)) });
      [this.#shown, this.#gist] = [text, gistOf(result, scene.id, this.draft)];
      this.#mark(true);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === undefined) console.error(error);
      const again = button("Try again", () => this.follow({}), "quiet");
      this.outdate([badge("Not replayed", "warn"), h("span", error.message), again]);
    }
  }

  async #withProgress(reply, signal) {
    const waiting = new AbortController();
    const own = AbortSignal.any([waiting.signal, signal]);
    every(PROGRESS_MS, own, async () => {
      const { played, total } = await get(`${this.target}/progress`, {}, signal);
      if (total && !own.aborted)
        this.#mark(false, badge(`Replaying… ${Math.floor((100 * played) / total)} %`, "busy"));
    });
    return reply.finally(() => waiting.abort());
  }

  /** A scenario takes another replay, so it is made only when it is wanted. */
  async #saveScenario(body, { since, until, changes }, index) {
    const fresh = await api("POST", this.target, {
      body: { ...body, since, until },
      query: { scenarios: true, limit: index + 1 },
      signal: this.signal,
    });
    const { scenario, ...change } = fresh.changes[index] ?? {};
    if (JSON.stringify(change) !== JSON.stringify(changes[index])) {
      [this.#shown, this.#asked] = [null, null];
      this.follow({});
      return toast("The site has changed since this was replayed. Choose the run again.");
    }
    if (!scenario) return toast("This run depends on more than a scenario can hold.");
    // JSON is YAML too, and stands in where the scenario is too long to convert.
    const yaml = await yamlOf(scenario).catch(() => null);
    const time = (change.after ?? change.before).started_at.slice(0, 19).replaceAll(":", "");
    const text = yaml ?? JSON.stringify(scenario, null, 2);
    return download(`${change.scene_id}-${time}.yaml`, new Blob([text]));
  }
}
