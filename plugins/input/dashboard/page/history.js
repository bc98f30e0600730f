// A subject's past windows, as a chart and as a table.

import { option } from "./address.js";
import { chart } from "./chart.js";
import { element } from "./dom.js";
import { count, counted, duration, groupLabel, hopLabel, moment } from "./format.js";
import { badge, muted, note, optionButton, table, time } from "./parts.js";

const FEWEST_WINDOWS = 10;
const RECENT_WINDOWS = 120;
const MOST_ROWS = 60;
const MOST_OUTLIERS = 2;

const millis = (text) => new Date(text).getTime();

// The points and restarts in the range that the reader has chosen.
function inRange(history) {
  const to = millis(history.now);
  const points = history.points.map((point) => ({ ...point, start: millis(point.window_start), end: millis(point.window_end) }));
  const recent = to - RECENT_WINDOWS * history.window_ms;
  const hasOlder = points.length > 0 && points[0].end < recent;
  const showsAll = option("range") === "all" || points.at(-1)?.end < recent;
  const from = Math.min(Math.max(points[0]?.start ?? to, showsAll ? 0 : recent), to - FEWEST_WINDOWS * history.window_ms);
  const restarts = history.restarts.map((each) => ({ stopped: millis(each.stopped), started: millis(each.started) }));
  return { from, to, hasOlder, points: points.filter(({ end }) => end > from), restarts: restarts.filter(({ started }) => started > from) };
}

// The lines to draw, each with delayOf(point). None is added to another, since no record need have had such a sum.
function seriesOf(points) {
  const hops = Object.keys(points[0]?.hops ?? {}).map((name, i) => ({ label: hopLabel(name), colour: `series-${i % 6}`, delayOf: (point) => point.hops[name] }));
  return [
    ...hops,
    { label: "oldest waiting", colour: "stalled", isDashed: true, delayOf: (point) => point.waiting_ms },
    { label: "total", colour: "track", isArea: true, delayOf: (point) => point.total_ms },
  ].filter(({ delayOf }) => points.some((point) => delayOf(point) !== null));
}

// One ancient record must not set the scale for every other window.
function scaleOf(points, series, threshold) {
  const peaks = points.map((point) => ({ point, ms: Math.max(0, ...series.map(({ delayOf }) => delayOf(point))) })).sort((a, b) => b.ms - a.ms);
  const topWithout = (outliers) => Math.max(peaks[outliers]?.ms ?? 0, threshold ?? 0, 100);
  let outliers = Math.max(0, Math.min(MOST_OUTLIERS, peaks.length - 2));
  while (outliers > 0 && peaks[outliers - 1].ms < Math.max(30 * topWithout(outliers), 600e3)) --outliers;
  return { top: 2.5 * topWithout(outliers), outliers: peaks.slice(0, outliers) };
}

function describeRestarts(restarts) {
  const { stopped, started } = restarts.at(-1);
  const how = restarts.length === 1 ? "lagline restarted or reloaded at " : `lagline restarted or reloaded ${count(restarts.length)} times, last at `;
  return element("span.restarts", how, time(new Date(started).toISOString()), `, after a gap of ${duration(started - stopped)}. `);
}

export function historyChart(history, title) {
  const range = inRange(history);
  const series = seriesOf(range.points);
  const { top, outliers } = scaleOf(range.points, series, history.threshold_ms);
  const isMerged = range.points.some(({ start, end }) => end - start > 2 * history.window_ms);
  return element("div.history",
    element("div.bar", element("h3", title, " ", muted("in each window, on a logarithmic scale")),
      range.hasOlder && element("div.choice", optionButton("range", "", `Last ${duration(RECENT_WINDOWS * history.window_ms)}`), optionButton("range", "all", "All"))),
    range.points.length > 0 && chart({ ...range, series, top, threshold: history.threshold_ms, window: history.window_ms }, title),
    note(range.points.length > 0 ? `From ${moment(range.from)} to ${moment(range.to)}. The strip has each window's status. ` : "It has had no window with records yet. ",
      range.points.length > 0 && history.threshold_ms !== null && `The grey dashes are the threshold, ${duration(history.threshold_ms)}. `,
      isMerged && "Older points have the worst of several windows. ",
      range.points.some(({ status }) => status === null) && "Some windows had room only for worse ones. ",
      range.restarts.length > 0 && describeRestarts(range.restarts),
      outliers.map(({ point, ms }) => element("span.outlier", `▲ Off the scale: ${duration(ms)} at `, time(point.window_end), ". "))));
}

// The chart's figures, for a reader who cannot see it or cannot hover.
export function historyTable(history) {
  const { points } = inRange(history);
  const columns = [
    { heading: "window ended", kind: ".name", cell: (point) => time(point.window_end) },
    { heading: "status", kind: ".plain", cell: (point) => (point.status ? badge(point.status) : muted("not kept")) },
    ...seriesOf(points).map(({ label, delayOf }) => ({ heading: label, kind: ".number", cell: (point) => duration(delayOf(point)) })),
    { heading: "records", kind: ".number", cell: (point) => count(point.count ?? 0) },
    points.some((point) => point.group) && { heading: "slowest group", cell: (point) => point.count > 0 && groupLabel(point.group) },
  ];
  const latest = points.slice(-MOST_ROWS).reverse();
  return latest.length > 0 && element("details", element("summary", `The last ${counted(latest.length, "window")} as a table`),
    table(columns.filter(Boolean), latest, (point) => ({ key: point.end })));
}
