// A grid of arenas as an image, on which a reserve can be painted.
import { clamp, h, keepDrawn, number, patch } from "./svg.js";

const [PRESENT, RESERVE, CLOSED] = [1, 2, 4];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TOOLS = { select: "Select", paint: "Paint reserve", erase: "Erase" };
const LAYERS = { stock: "Stock", players: "Players" };
// Viridis, as in plot.map.
const SHADES = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const RESERVE_COLOUR = "#ff3b30";

function shade(level) {
  const at = (level / 255) * (SHADES.length - 1);
  const [low, high] = [SHADES[Math.floor(at)], SHADES[Math.ceil(at)]];
  return low.map((value, i) => value + (high[i] - value) * (at % 1));
}

function pixels({ rows, columns, flags }, values) {
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < rows * columns; cell++) {
    const flag = flags.getUint8(cell);
    const colour = flag & CLOSED ? [128, 128, 128] : shade(values.getUint8(cell));
    if (flag & PRESENT) image.data.set([...colour, 255], 4 * cell);
  }
  const small = new OffscreenCanvas(columns, rows);
  small.getContext("2d").putImageData(image, 0, 0);
  return small;
}

/** Trace the sides at which a cell that is `inside` meets one that is not. */
function outline(pen, { rows, columns }, size, inside, colour) {
  const at = (x, y) => x >= 0 && y >= 0 && x < columns && y < rows && inside(y * columns + x);
  pen.beginPath();
  for (let y = 0; y <= rows; y++) {
    for (let x = 0; x <= columns; x++) {
      for (const [dx, dy] of [[1, 0], [0, 1]]) {
        if (!at(x, y) === !at(x - dy, y - dx)) continue;
        pen.moveTo(x * size, y * size);
        pen.lineTo((x + dx) * size, (y + dy) * size);
      }
    }
  }
  for (const [strokeStyle, lineWidth] of [["#000", 4], [colour, 2]]) {
    Object.assign(pen, { strokeStyle, lineWidth, lineCap: "square" }).stroke();
  }
}

function render({ model, el }) {
  el.classList.add("wk-map");
  const frame = Object.assign(document.createElement("div"), { className: "wk-canvas wk-frame" });
  const canvas = Object.assign(document.createElement("canvas"), { tabIndex: 0 });
  canvas.setAttribute("aria-label", "Map of the world. Arrow keys move, and Enter uses the tool.");
  const footer = Object.assign(document.createElement("div"), { className: "wk-legend" });
  frame.append(canvas);
  el.append(frame, footer);
  const chosen = { tool: "select", layer: "stock" };
  let [size, stroke, last, cursor] = [1, null, null, null];

  function draw() {
    const scene = model.get("scene");
    if (!scene.rows || !frame.clientWidth) return;
    size = Math.min((frame.clientWidth - 8) / scene.columns, (frame.clientHeight - 8) / scene.rows);
    const [width, height] = [size * scene.columns, size * scene.rows];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(pixels(scene, scene[chosen.layer]), 0, 0, width, height);
    const reserved = (cell) => (chosen.tool !== "select" && stroke?.has(cell) ? chosen.tool === "paint" : scene.flags.getUint8(cell) & RESERVE);
    outline(pen, scene, size, reserved, RESERVE_COLOUR);
    const marked = cursor ? cursor.y * scene.columns + cursor.x : model.get("selected");
    outline(pen, scene, size, (cell) => cell === marked, "#fff");

    const buttons = (kind, names) =>
      h("span", { class: "wk-choices" }, Object.entries(names).map(([value, text]) =>
        h("button", { "data-kind": kind, "data-value": value, "aria-pressed": chosen[kind] === value }, text)));
    const ramp = `background: linear-gradient(to right, ${SHADES.map((each) => `rgb(${each})`)})`;
    patch(footer, [
      buttons("layer", LAYERS),
      h("span", { class: "wk-key" }, "0", h("i", { class: "wk-ramp", style: ramp }),
        number(chosen.layer === "stock" ? scene.top : scene.crowd)),
      h("span", { class: "wk-key" }, h("i", { class: "wk-swatch", style: `--wk-colour: ${RESERVE_COLOUR}` }), "reserve"),
      ...(model.get("gestures").includes("paint") ? [buttons("tool", TOOLS)] : []),
    ]);
  }

  function cellAt(event) {
    const box = canvas.getBoundingClientRect();
    return { x: Math.floor((event.clientX - box.left) / size), y: Math.floor((event.clientY - box.top) / size) };
  }

  /** Add the cells on the way to `to`. Small cells get a brush of about 14 pixels. */
  function brush(to) {
    const { rows, columns } = model.get("scene");
    const reach = chosen.tool === "select" ? 0 : Math.floor(7 / size);
    const steps = Math.max(1, Math.abs(to.x - last.x), Math.abs(to.y - last.y));
    for (let step = 0; step <= steps; step++) {
      const [x, y] = ["x", "y"].map((axis) => Math.round(last[axis] + ((to[axis] - last[axis]) * step) / steps));
      for (let row = Math.max(0, y - reach); row <= Math.min(rows - 1, y + reach); row++) {
        for (let column = Math.max(0, x - reach); column <= Math.min(columns - 1, x + reach); column++) {
          stroke.add(row * columns + column);
        }
      }
    }
    last = to;
  }

  function send(cells) {
    model.send({ gesture: chosen.tool, cells: [...cells] });
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [stroke, last, cursor] = [new Set(), cellAt(event), null];
    brush(last);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!stroke || chosen.tool === "select") return;
    brush(cellAt(event));
    draw();
  });
  canvas.addEventListener("pointerup", () => {
    if (stroke) send(stroke);
    stroke = null;
  });
  canvas.addEventListener("pointercancel", () => {
    stroke = null;
    draw();
  });
  canvas.addEventListener("keydown", (event) => {
    const { rows, columns } = model.get("scene");
    const [step, from] = [ARROWS[event.key], Math.max(0, model.get("selected"))];
    const { x, y } = cursor ?? { x: from % columns, y: Math.floor(from / columns) };
    if (step) cursor = { x: clamp(x + step[0], 0, columns - 1), y: clamp(y + step[1], 0, rows - 1) };
    else if (event.key === " " || (event.key === "Enter" && !event.shiftKey)) send([y * columns + x]);
    else return;
    event.preventDefault();
    draw();
  });
  footer.addEventListener("click", ({ target: { dataset } }) => {
    if (dataset.kind) chosen[dataset.kind] = dataset.value;
    draw();
  });
  return keepDrawn(model, frame, ["scene", "selected"], draw);
}

export default { render };
