// The side panel, which has a card for each object as it is after the current step. If there are
// many objects, those that the step concerns come first.

/** @import { Facts, Pin, State, Step, Trace } from "./model.js" */
import { html, part } from "./elements.js";
import { listText, namesText, objectName, operationText } from "./words.js";

const MOST_CARDS = 25;

/** @param {Facts} lease */
function leaseText({ process, item, attempt }) {
  const retry = attempt > 1 ? `, at attempt ${attempt}` : "";
  return `process ${process} has leased the item ${item}${retry}`;
}

/** @param {Pin} pin */
function pinText(pin) {
  const times = pin.count > 1 ? `, ${pin.count} times` : "";
  return `process ${pin.by} pins it for process ${pin.for}${times}`;
}

/** @param {Facts} waiter */
function waiterText(waiter) {
  return `process ${waiter.process} waits to ${operationText(waiter.for, "it", "an item")}`;
}

/** The rows that only a future or only a channel has.
 * @param {Facts} facts @returns {[string, string][]} */
function contentsOf(facts) {
  if (facts.kind === "future") {
    return [["value", facts.ready ? facts.error ?? facts.value ?? "" : "none yet"]];
  }
  if (facts.kind !== "channel") return [];
  return [
    ["length", `${facts.length}`],
    ["capacity", `${facts.capacity ?? "unbounded"}`],
    ["items", listText(facts.items, facts.length)],
    ["leases", facts.leases.map(leaseText).join("\n")],
    ["closed", facts.closed ? facts.error ?? "yes" : ""],
  ];
}

/** The name and the text of each row of an object's card. A row with no text is not shown.
 * @param {State} state @returns {[string, string][]} */
function linesOf({ facts, pins, end }) {
  const pinned = pins.map(pinText).join("\n");
  if (!facts || end) return [["state", end ?? "not made yet"], ["pins", pinned]];
  const holders = facts.holders.map((/** @type {number} */ id) => `process ${id}`);
  return [
    ["owner", `process ${facts.owner}`],
    ["holders", namesText(holders) || "none"],
    ["pins", pinned || "none"],
    ...contentsOf(facts),
    ["waiting", facts.waiters.map(waiterText).join("\n")],
  ];
}

/** @param {Trace} trace @param {string} id @param {Step} step */
function card(trace, id, step) {
  const lines = linesOf(trace.stateAt(id, step.index) ?? { index: 0, pins: [] });
  return html(
    "article",
    { class: step.objects.includes(id) ? "now" : "" },
    html("button", { "data-object": id, title: "Follow this object" }, objectName(trace, id)),
    html(
      "dl",
      {},
      ...lines.flatMap(([name, text]) => text ? [html("dt", {}, name), html("dd", {}, text)] : []),
    ),
  );
}

/** @param {Trace} trace @param {Step | undefined} step @param {string} followed */
export function showState(trace, step, followed) {
  if (!step) return part("state").replaceChildren();
  const living = [];
  for (const [id, history] of trace.histories) {
    const last = history[history.length - 1];
    if (history[0].index > step.index || (last.end && last.index <= step.index)) continue;
    if (!trace.stateAt(id, step.index)?.end) living.push(id);
  }
  const all = [...new Set([followed, ...step.objects, ...living])].filter(Boolean);
  const cards = all.slice(0, MOST_CARDS).sort((a, b) =>
    Number(b === followed) - Number(a === followed) ||
    (all.length > 4 ? 0 : a.localeCompare(b, "en", { numeric: true }))
  );
  part("state").replaceChildren(
    html("h2", {}, `Objects alive after this step: ${living.length}`),
    ...cards.map((id) => card(trace, id, step)),
    all.length > MOST_CARDS ? html("p", {}, `Objects not shown: ${all.length - MOST_CARDS}`) : "",
  );
}
