// The model behind the page. It turns a trace's events into steps, pairs the two ends of each
// message, and keeps each object's history, so that its state after any step can be looked up.

/**
 * A line of the trace. docs/inspecting.md says which keys each event has.
 * @typedef {{event: string, time: number, process: number, [key: string]: any}} Facts
 * @typedef {"work" | "counting" | "deaths" | "upkeep"} Topic
 *
 * @typedef {object} Step
 * @property {number} index
 * @property {Facts} facts
 * @property {Topic} topic
 * @property {string[]} objects the ids of the objects that the step concerns
 * @property {Step} [other] the step at the other end of the same message
 * @property {Step} [request] for a reply, the step of the request that it answers
 * @property {boolean} [isFirstPurge] whether this is the PURGE that tells a new process the epoch
 * @property {boolean} [isAnswered] for a request's arrival, whether the owner answered at once
 *
 * @typedef {{by: number, for: number, count: number}} Pin
 * @typedef {{index: number, facts?: Facts, pins: Pin[], end?: string}} State
 * @typedef {{name: string, label: string, process: number, begin: number, step: Step}} Span
 */

/** @type {Record<string, Topic>} */
const TOPICS = {
  ...{ CREATE: "work", OPERATE: "work", CALL: "work", CANCEL: "work" },
  ...{ ADD: "counting", UNPIN: "counting", DEL: "counting" },
  ...{ create: "counting", free: "counting", pin: "counting", unpin: "counting" },
  ...{ DEAD: "deaths", SYNC: "deaths", SYNCED: "deaths", SETTLED: "deaths", PURGE: "deaths" },
  ...{ ACCUSATION: "deaths", death: "deaths", silence: "deaths" },
  ...{ start: "work", end: "work", span: "work" },
};

/** @param {Facts} facts @returns {Topic} */
function topicOf(facts) {
  const functionName = facts.function ?? (facts.type === "CALL" && facts.text);
  const isInternalCall = /^rchan\.errand\./.test(functionName);
  if (isInternalCall || ["label", "holders"].includes(facts.operation)) return "upkeep";
  return TOPICS[facts.type ?? facts.event] ?? "upkeep";
}

/**
 * Counts the entries, which are sorted by index, that are at or before the step `index`.
 * @param {{index: number}[]} entries @param {number} index
 */
export function countUpTo(entries, index) {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = entries[middle].index <= index ? [middle + 1, high] : [low, middle];
  }
  return low;
}

export class Trace {
  /** @type {Step[]} */ steps = [];
  /** @type {Span[]} */ spans = [];
  /** @type {Map<string, State[]>} */ histories = new Map();
  /** @type {Map<number, Step>} the last step of each process that has ended */
  ends = new Map();

  /** @type {Map<string, Step>} each send, by its sender, receiver and number */
  #sent = new Map();
  /** @type {Map<string, Step>} each request, by its sender and request number */
  #requests = new Map();
  /** @type {Map<string, Step[]>} the starts of the calls that are running, by process and thread */
  #calls = new Map();
  /** @type {Map<number, Step>} for each process, the step that caused its latest changes */
  #causes = new Map();
  /** @type {Map<number, Step>} the last request that each process has received */
  #served = new Map();
  /** @type {Set<number>} the epochs that began because a process left, and not because one died */
  #departures;
  /** @type {Set<number>} the processes that have been sent a DEAD */
  #toldOfDeath = new Set();

  /** @param {Facts[]} events @param {boolean} isCut whether later events were left out */
  constructor(events, isCut) {
    const lasts = new Map(events.map((facts) => [facts.process, facts]));
    const deaths = events.filter((facts) => facts.type === "DEAD");
    const hasLeft = (/** @type {Facts} */ it) => it.left || lasts.get(it.about)?.event === "halt";
    const killed = new Set(deaths.filter((it) => !hasLeft(it)).map((it) => it.about));
    this.#departures = new Set(deaths.filter(hasLeft).map((it) => it.epoch));
    for (const facts of events) {
      const { process, time } = facts;
      if (facts.event === "change") this.#change(facts);
      else this.#add(facts);
      if (lasts.get(process) === facts && killed.has(process)) {
        this.#add({ event: "death", process, time });
      }
    }
    for (const process of [...lasts.keys()].filter((it) => !isCut && !this.ends.has(it))) {
      this.#add({ event: "silence", process, time: events[events.length - 1].time });
    }
  }

  /** @param {string} id @param {number} index */
  stateAt(id, index) {
    const history = this.histories.get(id) ?? [];
    return /** @type {State | undefined} */ (history[countUpTo(history, index) - 1]);
  }

  /** Returns the last description of an object in the trace. @param {string} id */
  factsOf(id) {
    return this.histories.get(id)?.at(-1)?.facts;
  }

