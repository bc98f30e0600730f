// Draws delays over time with Chart.js.

import { element, printable } from "./dom.js";
import { clock, duration, moment } from "./format.js";

const DELAY_TICKS = new Map([
  [1, "1 ms"], [10, "10 ms"], [100, "100 ms"], [1e3, "1 s"], [10e3, "10 s"], [60e3, "1 min"], [600e3, "10 min"],
  [3600e3, "1 h"], [86400e3, "1 d"], [30 * 86400e3, "30 d"], [365 * 86400e3, "365 d"],
]);
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400].map((seconds) => seconds * 1e3);

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// A view is made before it is on the page, so its charts wait here for drawCharts().
let waiting = [];

export function chart(plot, label) {
  waiting.push(plot);
  return element("div.chart", element("canvas", { role: "img", "aria-label": `${label} over time` }));
}

// Draws the restarts and the threshold behind the lines, and each window's status as a strip below them.
const marks = {
  id: "marks",
  beforeDatasetsDraw({ ctx, chartArea: { left, right, top, bottom }, scales, plot }) {
    if (!plot) return;
    const x = (time) => Math.min(right, Math.max(left, scales.x.getPixelForValue(time)));
    ctx.save();
    for (const { start, end, status } of plot.points) {
      ctx.fillStyle = colour(status ?? "line");
      ctx.fillRect(x(start), bottom + 3, Math.max(1, x(end) - x(start) + 0.5), 5);
    }
    let labelEnd = -Infinity;
    for (const { stopped, started } of plot.restarts) {
      ctx.fillStyle = colour("line");
      ctx.fillRect(x(stopped), top, x(started) - x(stopped), bottom - top);
      ctx.fillStyle = colour("muted");
      ctx.fillRect(x(started) - 1, top, 1.5, bottom - top);
      if (x(started) < labelEnd) continue;
      ctx.fillText("restart", Math.min(x(started) - 16, right - 36), top - 6);
      labelEnd = x(started) + 44;
    }
    if (plot.threshold) {
      const y = scales.y.getPixelForValue(plot.threshold);
      ctx.strokeStyle = colour("muted");
      ctx.setLineDash([4, 4]);
      ctx.strokeRect(left, y, right - left, 0);
    }
    ctx.restore();
  },
};

function timeTicks(scale) {
  const fewest = (scale.max - scale.min) / Math.max(2, scale.chart.width / 130);
  const step = TIME_STEPS.find((each) => each >= fewest) ?? Math.ceil(fewest / 86400e3) * 86400e3;
  scale.ticks = [];
  for (let value = Math.ceil(scale.min / step) * step; value <= scale.max; value += step) scale.ticks.push({ value });
}

function delayTicks(scale) {
  scale.ticks = [...DELAY_TICKS.keys()].filter((value) => value <= scale.max).map((value) => ({ value }));
}

const newChart = (canvas) => new Chart(canvas, {
  type: "line",
  plugins: [marks],
  options: {
    animation: false,
    maintainAspectRatio: false,
    layout: { padding: { top: 16 } },
    interaction: { mode: "index", intersect: false },
    scales: {
      x: { type: "linear", afterBuildTicks: timeTicks, grid: { display: false }, ticks: { maxRotation: 0, padding: 6, callback: clock } },
      y: { type: "logarithmic", min: 1, afterBuildTicks: delayTicks, grid: {}, ticks: { callback: (ms) => DELAY_TICKS.get(ms) } },
    },
    plugins: {
      legend: { position: "bottom", labels: { boxWidth: 10, boxHeight: 10 } },
      tooltip: {
        filter: ({ raw }) => raw.y !== null,
        callbacks: {
          title: (items) => items.slice(0, 1).map(({ raw }) => `${moment(raw.x)}: ${raw.point.status}`),
          label: ({ dataset, raw }) => `${dataset.label}: ${duration(raw.ms)}`,
          footer: (items) => items.slice(0, 1).filter(({ raw }) => raw.point.group).map(({ raw }) => `slowest: ${printable(raw.point.group)}`),
        },
      },
    },
  },
});

// No line is drawn across a time without windows.
function dataOf({ points, top, window }, delayOf) {
  return points.flatMap((point, i) => {
    const ms = delayOf(point);
    const gap = i > 0 && point.start - points[i - 1].end > window / 2 ? [{ x: point.start, y: null }] : [];
    return [...gap, { x: point.end, y: ms === null ? null : Math.min(Math.max(ms, 1), top), ms, point }];
  });
}

function draw(drawn, plot) {
  const isOffScale = ({ raw }) => raw?.ms > plot.top;
  // Lines take turns to have a dot, so that one does not hide another of the same height.
  const turn = Math.ceil(plot.points.length / 60);
  const hasDot = ({ dataIndex: i, datasetIndex, dataset: { data } }) =>
    i % (turn * plot.series.length) === turn * datasetIndex || (!data[i - 1]?.y && !data[i + 1]?.y);
  // A dataset that stays the same object stays hidden once the reader has hidden it.
  drawn.data.datasets = plot.series.map((series) => Object.assign(drawn.data.datasets.find(({ label }) => label === series.label) ?? {}, {
    label: series.label,
    data: dataOf(plot, series.delayOf),
    borderColor: colour(series.colour),
    backgroundColor: colour(series.isArea ? "area" : series.colour),
    borderWidth: series.isArea ? 1 : 1.5,
    borderDash: series.isDashed ? [3, 3] : [],
    fill: series.isArea && "start",
    clip: 8,
    pointStyle: (context) => (isOffScale(context) ? "triangle" : "circle"),
    pointRadius: (context) => (isOffScale(context) ? 6 : hasDot(context) && !series.isArea ? 3 : 0),
  }));
  drawn.plot = plot;
  const { scales, plugins } = drawn.options;
  Object.assign(scales.x, { min: plot.from, max: plot.to });
  scales.y.max = plot.top;
  scales.x.ticks.color = scales.y.ticks.color = plugins.legend.labels.color = colour("muted");
  scales.y.grid.color = scales.y.grid.borderColor = scales.x.grid.borderColor = colour("line");
  drawn.update();
}

export function drawCharts() {
  for (const drawn of Object.values(Chart.instances)) {
    if (!drawn.canvas.isConnected) drawn.destroy();
  }
  document.querySelectorAll("canvas").forEach((canvas, i) => draw(Chart.getChart(canvas) ?? newChart(canvas), waiting[i]));
  waiting = [];
}
