// Where things stand on the map, and what they look like.
import { clamp, h, number, shorten } from "./svg.js";

const DOTS_IN_RING = 22;
const DOT_GAP = 11;

/** Give each arena a centre and a radius: in a ring, in a grid when many, or where it was put. */
export function place(arenas, positions, width, height) {
  const n = arenas.length;
  const rows = Math.max(2, Math.round(Math.sqrt((n * height) / width)));
  const columns = Math.ceil(n / rows);
  const room = n <= 4 ? height / (n <= 3 ? 8.2 : 10.5) : Math.min(width / columns, height / rows) / 4.6;
  const r = clamp(room, 6, 44);
  const spots = arenas.map((_, i) => {
    // Rows run back and forth, so that neighbours in a chain stay side by side.
    const row = Math.floor(i / columns);
    const column = row % 2 ? columns - 1 - (i % columns) : i % columns;
    if (n > 4) return [(column + 0.5) / columns, (row + 0.42) / rows];
    if (n <= 2) return [n === 1 ? 0.5 : 0.25 + i / 2, 0.47];
    if (n === 3) return [[0.16, 0.66], [0.5, 0.24], [0.84, 0.66]][i];
    return [[0.13, 0.46], [0.5, 0.18], [0.87, 0.46], [0.5, 0.74]][i];
  });
  return new Map(
    arenas.map((arena, i) => {
      const [x, y] = positions.get(arena.name) ?? spots[i];
      const rings = Math.max(1, Math.ceil((arena.players?.length ?? 0) / DOTS_IN_RING));
      const reach = r < 20 ? r * 1.35 : r + 5 + rings * DOT_GAP;
      const centre = { x: clamp(x * width, r, width - r), y: clamp(y * height, r, height - r) };
      return [arena.name, { ...centre, r, reach }];
    }),
  );
}

function water(r, level) {
  if (level >= 0.999) return h("circle", { class: "wk-water", r });
  const y = r * (1 - 2 * level);
  const x = Math.sqrt(r * r - y * y);
  return h("path", { class: "wk-water", d: `M${-x},${y}A${r},${r} 0 ${+(y < 0)} 0 ${x},${y}Z` });
}

function dots(players, r, draggable) {
  return players.map(({ name, colour, note }, i) => {
    const ring = Math.floor(i / DOTS_IN_RING);
    const inRing = Math.min(DOTS_IN_RING, players.length - ring * DOTS_IN_RING);
    const distance = r + 9 + ring * DOT_GAP;
    const step = Math.min(13 / distance, (2 * Math.PI) / DOTS_IN_RING);
    const angle = ((i % DOTS_IN_RING) - (inRing - 1) / 2) * step;
    const at = { cx: distance * Math.sin(angle), cy: -distance * Math.cos(angle) };
    const grip = draggable ? name : null;
    return h("circle", { class: `wk-player ${colour}`, r: 5, ...at, "data-player": grip }, h("title", {}, note));
  });
}

/** A crowd is a ring, divided among the labels by their counts. */
function crowd(groups, total, r) {
  let start = 0;
  return groups.map(({ label, colour, count }) => {
    const dash = { "stroke-dasharray": `${count} ${total}`, "stroke-dashoffset": -start };
    start += count;
    const ring = { r: r * 1.2, "stroke-width": r / 6, pathLength: total, transform: "rotate(-90)" };
    const note = h("title", {}, `${count.toLocaleString("en")} ${label}`);
    return h("circle", { class: `wk-crowd ${colour}`, ...ring, ...dash }, note);
  });
}

