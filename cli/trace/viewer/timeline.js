// The timeline, which draws calls and spans as bars against time. Each process has a track for each
// name of span, and a track has several lines where its bars overlap.

/** @import { Span, Step, Trace } from "./model.js" */
import { part } from "./elements.js";
import { processName, timeText } from "./words.js";

const [LINE, AXIS, NAMES, MOST_LINES, TALLEST] = [17, 24, 170, 8, 8000];
const USUAL_NAMES = ["call", "tile", "read", "copy", "function"];
const COLOURS = ["#78838f", "#3274cf", "#1f8a5b", "#c76a12", "#8b5cc7", "#c24168", "#12879b"];
const HINT = "Scroll with Ctrl to zoom, drag to move, and click a bar to go to its step.";

/** @typedef {{title: string, name: string, colour: string, spans: Span[]}} Line */

/** @param {Span[]} spans @returns {Line[]} */
function layOut(spans) {
  const names = [...new Set([...USUAL_NAMES, ...spans.map((span) => span.name)])];
  const ranks = new Map(names.map((name, rank) => [name, rank]));
  const rank = (/** @type {Span} */ span) => ranks.get(span.name) ?? 0;
  /** @type {Line[][]} */
  const tracks = [];
  /** @type {Span | undefined} */
  let before;
  for (
    const span of spans.toSorted((a, b) =>
      a.process - b.process || rank(a) - rank(b) || a.begin - b.begin
    )
  ) {
    const isNewProcess = span.process !== before?.process;
    if (isNewProcess || span.name !== before?.name) tracks.push([]);
    const lines = tracks[tracks.length - 1];
    const free = lines.find((line) =>
      line.spans[line.spans.length - 1].step.facts.time <= span.begin
    );
    if (free || lines.length === MOST_LINES) (free ?? lines[0]).spans.push(span);
    else {
      const title = isNewProcess ? processName(span.process) : "";
      const colour = COLOURS[rank(span) % COLOURS.length];
      lines.push({ title, name: lines.length ? "" : span.name, colour, spans: [span] });
    }
    before = span;
  }
  return tracks.flat().slice(0, TALLEST / LINE);
}

export class Timeline {
  #canvas = /** @type {HTMLCanvasElement} */ (part("spans"));
  #now = 0;
  #pressedX = 0;
  #lines;
  #whole;
  #begin = 0;
  #length = 1;

  /** @param {Trace} trace @param {(step: Step) => void} go */
  constructor({ spans }, go) {
    const begin = spans.reduce((least, span) => Math.min(least, span.begin), Infinity);
    const end = spans.reduce((most, span) => Math.max(most, span.step.facts.time), 0);
    this.#lines = layOut(spans);
    this.#whole = spans.length ? { begin, length: end - begin + 1 } : { begin: 0, length: 1 };
    [this.#begin, this.#length] = [this.#whole.begin, this.#whole.length];
    part("hovered").textContent = spans.length ? HINT : "This run has no calls and no spans.";
    part("zoom-in").onclick = () => this.#zoom(0.5, this.#now);
    part("zoom-out").onclick = () => this.#zoom(2, this.#now);
    this.#canvas.onpointermove = (event) => this.#point(event);
    this.#canvas.onpointerdown = (event) => this.#pressedX = event.offsetX;
    this.#canvas.onclick = (event) => {
      const span = this.#spanAt(event);
      if (span && Math.abs(event.offsetX - this.#pressedX) < 4) go(span.step);
    };
    this.#canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.#zoom(2 ** (event.deltaY / 200), this.#timeAt(event.offsetX));
    }, { passive: false });
  }

  /** @param {number} time */
  show(time) {
    this.#now = time;
    this.#draw();
  }

  /** The scale, in pixels per microsecond. */
  get #scale() {
    return (part("tracks").clientWidth - NAMES - 12) / this.#length;
  }

  /** @param {number} x */
  #timeAt(x) {
    return this.#begin + (x - NAMES) / this.#scale;
  }

  /** @param {number} time */
  #x(time) {
    return NAMES + (time - this.#begin) * this.#scale;
  }

  /** @param {MouseEvent} event */
  #spanAt({ offsetX, offsetY }) {
    return this.#lines[Math.floor((offsetY - AXIS) / LINE)]?.spans.find((span) =>
      span.begin <= this.#timeAt(offsetX + 1) && span.step.facts.time >= this.#timeAt(offsetX - 1)
    );
  }

  /** @param {PointerEvent} event */
  #point(event) {
    const span = this.#spanAt(event);
    if (event.buttons) this.#move(this.#begin - event.movementX / this.#scale, this.#length);
    part("hovered").textContent = span
      ? `${processName(span.process)}: ${span.name} ${span.label}, ${
        timeText(span.step.facts.time - span.begin)
      }`
      : HINT;
  }

  /** @param {number} factor @param {number} wanted the time that stays in place on screen */
  #zoom(factor, wanted) {
    const isInView = wanted >= this.#begin && wanted <= this.#begin + this.#length;
    const fixed = isInView ? wanted : this.#begin + this.#length / 2;
    const length = Math.min(this.#whole.length, Math.max(20, this.#length * factor));
    this.#move(fixed - (fixed - this.#begin) * length / this.#length, length);
  }

  /** @param {number} begin @param {number} length */
  #move(begin, length) {
    const whole = this.#whole;
    this.#begin = Math.max(whole.begin, Math.min(begin, whole.begin + whole.length - length));
    this.#length = length;
    this.#draw();
  }

  #draw() {
    const [width, height] = [part("tracks").clientWidth, AXIS + this.#lines.length * LINE + 4];
    const pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    const ink = getComputedStyle(this.#canvas).color;
    Object.assign(this.#canvas, {
      width: width * devicePixelRatio,
      height: height * devicePixelRatio,
    });
    this.#canvas.style.width = `${width}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    this.#lines.forEach((line, place) =>
      this.#drawLine(pen, line, AXIS + place * LINE, width, ink)
    );
    pen.fillStyle = ink;
    for (let x = NAMES; x < width - 70; x += 120) {
      pen.fillRect(x, 6, 1, AXIS - 6);
      pen.fillText(timeText(Math.max(0, this.#timeAt(x))), x + 4, 16);
    }
    if (this.#x(this.#now) >= NAMES) pen.fillRect(this.#x(this.#now) - 1, AXIS, 2, height);
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {Line} line @param {number} y
   * @param {number} width @param {string} ink
   */
  #drawLine(pen, { title, name, colour, spans }, y, width, ink) {
    const [begin, scale] = [this.#begin, this.#scale];
    pen.fillStyle = ink;
    pen.fillText(title, 14, y + 13);
    pen.fillText(name, 108, y + 13, NAMES - 112);
    if (title) pen.fillRect(0, y, width, 0.3);
    let drawnTo = NAMES - 1;
    for (const span of spans) {
      const left = Math.max(NAMES, NAMES + (span.begin - begin) * scale);
      const right = Math.min(width, NAMES + (span.step.facts.time - begin) * scale);
      if (right < left || right < drawnTo + 1) continue;
      drawnTo = right;
      pen.fillStyle = colour;
      pen.fillRect(left, y + 2, Math.max(1, right - left - 1), LINE - 3);
      pen.fillStyle = "white";
      if (right - left > 14 && pen.measureText(span.label).width < right - left - 6) {
        pen.fillText(span.label, left + 3, y + 13);
      }
    }
  }
}
