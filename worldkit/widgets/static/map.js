// The map: it draws the scene that Python sends, and reports clicks and drops as messages.
import { arenaShape, edgeShape, place } from "./map-shapes.js";
import { clamp, h, keepDrawn, key, patch } from "./svg.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAG_THRESHOLD = 4;

function render({ model, el }) {
  el.classList.add("wk-map");
  const canvas = Object.assign(document.createElement("div"), { className: "wk-canvas" });
  const footer = Object.assign(document.createElement("div"), { className: "wk-legend" });
  el.append(canvas, footer);
  let spots = new Map();
  let drag = null;

  const can = (gesture) => model.get("gestures").includes(gesture);

  function draw() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    if (!width || !height) return;
    const { arenas = [], edges = [], labels = [], hint = "" } = model.get("scene");
    const [kind, id] = model.get("selected");
    const positions = new Map(model.get("positions"));
    const moving = drag?.moved && drag;
    // Over another arena the drag means "link", so the dragged one waits where it was.
    if (moving && !moving.player && !moving.over) positions.set(moving.arena, fraction(moving));
    spots = place(arenas, positions, width, height);

    const linked = edges.filter((edge) => edge.kind === "link");
    const lines = edges.map((edge) => {
      const ends = [edge.source, edge.target];
      const besideLink = linked.some((link) => ends.includes(link.source) && ends.includes(link.target));
      const [source, target] = ends.map((name) => spots.get(name));
      return edgeShape({ ...edge, besideLink }, source, target, edge.kind === kind && edge.id === id);
    });
    const nodes = arenas.map((arena) =>
      arenaShape(arena, spots.get(arena.name), {
        selected: kind === "arena" && arena.name === id,
        target: moving?.over === arena.name,
        draggable: can("move"),
      }),
    );
    const empty = !arenas.length && h("text", { class: "wk-empty", x: width / 2, y: height / 2 }, "No arenas yet");
    const layers = [h("g", {}, lines), h("g", {}, nodes), moving && preview(moving), empty];
    patch(canvas, [h("svg", { width, height, role: "group", "aria-label": "Map of the world" }, layers)]);

    const kinds = [...new Set(edges.map((edge) => edge.kind))];
    patch(footer, [
      ...labels.map(({ name, colour }) => key(name, colour)),
      ...kinds.map((name) => key(name, `wk-${name}`, name)),
      h("span", { class: "wk-hint" }, hint),
    ]);
  }

  function preview({ player, arena, over, x, y, colour }) {
    if (player) return h("circle", { class: `wk-carried ${colour}`, cx: x, cy: y, r: 7 });
    const [source, target] = [spots.get(arena), spots.get(over)];
    return source && target && edgeShape({ kind: "draft", text: "new link" }, source, target);
  }

  function pointer(event) {
    const box = canvas.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  function fraction({ x, y, grip = { x: 0, y: 0 } }) {
    return [clamp((x - grip.x) / canvas.clientWidth, 0, 1), clamp((y - grip.y) / canvas.clientHeight, 0, 1)];
  }

  function put(arena, at) {
    model.set("positions", [...new Map(model.get("positions")).set(arena, fraction(at))]);
    model.save_changes();
  }

  function select(element) {
    const { arena, edge, kind } = element.dataset;
    model.send({ gesture: "select", kind: kind ?? "arena", id: edge ?? arena });
  }

  canvas.addEventListener("pointerdown", (event) => {
    const element = event.target.closest("[data-arena], [data-edge]");
    if (event.button !== 0 || !element) return;
    const { arena } = element.dataset;
    if (arena === undefined) return;
    const start = pointer(event);
    const grip = { x: start.x - spots.get(arena).x, y: start.y - spots.get(arena).y };
    const { player } = event.target.dataset;
    drag = { element, arena, player, colour: event.target.classList[1], start, grip, ...start };
    canvas.setPointerCapture(event.pointerId);
  });

  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const { x, y } = Object.assign(drag, pointer(event));
    drag.moved ||= Math.hypot(x - drag.start.x, y - drag.start.y) > DRAG_THRESHOLD;
    const under = ([name, spot]) => name !== drag.arena && Math.hypot(x - spot.x, y - spot.y) <= spot.reach;
    drag.over = drag.player || can("link") ? [...spots].find(under)?.[0] : undefined;
    draw();
  });

  canvas.addEventListener("pointerup", () => {
    if (!drag) return;
    const dropped = drag;
    const { element, arena, player, over, moved } = dropped;
    drag = null;
    if (!moved && player) model.send({ gesture: "select", kind: "player", id: player });
    else if (!moved) select(element);
    else if (player && over) model.send({ gesture: "move", player, to: over });
    else if (over) model.send({ gesture: "link", source: arena, target: over });
    else if (!player) put(arena, dropped);
    draw();
  });

  // Not on pointerdown, which comes before the field that is being left sends what was typed.
  canvas.addEventListener("click", (event) => {
    const edge = event.target.closest("[data-edge]");
    if (edge) select(edge);
  });

  canvas.addEventListener("pointercancel", () => {
    drag = null;
    draw();
  });

  canvas.addEventListener("keydown", (event) => {
    const element = event.target.closest("[data-arena], [data-edge]");
    const spot = spots.get(element?.dataset.arena);
    const step = ARROWS[event.key];
    if (element && (event.key === "Enter" || event.key === " ")) select(element);
    else if (spot && step) put(element.dataset.arena, { x: spot.x + 12 * step[0], y: spot.y + 12 * step[1] });
    else return;
    event.preventDefault();
  });

  return keepDrawn(model, canvas, ["scene", "selected", "positions"], draw);
}

export default { render };
