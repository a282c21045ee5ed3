// The text for each step: a short caption for the diagram, and whole sentences that say what
// happened and why. A sentence starts with the process that acts, and names every process and
// object that it mentions. The terms are those of docs/tutorial.md.

/** @import { Facts, Step, Trace } from "./model.js" */

const FIRST_GUEST = 1000001;
const UNNAMED = "a function"; // The simulator's random calls have no function names.

/** @param {number} id */
export function processName(id) {
  return id === 1 ? "master 1" : `${id < FIRST_GUEST ? "worker" : "guest"} ${id}`;
}

/** @param {Trace} trace @param {string} id */
export function objectName(trace, id) {
  const facts = trace.factsOf(id);
  const label = facts?.label ?? facts?.type_name;
  return `${facts?.kind ?? "object"} ${id}${label ? ` “${label}”` : ""}`;
}

/** @param {number} microseconds */
export function timeText(microseconds) {
  if (microseconds < 1e3) return `${Math.round(microseconds)} µs`;
  return microseconds < 1e6
    ? `${(microseconds / 1e3).toFixed(2)} ms`
    : `${(microseconds / 1e6).toFixed(3)} s`;
}

/**
 * Joins the entries that the trace has of a list, and says how many more the list had.
 * @param {string[]} shown @param {number} count the length of the whole list
 */
export function listText(shown, count) {
  return shown.join(", ") + (count > shown.length ? ` and ${count - shown.length} more` : "");
}

/** Joins names as a sentence does: "a", "a and b", or "a, b and c". @param {string[]} names */
export function namesText(names) {
  return names.length < 2 ? names.join("") : `${names.slice(0, -1).join(", ")} and ${names.at(-1)}`;
}

/**
 * The values in a message, with each placeholder such as "<channel>" replaced by its object's name.
 * A user's string can look like a placeholder, so nothing is replaced unless there are exactly as
 * many placeholders as references.
 * @param {Trace} trace @param {Facts} facts
 */
function valuesText(trace, { values = [], count = 0, references = [] }) {
  const [text, handle] = [listText(values, count), /"<(channel|future|object|pool)>"/g];
  const names = references.map((/** @type {string} */ id) => trace.factsOf(id)?.label ?? id);
  if (text.match(handle)?.length !== names.length) return text;
  return text.replace(handle, () => `‹${names.shift()}›`);
}

/** @param {string} status */
function statusText(status) {
  return status.replace("RCHAN_", "").toLowerCase().replace("_", " ");
}

/** The label beside a step's dot in the diagram. @param {Trace} trace @param {Step} step */
export function captionOf(trace, { facts }) {
  const { event, type, object, about, epoch } = facts;
  const name = object ? trace.factsOf(object)?.label ?? object : "";
  if (facts.operation === "reply") return `result ${valuesText(trace, facts)}`;
  if (type === "OPERATE") return `${facts.operation} ${name} ${valuesText(trace, facts)}`;
  if (type === "CALL") return `call ${facts.text ?? ""} ${valuesText(trace, facts)}`;
  if (type === "REPLY" && facts.status !== "RCHAN_OK") return statusText(facts.status);
  if (type === "REPLY") return `reply ${valuesText(trace, facts)}`;
  if (type && object) return `${type} ${name}`;
  if (type && about) return `${type} process ${about}`;
  if (type) return epoch === undefined ? type : `${type} epoch ${epoch}`;
  if (event === "pin" || event === "unpin") return `${event} ${name} for process ${about}`;
  if (event === "silence") return "trace ends";
  if (event === "span") return `${facts.name} ${facts.label ?? ""}`;
  return `${event === "death" ? "✕ dies" : event} ${facts.function ?? name}`;
}

/**
 * What a step's sentences are made of.
 * @typedef {object} Parts
 * @property {Facts} facts
 * @property {string} self the process that acts
 * @property {string} peer the process at the other end of the message
 * @property {string} peerOrItself the same, or "itself" if the message stays in one process
 * @property {string} about the third process that the message or event concerns
 * @property {string} object
 * @property {string} values
 * @property {string} holders a clause that lists the object's holders after the step
 * @property {boolean} isFreed whether the object had gone before the step
 * @property {boolean} waits whether the request that arrives is left waiting
 * @property {Parts} [request] the parts of the request that a reply answers
 */

/** What each operation asks for, as the words that follow "a request to".
 * @type {Record<string, (object: string, values: string) => string>} */
