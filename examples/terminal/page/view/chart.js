// A line chart. Numbers only place things: each label is a text from the backend.

import { el, isolated, svg } from "./dom.js";

const numberOf = ({ value }) => (value === null || value === "" ? NaN : Number(value));

/** Returns a function that places a value between 0 and 100. */
function scale(values) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return (value) => (high === low ? 50 : (100 * (value - low)) / (high - low));
}

/** Returns null if there is nothing to plot. The points come sorted by x. */
export function chart({ title, truncated, series = [], points = [] }) {
  const plotted = points.flatMap((p) => p.y).filter((y) => Number.isFinite(numberOf(y)));
  if (plotted.length === 0) return null;
  plotted.sort((a, b) => numberOf(a) - numberOf(b));

  // An axis that is not numeric, such as one of symbols, is spaced evenly.
  const numeric = points.every((p) => Number.isFinite(numberOf(p.x)));
  const positions = points.map((p, i) => (numeric ? numberOf(p.x) : i));
  const xs = positions.map(scale(positions));
  const up = scale(plotted.map(numberOf));
  const yOf = (value) => (Number.isFinite(value) ? 100 - up(value) : NaN);

  const rule = (y, name) => svg("path", { class: name, d: `M0 ${y}H100` });
  const crossesZero = numberOf(plotted[0]) < 0 && numberOf(plotted.at(-1)) > 0;
  const lines = series.map((_, n) =>
    svg("path", { class: `line hue-${n % 4}`, d: trace(xs, points.map((p) => yOf(numberOf(p.y[n])))) }));
  const cursor = svg("path", { class: "cursor" });
  const plot = svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": title, tabindex: 0 },
    [0, 100].map((y) => rule(y, "grid")), crossesZero && rule(yOf(0), "zero"), cursor, lines);

  const readout = el("div", { class: "readout", "aria-live": "off" });
  let selected;
  /** Shows one point's values and date, or with no index only the names of the series. */
  function select(index) {
    selected = index;
    const point = points[index];
    cursor.setAttribute("d", point ? `M${xs[index]} 0V100` : "");
    readout.replaceChildren(
      ...series.map(({ label }, n) =>
        el("span", { class: `key hue-${n % 4}` }, isolated(label), point && el("strong", {}, isolated(point.y[n].text)))),
      el("small", {}, point && isolated(point.x.text)));
  }
  // The last point of a truncated series is not its closing figure, so it is not shown unasked.
  const lastIndex = points.length - 1;
  const reset = () => select(truncated ? undefined : lastIndex);
  reset();
  plot.onpointerleave = ({ pointerType }) => {
    if (pointerType !== "touch") reset();
  };
  plot.onblur = reset;
  plot.onpointerdown = plot.onpointermove = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    const distance = (i) => Math.abs(xs[i] - (100 * (clientX - left)) / width);
    select(xs.reduce((best, _, i) => (distance(i) < distance(best) ? i : best), 0));
  };
  plot.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) select(selected === undefined ? 0 : Math.max(0, Math.min(lastIndex, selected + step)));
  };

  const axis = (name, ends) => el("div", { class: name }, [...new Set(ends)].map(isolated));
  return el("div", {}, readout,
    el("div", { class: "plot", dir: "ltr" }, // time runs to the right in any language
      axis("y-axis", [plotted.at(-1).text, plotted[0].text]), plot, axis("x-axis", [points[0].x.text, points.at(-1).x.text])));
}

/** A missing value breaks the line, because it is not zero. A point on its own shows as a dot. */
function trace(xs, ys) {
  return ys.map((y, i) => (Number.isFinite(y) ? `${Number.isFinite(ys[i - 1]) ? "L" : "M"}${xs[i]} ${y}h0` : "")).join("");
}