  /**
   * Adds a state to an object's history.
   * @param {string} id @param {number} index @param {Partial<State>} changes
   */
  #note(id, index, changes) {
    const history = this.histories.get(id) ?? [];
    const last = history.at(-1);
    history.push({ pins: [], ...last, ...changes, index: Math.max(index, last?.index ?? 0) });
    this.histories.set(id, history);
  }

  /**
   * A change to an object is not a step of its own. It is credited to the step that caused it.
   * @param {Facts} facts
   */
  #change(facts) {
    const cause = this.#causes.get(facts.process);
    const before = JSON.stringify({ ...this.factsOf(facts.object), time: 0, event: "" });
    if (before === JSON.stringify({ ...facts, time: 0, event: "" })) return;
    this.#note(facts.object, cause?.index ?? 0, { facts });
    if (cause && !cause.objects.includes(facts.object)) cause.objects.push(facts.object);
  }

  /** @param {Facts} facts */
  #add(facts) {
    const objects = [...new Set([facts.object, ...facts.references ?? []])].filter(Boolean);
    /** @type {Step} */
    const step = { index: this.steps.length, facts, topic: topicOf(facts), objects };
    const { event, object, process } = facts;
    this.steps.push(step);
    if (["receive", "end", "create"].includes(event)) this.#causes.set(process, step);
    if (event === "end") this.#served.delete(process);
    if (event === "send" || event === "receive") this.#link(step);
    else if (event === "create") this.#note(object, step.index, { facts });
    else if (event === "free") this.#note(object, step.index, { facts, end: "freed" });
    else if (event === "pin" || event === "unpin") this.#pin(step);
    else if (event === "halt" || event === "death") this.#end(step);
    else if (event === "silence") this.#endCalls(step);
    else this.#time(step);
  }

  /** Pairs an arrival with its send, and a reply with its request. @param {Step} step */
  #link(step) {
    const { facts } = step;
    const [from, to] = [facts.from ?? facts.process, facts.to ?? facts.process];
    const key = `${from} ${to} ${facts.number}`;
    if (facts.event === "send") this.#sent.set(key, step);
    else if ((step.other = this.#sent.get(key))) step.other.other = step;
    if (facts.type === "DEAD") this.#toldOfDeath.add(to);
    step.isFirstPurge = facts.type === "PURGE" && !this.#toldOfDeath.has(to);
    const isForDead = facts.type === "DEAD" && facts.about === to;
    if (step.isFirstPurge || isForDead || this.#departures.has(facts.epoch)) step.topic = "upkeep";
    if (facts.type !== "REPLY") {
      const isAsking = facts.request && facts.type !== "CANCEL";
      if (facts.event === "receive" && step.topic !== "counting") this.#served.set(to, step);
      if (isAsking) this.#requests.set(`${from} ${facts.request}`, step);
    } else if ((step.request = this.#requests.get(`${to} ${facts.request}`))) {
      step.request.isAnswered ||= this.#served.get(from) === step.request;
      step.topic = step.request.topic;
      if (step.request.facts.object) step.objects.unshift(step.request.facts.object);
    }
  }

  /** @param {Step} step */
  #pin({ index, facts: { object, process, about, count } }) {
    const pins = (this.stateAt(object, index)?.pins ?? [])
      .filter((pin) => pin.by !== process || pin.for !== about);
    if (count) pins.push({ by: process, for: about, count });
    this.#note(object, index, { pins });
  }

  /** Ends a process, and with it its objects, its pins and its calls. @param {Step} step */
  #end(step) {
    const { process } = step.facts;
    this.ends.set(process, step);
    for (const [id, history] of this.histories) {
      const { facts, pins, end } = history[history.length - 1];
      if (!end && facts?.owner === process) {
        this.#note(id, step.index, { end: "gone with its owner" });
        step.objects.push(id);
      }
      if (pins.some((pin) => pin.by === process)) {
        this.#note(id, step.index, { pins: pins.filter((pin) => pin.by !== process) });
      }
      if (!end && facts?.owner !== process && facts?.holders.includes(process)) {
        step.objects.push(id);
      }
    }
    this.#endCalls(step);
  }

  /** @param {Step} step */
  #endCalls(step) {
    const { process } = step.facts;
    for (const [thread, calls] of this.#calls) {
      if (thread.startsWith(`${process} `)) calls.splice(0).forEach((it) => this.#call(it, step));
    }
  }

  /** Adds the timeline's bar for a call. @param {Step} start @param {Step} step its end */
  #call({ facts, topic }, step) {
    const { process, time } = facts;
    if (topic === "upkeep") return;
    this.spans.push({ name: "call", label: facts.function, process, begin: time, step });
  }

  /** Tracks the events that make bars on the timeline. @param {Step} step */
  #time(step) {
    const { event, process, thread, name, label, time, duration } = step.facts;
    const calls = this.#calls.get(`${process} ${thread}`) ?? [];
    this.#calls.set(`${process} ${thread}`, calls);
    if (event === "start") calls.push(step);
    if (event === "end") calls.splice(-1).forEach((start) => this.#call(start, step));
    if (event === "span") {
      this.spans.push({ name, label: label ?? "", process, begin: time - duration, step });
    }
  }
}