const OPERATIONS = {
  put: (object, values) => `put ${values} in ${object}`,
  put_list: (object, values) => `put each item of ${values} in ${object}`,
  window: (object) => `know how many pipelined items may be on their way to ${object}`,
  end_pipeline: (object) => `end a thread's pipelined puts in ${object}`,
  take: (object) => `take from ${object}`,
  put_back: (object, values) => `put ${values} back at the head of ${object}`,
  fetch: (object) => `fetch the value of ${object}`,
  wait: (object) => `hear when ${object} has a value`,
  isready: (object) => `know whether ${object} has a value`,
  lease: (object) => `lease an item from ${object}`,
  done: (object) => `finish a lease on ${object}`,
  keep: (object) => `finish a part of a lease on ${object}`,
  give_up: (object) => `set a leased item of ${object} aside`,
  return: (object) => `give a leased item back to ${object}`,
  reply: (object, values) => `put ${values} in ${object} and finish a lease in the same step`,
  join: (object) => `hear when all the jobs in ${object} are finished`,
  await_end: (object) => `hear when ${object} has ended`,
  close: (object) => `close ${object}`,
  bind: (object) => `close ${object} when a call or another channel ends`,
  cancel: (object) => `cancel the call whose result is ${object}`,
  label: (object) => `set the label of ${object}`,
  capacity: (object) => `set the capacity of ${object}`,
  lease_limit: (object) => `set how many leases an item of ${object} may get`,
  length: (object) => `count the items of ${object}`,
  is_closed: (object) => `say whether ${object} is closed`,
  set_aside: (object) => `list the items of ${object} that were set aside`,
  pool_take: (object) => `borrow a worker from ${object}`,
  pool_return: (object) => `give a worker back to ${object}`,
  pool_add: (object) => `add a worker to ${object}`,
  pool_list: (object) => `list the workers in ${object}`,
  pool_run: (object) => `run a batch of a map when its turn comes in ${object}`,
  holders: (object) => `list the holders of ${object}`,
};

/** @param {string} operation @param {string} object @param {string} values */
export function operationText(operation, object, values) {
  return OPERATIONS[operation]?.(object, values) ?? `do the operation “${operation}” on ${object}`;
}

/** @param {Parts} parts of an OPERATE message */
function requestText({ facts, object, values }) {
  return `request to ${operationText(facts.operation, object, values)}`;
}

/** @param {Parts} parts of a message that arrives */
function whoseText({ peer, self }) {
  return peer === self ? "its own" : `${peer}'s`;
}

/** @param {Parts} parts of a CALL message */
function callText({ facts, self, peer, object, values }) {
  /** @type {Record<string, string>} */
  const endings = {
    detached: ", and wants no answer",
    reply: ", and waits for the result",
    future: `. The result will be stored on ${peer}, in ${object}`,
    method: `, as a method of ${object}`,
  };
  const argumentsText = values && values !== "null" ? ` on ${values}` : "";
  return `${self} asks ${peer} to run ${facts.text ?? UNNAMED}${argumentsText}${
    endings[facts.style]
  }`;
}

/** Names the request that a reply answers. @param {Parts} parts of a REPLY message */
function answeredText({ request }) {
  if (!request) return "request";
  const { type, text } = request.facts;
  if (type === "OPERATE") return requestText(request);
  if (type === "CALL") return `call of ${text ?? UNNAMED}`;
  if (type === "CREATE") return `request to make ${request.object}`;
  return type;
}

/** @param {Parts} parts of a REPLY message */
function answerText({ facts, values }) {
  if (facts.status === "RCHAN_OK") {
    return values ? `The answer is ${values}` : "The request has succeeded";
  }
  const reason = facts.text ? ` (${facts.text})` : "";
  return `The answer is the status “${statusText(facts.status)}”${reason}`;
}

/** @param {Parts} parts of an OPERATE message that arrives */
function outcomeText({ isFreed, waits }) {
  if (isFreed) return "The object has been freed, so the request fails";
  return waits
    ? "The request cannot be met yet, so the owner keeps it waiting"
    : "The owner acts on it at once";
}

/** For each type of message, the sentences for its sending and for its arrival.
 * @type {Record<string, ((parts: Parts) => string)[]>} */
