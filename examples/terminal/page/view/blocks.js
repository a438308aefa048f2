// Draws the view model of package format. Every figure is already text.

import { chart } from "./chart.js";
import { el, isolated } from "./dom.js";
import { t } from "./words.js";

const bodies = { table, metrics, series: chart };

export function drawBlocks(blocks) {
  return blocks
    .filter((block) => Object.hasOwn(bodies, block.type))
    .map((block) => {
      const body = bodies[block.type](block);
      const note = block.note ?? (body ? undefined : t("noData"));
      return el("figure", { class: `block ${block.type}` },
        el("figcaption", {}, block.title && isolated(block.title), note && el("small", {}, note)), body);
    });
}

const classes = (...names) => names.filter(Boolean).join(" ") || undefined;

/** Marks the tables that are wider than their frame. */
const overflowWatcher = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.isConnected) target.classList.toggle("overflowing", target.scrollWidth > target.clientWidth);
    else overflowWatcher.unobserve(target);
  }
});

function table({ title, columns = [], rows = [] }) {
  if (rows.length === 0) return null;

  // The symbol and the profit stay in view while the other columns scroll.
  const symbol = columns.findIndex(({ monospace }) => monospace);
  const profit = columns.findLastIndex(({ key }, i) => key === "profit" || rows.some((row) => row[i].tone));
  const columnClass = (i) => classes(columns[i].align, i === symbol && "pinned-start", i === profit && "pinned-end");

  const heading = ({ label }, i) => el("th", { scope: "col", class: columnClass(i) }, isolated(label));
  const cell = ({ text, tone }, i) => el("td", { class: classes(columnClass(i), columns[i].monospace && "monospace", tone) }, isolated(text));
  const frame = el("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": title },
    el("table", {},
      el("thead", {}, el("tr", {}, columns.map(heading))),
      el("tbody", {}, rows.map((row) => el("tr", {}, row.map(cell))))));
  overflowWatcher.observe(frame);
  return [frame, el("small", { class: "scroll-hint" }, t("scrollHint"))];
}

function metrics({ items = [] }) {
  if (items.length === 0) return null;
  const card = ({ label, text, tone, monospace }) =>
    el("div", {}, el("dt", {}, isolated(label)), el("dd", { class: classes(monospace && "monospace", tone) }, isolated(text)));
  return el("dl", {}, items.map(card));
}