export function arenaShape(arena, { x, y, r }, { selected, target, draggable }) {
  const level = arena.capacity > 0 ? clamp(arena.stock / arena.capacity, 0, 1) : 0;
  const stock = arena.capacity > 0 ? `${number(arena.stock)} of ${number(arena.capacity)}` : "no stock";
  const count = `${arena.count.toLocaleString("en")} player${arena.count === 1 ? "" : "s"}`;
  const caption = [count, ...arena.notes].join(" · ");
  const states = [selected && "wk-selected", target && "wk-target", arena.closed && "wk-closed"];
  const below = r * 1.3 + 12;
  return h(
    "g",
    {
      class: ["wk-arena", arena.colour, ...states.filter(Boolean)].join(" "),
      transform: `translate(${x},${y})`,
      "data-arena": arena.name,
      tabindex: 0,
      role: "button",
      "aria-label": `Arena ${arena.name}: ${stock}, ${caption}`,
    },
    h("title", {}, `${arena.name}: ${stock}, ${caption}`),
    h("circle", { class: "wk-halo", r: r + 3 }),
    h("circle", { class: "wk-basin", r }),
    water(r, level),
    h("circle", { class: "wk-rim", r }),
    h("g", {}, arena.players && r >= 20 ? dots(arena.players, r, draggable) : crowd(arena.groups, arena.count, r)),
    r >= 20 && h("text", { class: "wk-stock", y: 2 }, arena.capacity > 0 ? number(arena.stock) : "–"),
    r >= 26 && arena.capacity > 0 && h("text", { class: "wk-of", y: 15 }, `of ${number(arena.capacity)}`),
    r >= 10 && h("text", { class: "wk-name", y: below }, shorten(arena.name, Math.floor(r / 2) + 4)),
    r >= 20 && h("text", { class: "wk-caption", y: below + 14 }, caption),
  );
}

function towards(from, to, distance) {
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  return { x: from.x + ((to.x - from.x) * distance) / length, y: from.y + ((to.y - from.y) * distance) / length };
}

// Each kind bows by its own amount, measured to its left, so no two arrows of a pair overlap.
const BOW = { link: 14, route: -48, treaty: 78, draft: 0 };

export function edgeShape(edge, source, target, selected) {
  const length = Math.hypot(target.x - source.x, target.y - source.y) || 1;
  const spread = 1 + 0.45 * (edge.rank ?? 0); // Further treaties of a pair lie further out.
  const bow = (spread * (edge.kind === "route" && !edge.besideLink ? BOW.link : BOW[edge.kind])) / length;
  const bend = {
    x: (source.x + target.x) / 2 + (target.y - source.y) * bow,
    y: (source.y + target.y) / 2 - (target.x - source.x) * bow,
  };
  // A steep arrow stops short of the name under the upper arena, which may leave no room for a label on it.
  const steep = Math.abs(target.x - source.x) < length / 3;
  const clear = (spot, other) => (steep && spot.y < other.y ? spot.r * 1.3 + (spot.r < 20 ? 16 : 31) : spot.reach);
  const start = towards(source, bend, clear(source, target));
  const tip = towards(target, bend, clear(target, source));
  const pointed = edge.kind !== "treaty";
  const end = pointed ? towards(tip, bend, 8) : tip;
  const d = `M${start.x},${start.y}Q${bend.x},${bend.y} ${end.x},${end.y}`;
  const angle = (Math.atan2(tip.y - bend.y, tip.x - bend.x) * 180) / Math.PI;
  const aside = steep && length < 170 ? 22 * Math.sign((target.y - source.y) * bow) : 0;
  const middle = { x: (start.x + 2 * bend.x + end.x) / 4 + aside, y: (start.y + 2 * bend.y + end.y) / 4 + 4 };
  const handle = edge.id && { "data-edge": edge.id, "data-kind": edge.kind, tabindex: 0, role: "button" };
  return h(
    "g",
    { class: `wk-edge wk-${edge.kind}${selected ? " wk-selected" : ""}`, "aria-label": edge.note, ...handle },
    h("title", {}, edge.note),
    h("path", { class: "wk-reach", d }),
    h("path", { class: "wk-stroke", d }),
    pointed && h("path", { class: "wk-head", d: "M0,0L-10,-5V5Z", transform: `translate(${tip.x},${tip.y})rotate(${angle})` }),
    edge.text && source.r >= 20 && h("text", middle, shorten(edge.text, 16)),
  );
}
