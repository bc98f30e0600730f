// A latency report: its verdict, its hops, its chart and its groups.

import { option } from "./address.js";
import { ask } from "./api.js";
import { element } from "./dom.js";
import {
  TROUBLES, causeLabel, count, counted, countsLabel, duration, groupLabel, isTrouble, namesLabel, sum, worstOf,
} from "./format.js";
import { historyChart } from "./history.js";
import { badge, link, moreButton, muted, note, searchBox, table, time, verdict } from "./parts.js";

const MOST_GROUPS = 20;
const MOST_GROUPS_IN_ALL = 2000;

// The verdict rests on the worst groups, whatever the reader has searched for.
export async function loadReport(monitor) {
  const report = monitor.name;
  const [worst, listed, history] = await Promise.all([
    ask("groups", { report }),
    ask("groups", { report, search: option("find_group"), limit: option("groups") ? MOST_GROUPS_IN_ALL : MOST_GROUPS }),
    ask("history", { report }),
  ]);
  return { monitor, worst, listed, history };
}

function hopsOf(stamps) {
  return stamps.slice(1).map((to, i) => ({ name: `${stamps[i]}_to_${to}`, label: `${stamps[i]} → ${to}` }));
}

// A blame spans several hops where the stamps between are missing.
function blamedSpan(stamps, blame) {
  for (const [from, first] of stamps.entries()) {
    const to = stamps.findIndex((last, i) => i > from && `${first}_to_${last}` === blame);
    if (to > 0) return { label: `${first} → ${stamps[to]}`, covers: (hop) => hop >= from && hop < to };
  }
  return { label: blame ?? "", covers: () => false };
}

// The groups in trouble, gathered by status and blame.
function troublesOf(stamps, groups) {
  const troubles = new Map();
  for (const group of groups.filter(isTrouble)) {
    const key = `${group.status} ${group.blame}`;
    if (!troubles.has(key)) troubles.set(key, { first: group, span: blamedSpan(stamps, group.blame), names: [] });
    if (group.name) troubles.get(key).names.push(group.name);
  }
  return [...troubles.values()];
}

// A stall may be no group's.
const verdictsOf = ({ monitor, worst }) => [...worst.groups, { ...monitor, name: "" }];

function describeTroubles(report, status) {
  const troubles = troublesOf(report.monitor.stamps, verdictsOf(report));
  const parts = troubles.map(({ first, span, names }) => {
    const what = first.status === status && span.label ? span.label : first.status + (span.label && ` in ${span.label}`);
    return names.length > 0 ? `${what} for ${namesLabel(names)}` : what;
  });
  const unlisted = sum(TROUBLES.map((each) => report.worst.left_out[each] ?? 0));
  return [...parts, ...(unlisted > 0 ? [`${count(unlisted)} more in trouble`] : [])].join("; ");
}

// Without group_by, the report's own verdict says so.
export function describeStopped({ monitor, worst }) {
  const all = worst.group_by.length > 0 ? worst.counts.stopped : 0;
  if (!all) return null;
  const names = monitor.stopped_groups.filter(Boolean).slice(0, all);
  return `Records have stopped coming from ${names.length > 0 ? namesLabel(names, 3, all) : counted(all, "group")}`;
}

// What the report comes to: {status, headline, sentence}.
export function standingOf(report) {
  const { monitor, worst } = report;
  const status = worstOf(verdictsOf(report));
  if (status) {
    // The table has each group's own sentence.
    const isTold = !isTrouble(monitor) || worst.groups.some((group) => group.reason === monitor.reason);
    return { status, headline: describeTroubles(report, status), sentence: !isTold && monitor.reason };
  }
  const { count: soFar, end, is_first: isFirst } = monitor.open_window;
  if (monitor.status === "idle" && (soFar > 0 || isFirst)) {
    const headline = soFar > 0 ? "Records are coming" : "Waiting for the first window";
    return { status: "pending", headline, sentence: [`${count(soFar)} so far. The verdict comes when the window ends`, end && [", at ", time(end)], "."] };
  }
  if (monitor.status === "idle") return { status: "idle", headline: "No records are coming", sentence: monitor.reason };
  const sentence = `No group's 99th percentile is above ${duration(monitor.threshold_ms)}.`;
  const stopped = describeStopped(report);
  if (stopped) return { status: "stopped", headline: stopped, sentence: `The others are on time. ${sentence}` };
  return { status: "ok", headline: "Records are on time", sentence };
}

