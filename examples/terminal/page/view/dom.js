// Builds elements. A string child becomes a text node, so nothing that a trader
// or the module wrote is read as markup.

export const byId = (id) => document.getElementById(id);

export const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const icon = (name) => svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

/** Matches a currency symbol that has both Latin letters and a sign, such as US$. */
const mixedSymbol = /(\p{Script=Latin}+\p{Sc}|\p{Sc}\p{Script=Latin}+)/u;

/**
 * Keeps a value's direction from disturbing its neighbours'. A symbol such as US$ is isolated
 * once more, because in right-to-left text its sign would move away from its letters.
 */
export const isolated = (text) => el("bdi", {}, text.split(mixedSymbol).map((piece, i) => (i % 2 ? el("bdi", {}, piece) : piece)));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    if (child) node.append(child);
  }
  return node;
}

/** Leaves equal text alone, so that a selection stays and a screen reader does not repeat it. */
export function setText(node, text = "") {
  if (node.textContent !== text) node.textContent = text;
}

/** Returns a function that calls draw only when its arguments differ from those of the call before. */
export function whenChanged(draw) {
  let last;
  return (...values) => {
    if (last && values.every((value, i) => value === last[i])) return;
    last = values;
    draw(...values);
  };
}

/**
 * Returns a function that makes the children of parent match a list of items. An item keeps its
 * element, and so its focus, for as long as its id is in the list. create(item) returns {node, draw}.
 */
export function keyedList(parent, create) {
  let views = new Map();
  return (items) => {
    const before = views;
    views = new Map(items.map((item) => [item.id, before.get(item.id) ?? create(item)]));
    for (const [id, { node }] of before) {
      if (!views.has(id)) node.remove();
    }
    let next = parent.firstChild;
    for (const item of items) {
      const { node, draw } = views.get(item.id);
      if (node === next) next = next.nextSibling;
      else parent.insertBefore(node, next);
      draw(item);
    }
  };
}
