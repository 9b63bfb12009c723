// A student's page.
import { $, ask, make, readNumber, redraw, roundOf, setClock, sleep, table, write } from "./page.js";

const STORED = `worldkit seat ${location.pathname}`;
let key = localStorage.getItem(STORED);
let page = null;
let polling = null;

function choose(label, name, none, options) {
  const all = [["", none], ...options].map(([value, text]) => make("option", { value }, text));
  return options.length > 0 && make("label", {}, label, make("select", { name }, all));
}

function controls({ question, others, muted }) {
  const range = question.most === null ? "" : ` (0 to ${question.most})`;
  const box = (name, more) => make("input", { name, inputMode: "decimal", autocomplete: "off", ...more });
  const points = others.map(({ name, choice }, place) =>
    make("label", {}, `Points for ${name}${choice ? `, who chose ${choice}` : ""}${range}`, box(`for${place}`, { placeholder: "0" })));
  const amount = make("label", {}, question.label + range, box("action", { required: true }));
  const speech = !muted && others.length > 0 && [
    make("label", {}, "Message", make("input", { name: "text", maxLength: 280, autocomplete: "off" })),
    choose("To", "to", "everybody here", others.map(({ seat, name }) => [seat, `only ${name}`])),
  ];
  const plain = (names) => names.map((name) => [name, name]);
  return [
    { points, talk: speech }[question.kind] ?? amount,
    choose("Sign a pact", "sign", "no", plain(question.sign)),
    choose("Leave a pact", "leave", "no", plain(question.leave)),
    choose("Move to", "move_to", "stay here", plain(question.routes)),
    question.kind !== "talk" && speech && make("details", {}, make("summary", {}, "Add a message"), speech),
    make("button", { className: "primary" }, "Send"),
  ];
}

function answerIn(form) {
  const { action, text, to, sign, leave, move_to, ...points } = Object.fromEntries(new FormData(form));
  const answer = { step: page.step, sign, leave, move_to };
  if (page.question.kind === "points") {
    const given = page.others.map(({ seat }, place) => [seat, readNumber(points[`for${place}`] || "0")]);
    answer.action = Object.fromEntries(given.filter(([, value]) => value));
  } else if (page.question.kind !== "talk") answer.action = readNumber(action);
  return { ...answer, ...(text && (to ? { whisper: { [to]: text } } : { say: text })) };
}

function statusOf({ phase, question, answered, isPlaying, result }) {
  if (phase === "lobby") return "You have a seat. Read the rules while you wait for the start.";
  if (phase === "over") return result;
  if (phase === "paused") return "The teacher has paused the game.";
  if (!isPlaying) return "Your part in the game is over. Others are still playing.";
  if (answered) return "Your answer is saved. Waiting for the others.";
  return question ? "Your turn." : "Waiting for others to play.";
}

function show(next) {
  const isNew = page?.step !== next.step || (page.phase !== next.phase && page.phase === "lobby");
  // A reply that was on its way may not know of an answer that has since been saved.
  next.answered ||= !isNew && page.answered;
  page = next;
  const { phase, question, facts = {}, rules = [], inbox, others, history, news } = page;
  const stage = question && question.stage !== "main" ? `: ${question.stage}` : "";
  document.title = page.name;
  write("title", { lobby: page.name, over: "The game is over" }[phase] ?? roundOf(page) + stage);
  write("who", `${page.nickname}, you are ${page.seat}.${page.muted ? " The teacher has muted you." : ""}`);
  write("status", statusOf(page));
  setClock(page);
  const live = phase !== "over";
  redraw("facts", [live, facts], () =>
    live && Object.entries(facts).map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));
  const told = [...(page.missed ? ["Time ran out, so the computer made your last choice."] : []), ...news];
  const said = inbox.map(({ from, text, private: only }) => `${from ?? "Announcement"}${only ? " (only to you)" : ""}: ${text}`);
  redraw("news", [told, said], () => [...told, ...said].map((text) => make("p", { dir: "auto" }, text)));

  const form = $("answer");
  const typed = isNew ? [] : [...new FormData(form)];
  redraw("answer", [page.step, others, page.muted], () => question && controls(page));
  for (const [name, value] of typed) if (form.elements[name]) form.elements[name].value = value;
  form.hidden = !question || page.answered || phase !== "playing";

  const choices = question?.kind === "points" ? [] : others.filter((each) => each.choice);
  redraw("more", [live, choices, rules, history], () => [
    live && choices.length > 0 && [make("h2", {}, "The others' last choices"), table(["Player", "Choice"], choices.map((each) => [each.name, each.choice]))],
    live && rules.length > 0 && [make("h2", {}, "Rules"), rules.map((text) => make("p", {}, text))],
    history.length > 0 && [make("h2", {}, "Your results"), table(["Round", "Gain", "Wealth"], [...history].reverse())],
  ]);
  if (isNew) {
    write("problem", "");
    $("title").focus();
  }
}

async function follow() {
  $("join").hidden = true;
  for (let seen = -1; ; ) {
    polling = new AbortController();
    const timer = setTimeout(() => polling.abort(), 30_000);
    try {
      show(await (await ask(`seat?seen=${seen}`, key, null, polling.signal)).json());
      seen = page.version;
      if ($("offline").textContent) write("problem", "");
      write("offline", "");
    } catch (error) {
      if (error.status === 401) {
        localStorage.removeItem(STORED);
        sessionStorage.setItem(STORED, "Your seat has been taken back, or its game is gone.");
        return location.reload();
      }
      seen = -1;
      if (error.name === "AbortError") continue;
      write("offline", error.status ? error.message : "The connection is lost. Trying again…");
      await sleep(1000);
    } finally {
      clearTimeout(timer);
    }
  }
}

function onSubmit(form, send) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = form.querySelector("button");
    button.disabled = true;
    try {
      write("problem", "");
      await send();
    } catch (error) {
      const isLost = error.name !== "Error";
      write("problem", isLost ? "That did not get through. Send it again." : error.message);
    }
    button.disabled = false;
  });
}

onSubmit($("join"), async () => {
  ({ key } = await (await ask("join", "", Object.fromEntries(new FormData($("join"))))).json());
  localStorage.setItem(STORED, key);
  follow();
});

onSubmit($("answer"), async () => {
  const answer = answerIn($("answer"));
  await ask("decide", key, answer);
  if (page.step === answer.step) show({ ...page, answered: true, secondsLeft: null });
});

// A phone that wakes may be holding a request that will never end.
document.addEventListener("visibilitychange", () => document.hidden || polling?.abort());

if (key) follow();
else {
  $("join").hidden = false;
  write("status", sessionStorage.getItem(STORED) ?? "");
  sessionStorage.removeItem(STORED);
  $("join").elements.code.value = location.hash.slice(1);
}
