// Marks along a chart's time. They are links, and those too near to tell apart open as a list.

import { dialog } from "../dialogs.js";
import { h, update } from "../dom.js";
import { instant } from "../times.js";

const MARK_PIXELS = 9;
const MOST_LISTED = 100;

export class Rail {
  #nodes = new Map();

  constructor(chart) {
    this.chart = chart;
    this.caption = h("figcaption.small");
    this.track = h("div.track", { role: "toolbar", onkeydown: (event) => this.#step(event) });
    this.node = h("figure.rail", this.caption, this.track);
  }

  set({ label, marks, note = marks.length.toLocaleString("en") }) {
    this.marks = marks.toSorted((a, b) => a.at - b.at);
    this.track.ariaLabel = label;
    update(this.caption, h("b", label), h("span.muted", note));
  }

  /** A mark stays the same node while the chart moves on, so that it can be clicked. */
  draw() {
    const { since, until } = this.chart;
    const wanted = ((until - since) * MARK_PIXELS) / (this.track.clientWidth || Infinity);
    const cell = 2 ** Math.ceil(Math.log2(wanted || until - since));
    const shown = this.marks.filter(({ at }) => since <= at && at <= until);
    const nodes = new Map();
    for (const marks of Map.groupBy(shown, ({ at }) => Math.floor(at / cell)).values()) {
      const key = JSON.stringify(marks);
      const node = this.#nodes.get(key) ?? this.#mark(marks);
      node.style.left = `${((marks[0].at - since) / (until - since)) * 100}%`;
      nodes.set(key, node);
    }
    for (const [key, node] of this.#nodes) if (!nodes.has(key)) node.remove();
    [...nodes.values()].forEach((node, index) => {
      if (this.track.children[index] !== node)
        this.track.insertBefore(node, this.track.children[index]);
    });
    this.#nodes = nodes;
    if (!this.track.querySelector("[tabindex='0']") && nodes.size)
      this.track.lastChild.tabIndex = 0;
  }

  #mark(marks) {
    const time = ({ at }) => instant(new Date(at).toISOString(), this.chart);
    const [first, isAlone] = [marks[0], marks.length === 1];
    const more = isAlone ? "" : `, and ${marks.length - 1} more`;
    const title = `${time(first).textContent}: ${first.text}${more}`;
    const { tone = "" } =
      marks.find((mark) => mark.tone && mark.tone !== "faint") ??
      marks.find((mark) => !mark.tone) ??
      first;
    const named = { title, "aria-label": title, tabindex: -1 };
    if (isAlone && first.href) return h(`a.mark.${tone}`, { ...named, href: first.href });
    const row = (mark) =>
      h("li", time(mark), h(mark.href ? "a.grow" : "span.grow", { href: mark.href }, mark.text));
    const list = () => [
      h("ol.rows.timeline", marks.slice(0, MOST_LISTED).map(row)),
      marks.length > MOST_LISTED && h("p.muted", `And ${marks.length - MOST_LISTED} more.`),
    ];
    const onclick = () => dialog(this.track.ariaLabel, list);
    return h(`button.mark.${tone}.${isAlone ? "" : "several"}`, { ...named, onclick });
  }

  /** The rail is one stop of the Tab key, and the arrows move along it. */
  #step(event) {
    const { previousSibling: ArrowLeft, nextSibling: ArrowRight } = event.target;
    const { firstChild: Home, lastChild: End } = this.track;
    const next = { ArrowLeft, ArrowRight, Home, End }[event.key];
    if (!next) return;
    event.preventDefault();
    for (const node of this.track.children) node.tabIndex = node === next ? 0 : -1;
    next.focus();
  }
}
