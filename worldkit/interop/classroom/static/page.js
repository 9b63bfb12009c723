// What the three pages share. Text only ever goes into text nodes.

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function table(columns, rows) {
  const head = make("tr", {}, columns.map((name) => make("th", { scope: "col" }, name)));
  return make("table", {}, head, rows.map((row) => make("tr", {}, row.map((cell) => make("td", {}, cell)))));
}

/** Leave what has not changed alone, or a screen reader would read it out again. */
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

const drawn = new Map();
export function redraw(id, data, build) {
  if (drawn.get(id) === JSON.stringify(data)) return;
  drawn.set(id, JSON.stringify(data));
  $(id).replaceChildren(...[build()].flat(Infinity).filter(Boolean));
}

/** It throws an error that has the reply's `status`, or none if there was no reply. */
export async function ask(route, key, body, signal = AbortSignal.timeout(60_000)) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const options = { method: body ? "POST" : "GET", body: body && JSON.stringify(body), cache: "no-store" };
  const reply = await fetch(`api/${route}`, { ...options, headers, signal });
  if (reply.ok) return reply;
  const { detail } = await reply.json();
  throw Object.assign(new Error(detail), { status: reply.status });
}

/** A number as people type it, with a comma or a point. */
export function readNumber(text) {
  if (/^[1-9]\d{0,2},\d{3}$/.test(text.trim())) {
    throw new Error(`${text} could mean two things. Leave the comma out, or use a point.`);
  }
  const value = Number(text.replace(",", "."));
  if (!text.trim() || !Number.isFinite(value)) throw new Error(`“${text}” is not a number.`);
  return value;
}

let deadline = null;
export function setClock({ phase, secondsLeft }) {
  if (secondsLeft === null) return;
  deadline = phase === "playing" ? Date.now() + 1000 * secondsLeft : null;
  tick();
}

function tick() {
  write("clock", deadline ? `${Math.max(0, Math.ceil((deadline - Date.now()) / 1000))} s left` : "");
}
setInterval(tick, 250);

export function roundOf({ round, lastRound }) {
  return `Round ${round}${lastRound ? ` of ${lastRound}` : ""}`;
}
