// The teacher's panel, and the projector's view of it.
import { $, ask, make, readNumber, redraw, roundOf, setClock, sleep, table, write } from "./page.js";

const key = location.hash.slice(1);
const role = location.pathname.endsWith("teacher") ? "teacher" : "projector";
document.body.className = role;
const rows = new Map();

async function attempt(act) {
  try {
    write("problem", "");
    await act();
  } catch (error) {
    write("problem", error.message);
  }
}

const send = (route, body) => attempt(async () => show(await (await ask(route, key, body)).json()));

function chart({ title, rounds, values }) {
  const svg = (tag, attributes, ...children) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };
  const [low, high] = [Math.min(0, ...values), Math.max(1e-9, ...values)];
  const short = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4, maximumFractionDigits: 2, roundingPriority: "lessPrecision" });
  const points = values.map((value, i) => `${60 + (380 * i) / Math.max(1, values.length - 1)},${175 - (160 * (value - low)) / (high - low)}`);
  const text = (x, y, anchor, words) => svg("text", { x, y, "text-anchor": anchor }, words);
  return [
    make("h2", {}, `${title}: ${short(values.at(-1))}`),
    svg("svg", { viewBox: "0 0 450 200", role: "img", "aria-label": `${title} by round` },
      svg("path", { d: "M60,10V175H440" }), svg("path", { class: "line", d: `M${points.join("L")}h0.1` }),
      text(54, 20, "end", short(high)), text(54, 178, "end", short(low)),
      text(60, 194, "start", `round ${rounds[0]}`), text(440, 194, "end", rounds.length > 1 ? `round ${rounds.at(-1)}` : "")),
  ];
}

/** A row lasts as long as its student, so that a click or a new name is not lost to a redraw. */
function rowFor(seat) {
  const button = (text, onclick) => make("button", { onclick }, text);
  const row = { doing: make("span"), gain: make("span") };
  row.name = make("input", { ariaLabel: `Nickname in ${seat}`, onchange: () => send("student", { seat, nickname: row.name.value }) });
  row.mute = button("Mute", () => send("student", { seat, muted: !row.muted }));
  const remove = button("Remove", () => confirm(`Remove ${row.name.value}?`) && send("student", { seat, remove: true }));
  row.element = make("tr", {}, [row.name, seat, row.doing, row.gain, [row.mute, remove]].map((cell) => make("td", {}, cell)));
  $("students").firstChild.append(row.element);
  return rows.set(seat, row).get(seat);
}

function showStudents(students) {
  redraw("students", null, () => table(["Nickname", "Seat", "Now", "Gain", ""], []));
  for (const [seat, row] of rows) {
    if (students.some((each) => each.seat === seat)) continue;
    row.element.remove();
    rows.delete(seat);
  }
  for (const { seat, nickname, muted, doing, gain } of students) {
    const row = Object.assign(rows.get(seat) ?? rowFor(seat), { muted });
    if (document.activeElement !== row.name) row.name.value = nickname;
    row.doing.replaceChildren(doing === "deciding" ? make("b", {}, doing) : doing);
    row.gain.textContent = gain;
    row.mute.textContent = muted ? "Unmute" : "Mute";
  }
}

function showControls(page) {
  const { phase } = page;
  for (const part of document.querySelectorAll("main .teacher")) part.hidden = false;
  write("start", phase === "lobby" ? "Start" : "Go on");
  $("start").disabled = phase === "playing" || phase === "over";
  $("pause").disabled = phase !== "playing";
  $("time").disabled = phase === "lobby" || phase === "over";
  $("end").disabled = $("perturb").hidden = phase === "over";
  $("share").hidden = page.shared;
  $("projector").href = `projector#${page.projector}`;
  if (document.activeElement !== $("shows")) $("shows").value = page.shows;
  if (document.activeElement !== $("open")) $("open").checked = page.open;
  write("file", `Everything is saved in ${page.file}.`);
  const { kind, arena } = $("perturb").elements;
  if (arena.length === 1) {
    arena.append(...page.arenas.map((name) => make("option", { value: name }, name)));
    kind.append(...page.parameters.map((name) => make("option", { value: `:${name}` }, `Set ${name} to`)));
  }
  redraw("shocks", [page.shocks, page.problems], () => [
    page.shocks.map((text) => make("p", { className: "quiet" }, text)),
    page.problems.map((text) => make("p", { className: "warning" }, text)),
  ]);
  showStudents(page.students);
}

function show(page) {
  const { phase, joined, seats, deciding } = page;
  const now = `${roundOf(page)} · ${page.stages.join(", ")} · ${phase === "paused" ? "paused" : `${deciding} still deciding`}`;
  const over = `The game is over.${page.problems?.length ? ` ${page.problems[0]}` : ""}`;
  write("title", page.name);
  write("status", { lobby: `${joined} of ${seats} seats taken`, over }[phase] ?? now);
  setClock(page);
  $("joining").hidden = phase === "over" || !page.open;
  if ($("qr").src !== page.qr) $("qr").src = page.qr;
  for (const id of ["address", "code", "reach"]) write(id, page[id]);
  redraw("chart", page.chart, () => chart(page.chart));
  if (role === "teacher") showControls(page);
  redraw("debrief", phase === "over", () => {
    if (phase !== "over") return [];
    const picture = make("img", { alt: "The class beside scripted players in the same world" });
    attempt(async () => (picture.src = URL.createObjectURL(await (await ask("debrief.png", key)).blob())));
    return [make("h2", {}, "Debrief"), picture];
  });
}

$("start").onclick = () => send("steer", { phase: "playing" });
$("pause").onclick = () => send("steer", { phase: "paused" });
$("time").onclick = () => send("steer", { more: 30 });
$("end").onclick = () => confirm("End the game? The round under way will not count.") && send("steer", { phase: "over" });
$("share").onclick = () => send("steer", { share: true });
$("shows").onchange = () => send("steer", { shows: $("shows").value });
$("open").onchange = () => send("steer", { open: $("open").checked });
$("perturb").onsubmit = (event) => {
  event.preventDefault();
  attempt(async () => {
    const { kind, arena, value: text } = Object.fromEntries(new FormData(event.target));
    const value = kind === "SetLimit" && !text.trim() ? null : readNumber(text);
    const fields = { ScaleStock: { factor: value }, SetStock: { value }, SetLimit: { limit: value } }[kind];
    // Emptied at once, so that a double click does not apply it twice.
    event.target.elements.value.value = "";
    event.target.elements.kind.selectedIndex = 0;
    await send("steer", { perturb: { kind, arena, ...(fields ?? { kind: "SetParameter", name: kind.slice(1), value }) } });
  });
};
for (const button of document.querySelectorAll("[data-file]")) {
  button.onclick = () => attempt(async () => {
    const { file } = button.dataset;
    make("a", { href: URL.createObjectURL(await (await ask(file, key)).blob()), download: file }).click();
  });
}

for (;;) {
  try {
    show(await (await ask(role, key)).json());
    write("offline", "");
  } catch (error) {
    write("offline", error.status ? error.message : "The game is not running. Trying again…");
  }
  await sleep(700);
}