// Each hop with the highest 99th percentile among `groups`, or with the trouble that it is blamed for.
export function hopDiagram(stamps, groups) {
  const troubles = troublesOf(stamps, groups);
  const items = hopsOf(stamps).map((hop, i) => {
    const blamed = troubles.find(({ span }) => span.covers(i))?.first;
    const isQueue = blamed?.waiting && (blamed.status === "stalled" || blamed.cause === "slow_consumer");
    const delays = (blamed ? [blamed] : groups).map((group) => group.hops?.[hop.name] ?? null).filter((ms) => ms !== null);
    const delay = isQueue ? `waiting ${duration(blamed.waiting.age_ms)}` : duration(delays.length > 0 ? Math.max(...delays) : null);
    const caption = blamed ? causeLabel(blamed.cause) ?? (blamed.status === "late" ? "the slow hop" : blamed.status) : "p99";
    return [
      element(blamed ? "li.hop.blamed" : "li.hop", { "data-key": hop.name, "data-status": blamed?.status, "data-series": i % 6 },
        element("div.delay", delay), element("div.arrow"), element("div.caption", caption)),
      element("li.stamp", stamps[i + 1]),
    ];
  });
  return element("ol.hops", { "aria-label": "The records' path, with each hop's 99th percentile" }, element("li.stamp", stamps[0]), items);
}

function groupTable({ monitor, listed }) {
  const delay = (group, ms, isBlamed) => element(isBlamed ? "span.blamed" : group.quiet_ms > 0 ? "span.muted" : "span", duration(ms));
  const columns = [
    { heading: listed.group_by.join(", ") || "group", kind: ".name", cell: (group) => link({ report: monitor.name, group: group.name }, groupLabel(group.name)) },
    { heading: "status", kind: ".plain", cell: verdict },
    { heading: "total", kind: ".number.total", cell: (group) => delay(group, group.total_ms, group.status === "late") },
    ...hopsOf(monitor.stamps).map((hop, i) => ({
      heading: hop.label,
      kind: ".number",
      cell: (group) => delay(group, group.hops[hop.name], blamedSpan(monitor.stamps, group.blame).covers(i)),
    })),
    { heading: "records", kind: ".number", cell: (group) => count(group.count) },
  ];
  return table(columns, listed.groups, (group) => ({ key: group.name, status: group.status, sentence: group.reason }));
}

function groups(report) {
  const { listed } = report;
  const all = sum(Object.values(listed.counts));
  const leftOut = sum(Object.values(listed.left_out));
  const search = option("find_group");
  const extent = search ? `${count(listed.groups.length + leftOut)} of ${count(all)} match. ` : leftOut > 0 ? `Showing ${count(listed.groups.length)} of ${count(all)}. ` : "";
  return element("div.groups",
    element("div.bar", element("h3", "Groups ", muted(countsLabel(listed.counts))), (all > 1 || search) && searchBox("find_group", "Find a name or a status")),
    listed.groups.length > 0 && groupTable(report),
    note(extent, leftOut > 0 && `Left out: ${countsLabel(listed.left_out)}. `,
      all === 0 ? "No group has had a window yet." : "Delays are the 99th percentiles of each group's last window with records. ",
      (leftOut > 0 || option("groups")) && moreButton("groups", "Show all", "Show fewer")));
}

export function reportCard(report) {
  const { monitor, worst, history } = report;
  const { status, headline, sentence } = standingOf(report);
  const current = worst.groups.filter((group) => isTrouble(group) || group.status === "ok");
  return element("section.card.verdict.report", { "data-key": monitor.name, "data-status": status },
    element("p.kind", "Report ", link({ report: monitor.name }, monitor.name), ` on stream ${monitor.stream}, in windows of ${duration(monitor.window_ms)}`),
    element("h2.headline", badge(status), " ", element("span", headline)),
    element("p.reason", sentence, monitor.absent_stamps.map((stamp) => ` No record has the stamp ${stamp}, so its hops are not judged.`)),
    hopDiagram(monitor.stamps, [...current, { ...monitor, name: "" }]),
    historyChart(history, "The slowest group's 99th percentile"),
    groups(report));
}
