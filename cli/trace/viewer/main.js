// The controls: which steps are shown, and which of them is the current one.

/** @import { Step } from "./model.js" */
import { Diagram } from "./diagram.js";
import { html, input, part } from "./elements.js";
import { countUpTo, Trace } from "./model.js";
import { showState } from "./panel.js";
import { Timeline } from "./timeline.js";
import { objectName, sentenceOf, timeText } from "./words.js";

const [PAGE_STEPS, MOST_SUGGESTIONS] = [20, 300];
const TOPIC_BOXES = ["work", "counting", "deaths", "upkeep"];

const events = `${part("events").textContent}`.trim().split("\n").map((line) => JSON.parse(line));
const run = events.pop();
const trace = new Trace(events, run.is_cut);
const diagram = new Diagram(trace, goToRow);
const timeline = new Timeline(trace, goToStep);

/** @type {Step[]} */
let rows = [];
let row = 0;
let followed = "";

/** @param {number} wanted */
function goToRow(wanted) {
  row = Math.max(0, Math.min(wanted, rows.length - 1));
  const step = /** @type {Step | undefined} */ (rows[row]);
  input("slider").value = `${row}`;
  part("position").textContent = step
    ? `step ${row + 1} of ${rows.length} · ${timeText(step.facts.time)}`
    : "";
  part("sentence").textContent = step
    ? sentenceOf(trace, step)
    : "No step matches this object and the ticked boxes.";
  showState(trace, step, followed);
  if (part("timeline").hidden) diagram.show(row);
  else timeline.show(step?.facts.time ?? 0);
}

/**
 * Goes to a step. If the filters hide that step, it goes to the last visible step before it.
 * @param {Step | undefined} step
 */
function goToStep(step) {
  goToRow(countUpTo(rows, step?.index ?? 0) - 1);
}

/** Returns the id of the object whose id or label is `text`. @param {string} text */
function findObject(text) {
  if (!text || trace.histories.has(text)) return text;
  return [...trace.histories.keys()].find((id) => trace.factsOf(id)?.label === text) ?? text;
}

function filter() {
  const current = rows[row];
  const topics = new Set(TOPIC_BOXES.filter((id) => input(id).checked));
  followed = findObject(input("object").value.trim());
  const concerns = (/** @type {Step | undefined} */ step) => step?.objects.includes(followed);
  rows = trace.steps.filter((step) =>
    topics.has(step.topic) && (!followed || concerns(step) || concerns(step.other))
  );
  input("slider").max = `${Math.max(0, rows.length - 1)}`;
  diagram.setRows(rows);
  goToStep(current);
}

/** @param {string} chosen */
function showView(chosen) {
  for (const view of ["diagram", "timeline"]) {
    part(view).hidden = view !== chosen;
    part(`show-${view}`).setAttribute("aria-pressed", `${view === chosen}`);
  }
  goToRow(row);
}

/** @type {Record<string, number>} */
const KEYS = {
  ...{ ArrowLeft: -1, ArrowUp: -1, PageUp: -PAGE_STEPS, Home: -Infinity },
  ...{ ArrowRight: 1, ArrowDown: 1, PageDown: PAGE_STEPS, End: Infinity },
};

document.onkeydown = (event) => {
  const isForBrowser = event.target === part("object") || event.altKey || event.ctrlKey ||
    event.metaKey;
  if (isForBrowser || !(event.key in KEYS)) return;
  event.preventDefault();
  goToRow(row + KEYS[event.key]);
};
part("back").onclick = () => goToRow(row - 1);
part("forward").onclick = () => goToRow(row + 1);
part("slider").oninput = () => goToRow(input("slider").valueAsNumber);
part("show-diagram").onclick = () => showView("diagram");
part("show-timeline").onclick = () => showView("timeline");
part("object").onchange = () => part("object").blur();
part("state").onclick = ({ target }) => {
  const id = /** @type {HTMLElement} */ (target).dataset.object;
  if (!id) return;
  input("object").value = id === followed ? "" : id;
  filter();
};
for (const id of ["object", ...TOPIC_BOXES]) part(id).oninput = filter;
addEventListener("resize", () => goToRow(row));

part("objects").append(
  ...[...trace.histories.keys()].slice(0, MOST_SUGGESTIONS).map((id) =>
    html("option", { value: id }, objectName(trace, id))
  ),
);
part("summary").textContent = `${run.is_cut ? "only the first " : ""}${
  events.length.toLocaleString("en")
} events`;
filter();
showView(trace.spans.some((span) => span.name === "tile") ? "timeline" : "diagram");
