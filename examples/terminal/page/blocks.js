// Draws the view model of format.Formatter.View. Every figure is already text.

import { chart } from "./chart.js";
import { el, isolated } from "./dom.js";

const painters = { table, metrics, series: chart };

export function drawBlocks(blocks = []) {
  return blocks
    .filter((block) => block.type in painters)
    .map((block) =>
      el("figure", { class: `block ${block.type}` },
        el("figcaption", {}, isolated(block.title), block.note && el("small", {}, block.note)),
        painters[block.type](block)));
}

const classes = (...names) => names.filter(Boolean).join(" ") || undefined;

function table({ title, columns = [], rows = [] }) {
  const heading = (column) => el("th", { scope: "col", class: column.align }, isolated(column.label));
  const cell = ({ text, tone }, i) =>
    el("td", { class: classes(columns[i].align, columns[i].monospace && "monospace", tone) }, isolated(text));
  return el("div", { class: "scroll", tabindex: 0, role: "region", "aria-label": title },
    el("table", {},
      el("thead", {}, el("tr", {}, columns.map(heading))),
      el("tbody", {}, rows.map((row) => el("tr", {}, row.map(cell))))));
}

function metrics({ items = [] }) {
  const card = ({ label, text, tone, monospace }) =>
    el("div", {}, el("dt", {}, isolated(label)), el("dd", { class: classes(monospace && "monospace", tone) }, isolated(text)));
  return el("dl", {}, items.map(card));
}
