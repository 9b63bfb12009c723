// Drawing shared by the map and the charts.

const SVG = "http://www.w3.org/2000/svg";
const HTML_TAGS = new Set(["div", "span", "b", "i", "button"]);

/** Describe an element. String children become text nodes, so names are never parsed as markup. */
export function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children: children.flat(Infinity).filter((child) => child) };
}

/** Make `parent` match `wanted`, reusing its elements: no blank frame, and focus stays put. */
export function patch(parent, wanted) {
  wanted.forEach((item, index) => {
    const isText = typeof item === "string";
    let node = parent.childNodes[index];
    if (node?.nodeName.toLowerCase() !== (isText ? "#text" : item.tag.toLowerCase())) {
      const fresh = isText ? document.createTextNode("") : create(item.tag);
      if (node) node.replaceWith(fresh);
      else parent.append(fresh);
      node = fresh;
    }
    if (isText) {
      if (node.data !== item) node.data = item;
    } else {
      setAttributes(node, item.attributes);
      patch(node, item.children);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function create(tag) {
  return HTML_TAGS.has(tag) ? document.createElement(tag) : document.createElementNS(SVG, tag);
}

function setAttributes(node, attributes) {
  for (const name of node.getAttributeNames()) {
    if (attributes[name] == null) node.removeAttribute(name);
  }
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
}

/** Draw now, and again whenever a trait or the element's size changes. Returns the clean-up. */
export function keepDrawn(model, el, traits, draw) {
  let frame = 0;
  // Drawing inside the observer's callback would resize what it is observing.
  const observer = new ResizeObserver(() => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(draw);
  });
  observer.observe(el);
  for (const trait of traits) model.on(`change:${trait}`, draw);
  draw();
  model.send({ appeared: true });
  return () => {
    observer.disconnect();
    cancelAnimationFrame(frame);
    for (const trait of traits) model.off(`change:${trait}`, draw);
  };
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const plain = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(1);
  return (size >= 1e4 ? compact : plain).format(value + 0).replace("-", "−");
}

export function shorten(text, length) {
  const letters = [...text];
  return letters.length > length ? `${letters.slice(0, length - 1).join("")}…` : text;
}

export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** One entry of a legend. `shape` is a class that the stylesheet draws. */
export function key(name, colour, shape = "dot", length = 28) {
  const swatch = h("i", { class: `wk-swatch wk-swatch-${shape} ${colour}` });
  return h("span", { class: "wk-key", title: name }, swatch, shorten(name, length));
}
