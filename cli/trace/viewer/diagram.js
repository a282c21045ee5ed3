// The sequence diagram: a lane for each process, and a row for each step. Only the rows in view
// are in the page, so the length of a trace does not matter.

/** @import { Step, Trace } from "./model.js" */
import { part, svg } from "./elements.js";
import { countUpTo } from "./model.js";
import { captionOf, processName, timeText } from "./words.js";

const [ROW, TOP, MARGIN, NARROWEST_LANE, LETTER] = [22, 34, 72, 150, 6.4];

export class Diagram {
  /** @type {Step[]} */ #rows = [];
  /** @type {Step[]} the rows that send a message */ #arrows = [];
  /** @type {Map<number, number>} */ #lanes = new Map();
  #first = 0;
  #now = 0;
  #laneWidth = 0;
  #trace;

  /** @param {Trace} trace @param {(row: number) => void} go */
  constructor(trace, go) {
    this.#trace = trace;
    part("sequence").addEventListener("click", ({ target }) => {
      const row = /** @type {SVGElement} */ (target).dataset.row;
      if (row) go(Number(row));
    });
    part("diagram").addEventListener("wheel", (event) => {
      if (event.shiftKey || event.ctrlKey) return;
      this.#first += event.deltaMode ? event.deltaY : event.deltaY / ROW;
      this.#draw();
    }, { passive: true });
  }

  /** @param {Step[]} rows */
  setRows(rows) {
    const processes = new Set(
      rows.flatMap(({ facts }) => [facts.process, facts.to ?? facts.from ?? facts.process]),
    );
    this.#rows = rows;
    this.#arrows = rows.filter((step) => step.facts.event === "send");
    this.#lanes = new Map([...processes].sort((a, b) => a - b).map((id, place) => [id, place]));
  }

  /** @param {number} row */
  show(row) {
    const pane = part("diagram");
    const spare = Math.min(5, this.#height >> 1);
    this.#now = row;
    this.#first = Math.min(Math.max(this.#first, row + 1 + spare - this.#height), row - spare);
    this.#draw();
    const x = this.#x(this.#rows[row]?.facts.process);
    const edge = this.#laneWidth;
    pane.scrollLeft = Math.min(
      Math.max(pane.scrollLeft, x + edge - pane.clientWidth),
      x - edge - MARGIN,
    );
  }

  /** The height of the view, in rows. */
  get #height() {
    return Math.max(1, Math.floor((part("diagram").clientHeight - TOP) / ROW));
  }

  /** @param {number} process */
  #x(process) {
    return MARGIN + ((this.#lanes.get(process) ?? 0) + 0.6) * this.#laneWidth;
  }

  /** A hidden step is placed just below the last visible step before it. @param {Step} step */
  #y(step) {
    const row = countUpTo(this.#rows, step.index) - 1;
    const below = this.#rows[row] === step ? 0.5 : 1;
    return TOP + (row - Math.round(this.#first) + below) * ROW;
  }

  #draw() {
    const { clientWidth, clientHeight } = part("diagram");
    this.#first = Math.max(0, Math.min(this.#first, this.#rows.length - this.#height));
    this.#laneWidth = Math.max(NARROWEST_LANE, (clientWidth - MARGIN) / (this.#lanes.size + 0.2));
    const width = Math.floor(MARGIN + (this.#lanes.size + 0.2) * this.#laneWidth);
    const first = Math.round(this.#first);
    const shown = this.#rows.slice(first, first + this.#height + 1);
    const lanes = [...this.#lanes.keys()];
    part("sequence").setAttribute("width", `${width}`);
    part("sequence").setAttribute("height", `${clientHeight}`);
    part("sequence").replaceChildren(
      ...shown.flatMap((step, place) => this.#row(step, first + place, width)),
      ...lanes.map((id) => this.#lane(id, clientHeight)),
      ...this.#arrowsAcross(shown).map((step) => this.#arrow(step, clientHeight)),
      ...shown.map((step) => this.#mark(step)),
      svg("rect", { class: "top", width, height: TOP }),
      ...lanes.map((id) =>
        svg("text", { class: "name", x: this.#x(id), y: TOP - 12 }, processName(id))
      ),
    );
  }

  /**
   * Returns the sends whose arrows are drawn: all that start or end in view, and the latest few of
   * those that only pass through it.
   * @param {Step[]} shown
   */
  #arrowsAcross(shown) {
    if (!shown.length) return [];
    const end = countUpTo(this.#arrows, shown[shown.length - 1].index);
    const near = this.#arrows.slice(Math.max(0, end - 2 * shown.length), end)
      .filter((step) => (step.other ?? step).index >= shown[0].index);
    const arriving = shown.flatMap((step) =>
      step.facts.event === "receive" && step.other ? [step.other] : []
    );
    return [...new Set([...near, ...arriving])];
  }

  /** @param {Step} step @param {number} row @param {number} width */
  #row(step, row, width) {
    const y = this.#y(step);
    const name = row === this.#now ? "row now" : "row";
    return [
      svg("rect", { class: name, "data-row": row, y: y - ROW / 2, width, height: ROW }),
      svg("text", { class: "upkeep", x: 6, y: y + 4 }, timeText(step.facts.time)),
    ];
  }

  /** @param {number} id @param {number} height */
  #lane(id, height) {
    const end = this.#trace.ends.get(id);
    const y2 = Math.max(TOP, Math.min(height, end ? this.#y(end) : height));
    return svg("line", { class: "lane", x1: this.#x(id), x2: this.#x(id), y1: TOP, y2 });
  }

  /** @param {Step} step */
  #classOf(step) {
    return `${step.topic} ${step.index > this.#rows[this.#now].index ? "later" : ""}`;
  }

  /** @param {Step} step @param {number} height */
  #arrow(step, height) {
    const within = (/** @type {number} */ y) => Math.max(-4 * height, Math.min(5 * height, y));
    const [x1, y1, there] = [
      this.#x(step.facts.process),
      within(this.#y(step)),
      this.#x(step.facts.to),
    ];
    const [x2, y2] = step.other
      ? [there, within(this.#y(step.other))]
      : [(x1 + there) / 2, y1 + ROW / 2];
    const transform = `translate(${x2} ${y2}) rotate(${
      Math.atan2(y2 - y1, x2 - x1) * 180 / Math.PI
    })`;
    return svg(
      "g",
      { class: `arrow ${this.#classOf(step)}` },
      svg("line", { class: step.other ? "" : "lost", x1, y1, x2, y2 }),
      svg("polygon", { points: "-2,0 -11,4 -11,-4", transform }),
    );
  }

  /** Draws a step's dot, with its caption on the side away from the arrow. @param {Step} step */
  #mark(step) {
    const { process, to, from } = step.facts;
    const [x, y] = [this.#x(process), this.#y(step)];
    const isLeft = (to ?? from) > process;
    const width = MARGIN + (this.#lanes.size + 0.2) * this.#laneWidth;
    const room = Math.min(60, ((isLeft ? x - MARGIN : width - x) - 10) / LETTER);
    const caption = [...captionOf(this.#trace, step).trim()];
    const text = (caption.length > room ? [...caption.slice(0, room - 1), "…"] : caption).join("");
    const place = { x: isLeft ? x - 8 : x + 8, y: y + 4, "text-anchor": isLeft ? "end" : "start" };
    return svg(
      "g",
      { class: `mark ${this.#classOf(step)}` },
      svg("circle", { cx: x, cy: y, r: 3 }),
      svg("text", place, text),
    );
  }
}
