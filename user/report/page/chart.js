// Resident memory over time, as stacked bands: the main categories, and the rest as one.
"use strict";

const BAND_COLOURS = ["#4c7fe0", "#f29b4b", "#45b08c", "#e4655f", "#9678dc", "#e3c04c", "#4fb5d1"];
const REST_COLOUR = "#9aa3b1";
const TIME_STEPS = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400];

/** @typedef {{name: string, colour: string, values: number[]}} Band */
/** @typedef {{times: number[], bands: Band[]}} Series */

/**
 * @param {Point[]} timeline
 * @param {Process | undefined} process  All of them, if there is none.
 * @returns {Series}
 */
function makeSeries(timeline, process) {
  const points = timeline
    .map(({ elapsed, values }) => ({
      elapsed,
      values: values.filter(({ serial }) => !process || serial === process.serial),
    }))
    .filter(({ values }) => values.length > 0);
  /** @type {Map<string, number[]>} */
  const byName = new Map();
  points.forEach((point, index) => {
    for (const { name, resident } of point.values) {
      const values = byName.get(name) ?? points.map(() => 0);
      byName.set(name, values);
      values[index] += resident;
    }
  });
  /** @param {number[]} values */
  const swing = (values) => Math.max(...values) - Math.min(...values);
  // A small category that moves says more than a large one that does not.
  const all = [...byName].sort(
    ([, a], [, b]) => Math.max(...b) + 4 * swing(b) - Math.max(...a) - 4 * swing(a));
  const rest = all.splice(BAND_COLOURS.length);
  const bands = all.map(([name, values], index) => ({ name, values, colour: BAND_COLOURS[index] }));
  if (rest.length > 0) {
    const values = points.map((_, index) => sum(rest, ([, each]) => each[index]));
    bands.push({ name: `${rest.length} others`, colour: REST_COLOUR, values });
  }
  // With the steadiest at the bottom, a slope belongs to the band that it bounds.
  bands.sort((a, b) => swing(a.values) - swing(b.values));
  return { times: points.map(({ elapsed }) => elapsed), bands };
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
function addShape(tag, attributes, text = "") {
  const chart = byId("chart");
  const shape = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, String(value));
  shape.textContent = text;
  return chart.appendChild(shape);
}

/** @param {Series} series */
function drawChart({ times, bands }) {
  const chart = byId("chart");
  chart.replaceChildren();
  chart.onmousemove = chart.onmouseleave = null;
  const [left, right, top, bottom] = [56, chart.clientWidth - 16, 8, chart.clientHeight - 22];
  const [start, span] = [times[0], times[times.length - 1] - times[0]];
  if (!(span > 0)) {
    const middle = { x: (left + right) / 2, y: bottom / 2, "text-anchor": "middle" };
    addShape("text", middle, "A chart needs two reports; a shorter --interval gives more.");
    return;
  }

  const totals = times.map((_, index) => sum(bands, ({ values }) => values[index]));
  const sizeStep = 2 ** Math.ceil(Math.log2(Math.max(1024, ...totals) / 6));
  const ceiling = Math.ceil(Math.max(1, ...totals) / sizeStep) * sizeStep;
  /** @param {number} time */
  const x = (time) => left + ((time - start) / span) * (right - left);
  /** @param {number} size */
  const y = (size) => bottom - (size / ceiling) * (bottom - top);

  for (let size = 0; size <= ceiling; size += sizeStep) {
    addShape("line", { x1: left, x2: right, y1: y(size), y2: y(size) });
    addShape("text", { x: left - 8, y: y(size) + 4, "text-anchor": "end" }, formatSize(size));
  }
  const timeStep = TIME_STEPS.find((step) => span / step < 8) ?? Math.ceil(span / 691200) * 86400;
  for (let tick = Math.ceil(start / timeStep); tick * timeStep <= start + span; tick++) {
    const place = { x: x(tick * timeStep), y: bottom + 17, "text-anchor": "middle" };
    addShape("text", place, formatTime(tick * timeStep));
  }

  /** @param {number[]} sizes */
  const outline = (sizes) => sizes.map((size, index) => `${x(times[index])},${y(size)}`);
  let floor = times.map(() => 0);
  for (const { colour, values } of bands) {
    const roof = floor.map((size, index) => size + values[index]);
    const points = [...outline(roof), ...outline(floor).reverse()].join(" ");
    addShape("polygon", { points, fill: colour });
    floor = roof;
  }

  const cursor = addShape("line", { class: "cursor", y1: top, y2: bottom, visibility: "hidden" });
  chart.onmousemove = (event) => {
    const distances = times.map((time) => Math.abs(x(time) - event.offsetX));
    const index = distances.indexOf(Math.min(...distances));
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, String(x(times[index])));
    cursor.setAttribute("visibility", "visible");
    const lines = bands.map(({ name, colour, values }) =>
      withSwatch(colour, `${name}: ${formatSize(values[index])}`));
    const heading = `${formatSize(totals[index])} at ${formatTime(times[index])}`;
    showTooltip(event, [heading, ...lines.reverse()]);
  };
  chart.onmouseleave = () => {
    cursor.setAttribute("visibility", "hidden");
    hideTooltip();
  };
}
