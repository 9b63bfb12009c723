// Live charts over rounds: lines, bands, faint abandoned futures and event marks.
import { clamp, h, keepDrawn, key, number, patch } from "./svg.js";

const MARGIN = { left: 42, right: 18, top: 8, bottom: 29 };

/** A step of 1, 2 or 5 times a power of ten that cuts `span` into at most `count` parts. */
function tickStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => span / (power * factor) <= count + 1e-9);
}

function ticks(low, high, step) {
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

function valueRange(lines, count) {
  let [low, high] = [0, 0];
  for (const line of lines) {
    for (const value of [line.y, line.low ?? [], line.high ?? []].flat()) {
      [low, high] = [Math.min(low, value ?? 0), Math.max(high, value ?? 0)];
    }
  }
  if (high - low < 1e-12) high = low + 1;
  const step = tickStep(high - low, count);
  return { low: Math.floor(low / step) * step, high: Math.ceil(high / step - 1e-9) * step, step };
}

/** Runs of consecutive points, since a line breaks where its arena or label is absent. */
function stretches(rounds, values, x, y) {
  const runs = [[]];
  values.forEach((value, i) => {
    if (value === null) runs.push([]);
    else runs.at(-1).push(`${x(rounds[i]).toFixed(1)},${y(value).toFixed(1)}`);
  });
  return runs.filter((run) => run.length);
}

function lineShape(rounds, line, x, y, style) {
  // A lone point, such as round 0, is drawn as a small ring.
  const ring = "m-1.5,0a1.5,1.5 0 1 0 3,0a1.5,1.5 0 1 0 -3,0";
  const d = stretches(rounds, line.y, x, y).map((run) => `M${run.join("L")}${run.length === 1 ? ring : ""}`);
  return h("path", { class: `${style} ${line.colour}`, d: d.join("") });
}

function bandShape(rounds, line, x, y) {
  const lower = stretches(rounds, line.low, x, y);
  const d = stretches(rounds, line.high, x, y).map((run, i) => `M${[...run, ...lower[i].reverse()].join("L")}Z`);
  return h("path", { class: `wk-band ${line.colour}`, d: d.join("") });
}

function nearest(rounds, round) {
  return rounds.reduce((best, each, i) => (Math.abs(each - round) <= Math.abs(rounds[best] - round) ? i : best), 0);
}

function readout(chart, figure, index, onLeft) {
  const round = chart.rounds[index];
  const isNow = index > 0 && chart.rounds[index - 1] === round;
  const rows = chart.lines.filter((line) => line.y[index] !== null);
  return h(
    "div",
    { class: `wk-readout ${onLeft ? "wk-readout-left" : ""}` },
    h("b", {}, isNow ? "Now" : `Round ${round}`),
    rows.map((line) => h("div", {}, key(line.name, line.colour, "line"), number(line.y[index]))),
    figure.marks.filter((mark) => mark.round === round).map((mark) => h("div", { class: "wk-hint" }, mark.text)),
  );
}

function chartShape(chart, figure, width, height, hover) {
  const [{ rounds }, { marks, span }] = [chart, figure];
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const range = valueRange([...chart.lines, ...chart.abandoned], height > 150 ? 5 : 4);
  const x = (round) => left + ((round - span[0]) / (span[1] - span[0])) * (right - left);
  const y = (value) => bottom - ((value - range.low) / (range.high - range.low)) * (bottom - top);
  const roundStep = Math.max(1, tickStep(span[1] - span[0], Math.max(2, Math.floor(width / 52))));
  const index = hover === null ? null : nearest(rounds, span[0] + ((hover - left) / (right - left)) * (span[1] - span[0]));
  const rule = (round, style) => h("line", { class: style, x1: x(round), x2: x(round), y1: top, y2: bottom });

  const plot = h(
    "svg",
    { width, height, role: "img", "aria-label": `${chart.title} by round` },
    h("g", { class: "wk-axis" },
      ticks(range.low, range.high, range.step).map((value) => [
        h("line", { class: value ? "wk-grid" : "wk-zero", x1: left, x2: right, y1: y(value), y2: y(value) }),
        h("text", { x: left - 6, y: y(value) + 3.5, "text-anchor": "end" }, number(value)),
      ]),
      ticks(span[0], span[1], roundStep).map((round) => h("text", { x: x(round), y: bottom + 14 }, number(round))),
      h("text", { x: (left + right) / 2, y: height - 3 }, "round"),
    ),
    h("g", {}, marks.map((mark) =>
      h("g", { class: "wk-mark" },
        h("title", {}, `Round ${mark.round}: ${mark.text}`),
        mark.major && rule(mark.round, "wk-rule"),
        h("path", { d: mark.major ? "M0,-7l4,7h-8Z" : "M-0.6,-4h1.2v4h-1.2Z", transform: `translate(${x(mark.round)},${bottom})` }),
      ),
    )),
    h("g", {}, chart.lines.filter((line) => line.low).map((line) => bandShape(rounds, line, x, y))),
    h("g", {}, chart.abandoned.map((line) => lineShape(line.rounds, line, x, y, "wk-abandoned"))),
    h("g", {}, chart.lines.map((line) => lineShape(rounds, line, x, y, "wk-line"))),
    index !== null && rule(rounds[index], "wk-cursor"),
  );
  return [plot, index !== null && readout(chart, figure, index, hover > width / 2)];
}

function legend(lines) {
  return lines.filter((line) => line.name).map((line) => key(line.name, line.colour, "line"));
}

/** A guess at whether a legend fits beside its title. Those that do not share one below. */
function legendFits(chart, width) {
  return chart.lines.reduce((used, line) => used + 26 + 6 * Math.min(28, line.name.length), 7.5 * chart.title.length) <= width;
}

function render({ model, el }) {
  el.classList.add("wk-charts");
  let hover = null;

  function draw() {
    const figure = model.get("figure");
    const { charts = [], keys = [] } = figure;
    if (!el.clientWidth) return;
    const columns = clamp(Math.floor(el.clientWidth / 220), 1, Math.min(model.get("columns"), charts.length));
    const width = Math.floor((el.clientWidth - 12 * (columns - 1)) / columns);
    const apart = charts.filter((chart) => !legendFits(chart, width));
    const shared = new Map(apart.flatMap((chart) => chart.lines).map((line) => [line.colour + line.name, line]));
    const cells = charts.map((chart, i) =>
      h("div", { class: "wk-chart", style: `width:${width}px` },
        h("div", { class: "wk-legend" },
          h("b", {}, chart.title),
          !apart.includes(chart) && legend(chart.lines),
          chart.hidden && h("span", { class: "wk-hint" }, `${chart.hidden} more not drawn`),
        ),
        h("div", { class: "wk-plot", "data-chart": i },
          chartShape(chart, figure, width, model.get("height"), hover?.chart === i ? hover.x : null),
        ),
      ),
    );
    const notes = keys.map(([shape, name]) => key(name, "wk-neutral", shape, 60));
    patch(el, [...cells, h("div", { class: "wk-legend wk-notes" }, legend([...shared.values()]), notes)]);
  }

  el.addEventListener("pointermove", (event) => {
    const plot = event.target.closest("[data-chart]");
    hover = plot && { chart: Number(plot.dataset.chart), x: event.clientX - plot.getBoundingClientRect().left };
    draw();
  });
  el.addEventListener("pointerleave", () => {
    hover = null;
    draw();
  });
  return keepDrawn(model, el, ["figure"], draw);
}

export default { render };