const MESSAGES = {
  CALL: [
    callText,
    (p) =>
      `${p.self} receives the call of ${
        p.facts.text ?? UNNAMED
      } from ${p.peerOrItself}, and queues the call until a thread is free`,
  ],
  CREATE: [
    (p) => `${p.self} asks ${p.peer} to make ${p.object}, and to be its owner`,
    (p) => `${p.self} receives ${whoseText(p)} request to make ${p.object}, and will be its owner`,
  ],
  OPERATE: [
    (p) => `${p.self} has only a proxy, so it sends the owner, ${p.peer}, a ${requestText(p)}`,
    (p) => `${p.self}, the owner, receives ${whoseText(p)} ${requestText(p)}. ${outcomeText(p)}`,
  ],
  REPLY: [
    (p) => `${p.self} answers ${p.peer}'s ${answeredText(p)}. ${answerText(p)}`,
    (p) => `${p.self} receives the answer to its ${answeredText(p)}. ${answerText(p)}`,
  ],
  CANCEL: [
    (p) =>
      `${p.self} no longer wants to wait on ${p.object}, so it asks ${p.peer} to withdraw its request`,
    (p) =>
      `${p.self} withdraws ${
        whoseText(p)
      } request on ${p.object} if that request is still waiting, so that no item goes to a caller that has given up`,
  ],
  ADD: [
    (p) =>
      `${p.self} has received a reference to ${p.object} from ${p.about}, so it asks the owner, ${p.peer}, to list it as a holder`,
    (p) =>
      p.isFreed
        ? `${p.self} is asked to list ${p.peer} as a holder of ${p.object}, but it is too late: the object has been freed`
        : `${p.self} lists ${p.peerOrItself} as a holder of ${p.object}, which keeps the object alive. Now ${p.holders}`,
  ],
  UNPIN: [
    (p) =>
      `${p.self} has received the ADD from ${p.about}, so it tells ${p.peer} to drop its pin on ${p.object}`,
    (p) =>
      `${p.self} learns that the owner of ${p.object} has received the ADD from ${p.about}, so a pin for ${p.about} is no longer needed`,
  ],
  DEL: [
    (p) =>
      `${p.self} has no handle to ${p.object} and no pin on it any more, so it asks the owner, ${p.peer}, to remove it from the holders`,
    (p) =>
      p.isFreed
        ? `${p.self} learns that ${p.peer} has released ${p.object}, which has been freed already`
        : `${p.self} removes ${p.peerOrItself} from the holders of ${p.object}. Now ${p.holders}`,
  ],
  DEAD: [
    (p) =>
      `${p.self} tells ${p.peer} that ${p.about} is gone. This begins the barrier of epoch ${p.facts.epoch}`,
    (p) =>
      `${p.self} learns that ${p.about} is gone. It reads no more messages from ${p.about}, fails its own requests to that process, and takes back any items that the process had leased`,
  ],
  SYNC: [
    (p) =>
      `${p.self} asks ${p.peer} to confirm that every ADD from ${p.self} has arrived, since an ADD may be for a reference that a dead process passed on`,
    (p) =>
      `${p.self} receives a SYNC from ${p.peerOrItself}. A link keeps its order, so every earlier ADD from ${p.peer} has arrived`,
  ],
  SYNCED: [
    (p) => `${p.self} confirms that every ADD that ${p.peer} sent before its SYNC has arrived`,
    (p) =>
      `${p.self} learns that ${p.peer} has received every ADD that ${p.self} sent before its SYNC`,
  ],
  SETTLED: [
    (p) =>
      `${p.self} has no ADD left to confirm, so it tells ${p.peer} that it has settled epoch ${p.facts.epoch}`,
    (p) =>
      `${p.self} notes that ${p.peer} has settled epoch ${p.facts.epoch}. It sends PURGE once every living process has settled the newest epoch`,
  ],
  PURGE: [
    (p) =>
      `${p.self} tells ${p.peer} to forget the dead processes, since every living process has settled epoch ${p.facts.epoch}`,
    (p) =>
      `${p.self} removes the dead processes from its lists of holders, and drops its pins for them. This ends the barrier of epoch ${p.facts.epoch}`,
  ],
  // This is not a type of message, but the PURGE that the master sends to a process as it joins.
  FIRST_PURGE: [
    (p) =>
      `${p.self} tells ${p.peer}, which is joining, that the last barrier to end was that of epoch ${p.facts.epoch}`,
    (p) =>
      `${p.self} is joining, and learns from ${p.peer} that the last barrier to end was that of epoch ${p.facts.epoch}`,
  ],
  JOINED: [
    (p) => `${p.self} tells ${p.peer} that ${p.about} has joined, and how to reach it`,
    (p) => `${p.self} learns that ${p.about} has joined, and how to reach it`,
  ],
  ACCUSATION: [
    (p) =>
      `${p.self} reports to ${p.peer} that ${p.about} seems to have failed. The reason given is “${p.facts.text}”`,
    (p) =>
      `${p.self} receives ${
        whoseText(p)
      } report that ${p.about} seems to have failed. The reason given is “${p.facts.text}”. The master now decides whether to kill a process`,
  ],
};

/** What each of the remaining messages is for, as the words that follow "This message".
 * @type {Record<string, string>} */
const PURPOSES = {
  HELLO: "tells the master how to reach a new process",
  LEAVE: "tells a process to end",
  SURVEY: "asks a process whether it has reference counting left to do",
  CREDIT: "lets a caller send more calls, since some of its earlier calls have started",
  PROBE: "looks for a cycle of processes that each wait for room to call the next",
  COMPLAINT: "asks the master to print a failure that no caller would hear of",
  LISTEN: "tells a process to open a link to other hosts",
};

/** @param {Parts} parts */
function otherMessageText({ facts: { event, type }, self, peerOrItself }) {
  const action = event === "send" ? `sends a ${type} to` : `receives a ${type} from`;
  const purpose = type in PURPOSES ? `. This message ${PURPOSES[type]}` : "";
  return `${self} ${action} ${peerOrItself}${purpose}`;
}

/** The sentences for the steps that are not messages.
 * @type {Record<string, (parts: Parts) => string>} */
const EVENTS = {
  create: (p) => `${p.self} makes ${p.object}. At first ${p.holders}`,
  free: (p) => `${p.self} frees ${p.object}, since no process holds it`,
  pin: (p) =>
    `${p.self} pins ${p.object} for ${p.about}, to which it is sending a reference. The pin keeps ${p.self} among the holders until the owner has listed ${p.about}`,
  unpin: (p) => `${p.self} drops a pin that it kept on ${p.object} for ${p.about}`,
  start: (p) => `${p.self} starts to run ${p.facts.function}, which ${p.about} called`,
  end: ({ self, facts }) =>
    `${self} has run ${facts.function}, which ${
      facts.status === "RCHAN_OK" ? "returns" : "fails:"
    } ${facts.text}`,
  span: ({ self, facts }) =>
    `${self} has spent ${timeText(facts.duration)} on “${facts.name}${
      facts.label ? ` ${facts.label}` : ""
    }”`,
  halt: (p) => `${p.self} ends (${p.facts.text}). Any objects that it still owns end with it`,
  death: (p) =>
    `${p.self} dies at some time after its last recorded step. It sends no DEL, so owners keep it in their lists of holders until the barrier ends`,
  silence: (p) =>
    `${p.self} has no more steps in its trace, and did not shut down. It was killed, or it was still running when the trace was read`,
};

/**
 * Whether the owner leaves a request waiting when it arrives.
 * @param {Step} step the request's arrival @param {Facts} [object] the object after that step
 */
function isLeftWaiting({ facts, isAnswered }, object) {
  return Boolean(facts.request) && !isAnswered && (!object?.waiters || object.waiters.length > 0);
}

/** @param {number[]} holders */
function holdersText(holders) {
  if (!holders.length) return "no process holds the object";
  const verb = holders.length === 1 ? "holds" : "hold";
  return `${namesText(holders.map(processName))} ${verb} the object`;
}

/** @param {Trace} trace @param {Step} step @returns {Parts} */
function partsOf(trace, step) {
  const { facts } = step;
  const state = trace.stateAt(facts.object, step.index);
  const before = trace.stateAt(facts.object, step.index - 1);
  const peer = processName(facts.to ?? facts.from);
  return {
    facts,
    self: processName(facts.process),
    peer,
    peerOrItself: facts.from === facts.process ? "itself" : peer,
    about: processName(facts.about),
    object: facts.object ? objectName(trace, facts.object) : "a call",
    values: valuesText(trace, facts),
    holders: holdersText(state?.facts?.holders ?? []),
    isFreed: Boolean(before?.end),
    waits: isLeftWaiting(step, state?.facts),
    request: step.request && partsOf(trace, step.request),
  };
}

/** @param {Trace} trace @param {Step} step */
export function sentenceOf(trace, step) {
  const parts = partsOf(trace, step);
  const { event, type } = step.facts;
  const sentences = MESSAGES[step.isFirstPurge ? "FIRST_PURGE" : type];
  const write = type ? sentences?.[Number(event === "receive")] ?? otherMessageText : EVENTS[event];
  const text = write?.(parts) ?? `${parts.self} records the event “${event}”`;
  const isLost = event === "send" && !step.other;
  const loss = isLost ? " The trace does not show this message arriving." : "";
  return `${text[0].toUpperCase()}${text.slice(1)}.${loss}`;
}
