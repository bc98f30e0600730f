"use strict";

// Names and reasons hold text from logs. All of it reaches the page through append() and textContent, never as HTML.

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;
const FEWEST_BARS = 30;
const HOP_COLOURS = 6;
const MOST_INCIDENTS = 50;
const MOST_SENDERS = 20;
const MOST_NAMES = 2;
// From the worst to the best.
const TROUBLES = ["dropping", "stalled", "silent", "late", "skewed", "unmeasured"];
const PATH_HOPS = ["event_to_read", "read_to_delivery"];
// Any other cause is shown as it is, since a dropping plugin's is the name of a counter.
const CAUSES = {
  back_pressure: "back pressure",
  catching_up: "catching up",
  slow_consumer: "slow consumer",
  zone: "time zone",
  clock: "wrong clock",
  sender_away: "sender was away",
  own_downtime: "lagline was down",
  slow_destination: "slow destination",
  destination_down: "destination down",
  destination_refuses: "destination refuses",
  cannot_read: "cannot read",
  disk_fails: "disk fails",
  disk_full: "disk full",
  stranded_records: "stranded records",
  too_many_senders: "too many senders",
};

const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const hopColour = (index) => colour(`hop-${index % HOP_COLOURS}`);
const count = (number) => number.toLocaleString("en-US");
const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
const causeLabel = (cause) => (Object.hasOwn(CAUSES, cause) ? CAUSES[cause] : cause);
const hopLabel = (name) => name.replace("_to_", " → ");
const worstOf = (rows) => TROUBLES.find((status) => rows.some((row) => row.status === status));

// The time of day alone would mislead about another day.
function moment(time, now) {
  const day = (each) => new Date(each).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric" });
  return day(time) === day(now) ? clock(time) : `${day(time)} ${clock(time)}`;
}

function duration(ms) {
  if (ms === null || ms === undefined) return "–";
  const size = Math.abs(ms);
  if (size < 1000) return `${Math.round(ms)} ms`;
  if (size < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  if (size < 7200e3) return `${(ms / 60e3).toFixed(1)} min`;
  if (size < 172800e3) return `${(ms / 3600e3).toFixed(1)} h`;
  return `${(ms / 86400e3).toFixed(1)} d`;
}

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function withStatus(made, status) {
  made.dataset.status = status;
  return made;
}

const badge = (status) => withStatus(element("span", "badge", status), status);
const cell = (...children) => element("td", "", ...children);
const numberCell = (text, className = "") => element("td", `number ${className}`, text);

// Replacing what has not changed would end the reader's selection every second.
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.cloneNode(false).isEqualNode(fresh.cloneNode(false))) return old.replaceWith(fresh);
  const children = [...fresh.childNodes];
  if (children.length !== old.childNodes.length) return old.replaceChildren(...children);
  children.forEach((child, i) => update(old.childNodes[i], child));
}

function show(parent, ...children) {
  const fresh = parent.cloneNode(false);
  fresh.append(...children);
  update(parent, fresh);
}

function table(headings, rows, otherwise) {
  if (rows.length === 0) return element("p", "muted", otherwise);
  const isNumber = (column) => rows[0].children[column].classList.contains("number");
  const head = element("tr", "", ...headings.map((text, column) => element("th", isNumber(column) ? "number" : "", text)));
  return element("table", "", element("thead", "", head), element("tbody", "", ...rows));
}

// A table of `entries`, each a row of `cells` and, below that, its sentence.
function showEntries(box, headings, entries, cells, { most = Infinity, otherwise = "", rest = "" }) {
  const rows = entries.slice(0, most).flatMap((entry) => {
    const row = withStatus(element("tr", "entry", ...cells(entry)), entry.status);
    if (!entry.reason) return [row];
    const sentence = Object.assign(cell(element("p", "", entry.reason)), { colSpan: headings.length });
    return [row, element("tr", "detail muted", sentence)];
  });
  const leftOut = entries.length - most;
  show(box, table(headings, rows, otherwise),
    ...(leftOut > 0 ? [element("p", "muted left-out", `${count(leftOut)} more ${rest}; api/status lists them.`)] : []));
}

const statusCell = ({ status, cause }) => cell(badge(status), element("span", "muted", cause ? ` ${causeLabel(cause)}` : ""));

function agoCell(time, now) {
  if (!time) return numberCell("not known", "muted");
  const age = duration(Math.max(0, new Date(now) - new Date(time)));
  return element("td", "number", moment(time, now), element("span", "muted", ` ${age} ago`));
}

function showIncidents({ incidents, now }, worst) {
  const describe = (each) => [cell(each.subject), cell(badge(each.status)), cell(hopLabel(each.blame ?? "–")),
    cell(causeLabel(each.cause ?? "–"))];
  const headings = ["subject", "status", "blame", "cause", "since"];
  const open = incidents.filter((each) => each.until === null);
  withStatus(byId("summary"), worst ?? "ok").hidden = false;
  show(byId("open-count"),
    open.length === 0 ? "No incident is open" : `${count(open.length)} open incident${open.length > 1 ? "s" : ""}`);
  showEntries(byId("incidents"), headings, open, (each) => [...describe(each), agoCell(each.since, now)],
    { most: MOST_INCIDENTS, rest: "open, none of them worse" });

  const past = incidents.filter((each) => each.until !== null);
  showEntries(byId("past"), [...headings, "lasted", "ending"], past, (each) => [...describe(each),
    numberCell(moment(each.since, now)), numberCell(duration(new Date(each.until) - new Date(each.since))), cell(each.ending)],
  { most: MOST_INCIDENTS, otherwise: "None has closed.", rest: "before these" });
}

// An open incident has told the sentence already.
function withoutToldReasons(rows, incidents) {
  const shown = incidents.filter((each) => each.until === null).slice(0, MOST_INCIDENTS);
  const told = new Set(shown.map((each) => `${each.status} ${each.subject}`));
  return rows.map((row) => (told.has(`${row.status} ${row.id ?? row.name}`) ? { ...row, reason: null } : row));
}

function showOutputs({ outputs, incidents, now }) {
  const rank = ({ status }) => (TROUBLES.includes(status) ? TROUBLES.indexOf(status) : TROUBLES.length);
  const rows = withoutToldReasons(outputs, incidents).sort((a, b) => rank(a) - rank(b));
  showEntries(byId("outputs"), ["output", "status", ...PATH_HOPS.map(hopLabel), "complete until"], rows, (each) => [
    cell(each.id), statusCell(each), ...PATH_HOPS.map((hop) => numberCell(duration(each.hops[hop].p99_ms))),
    agoCell(each.complete_until, now),
  ], { otherwise: "This config has no output." });
}

// The daemon lists the worst first.
function showSenders({ senders, incidents, now }) {
  byId("senders-card").hidden = senders.length === 0;
  const counts = new Map();
  for (const { status } of senders) counts.set(status, (counts.get(status) ?? 0) + 1);
  show(byId("sender-counts"), [...counts].map(([status, alike]) => `${count(alike)} ${status}`).join(", "));
  const rows = withoutToldReasons(senders, incidents);
  showEntries(byId("senders"), ["sender", "status", "source", "last seen", "complete until"], rows, (each) => [
    cell(each.name), statusCell(each), cell(each.source), agoCell(each.last_seen, now), agoCell(each.complete_until, now),
  ], { most: MOST_SENDERS, rest: "left out, none of them worse" });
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

function groupName(group) {
  const values = Object.values(group);
  return values.length === 0 ? "(all)" : values.map((value) => (value === null ? "(none)" : String(value))).join(", ");
}

// The groups in trouble, gathered by status and blame, with the report's own verdict first.
function troublesOf(monitor) {
  const troubles = new Map();
  for (const row of [monitor, ...monitor.groups].filter((each) => TROUBLES.includes(each.status))) {
    const key = `${row.status} ${row.blame}`;
    if (!troubles.has(key)) troubles.set(key, { verdict: row, span: blamedSpan(monitor.stamps, row.blame), groups: [] });
    if (row !== monitor) troubles.get(key).groups.push(row);
  }
  return [...troubles.values()];
}

function showPath(list, monitor) {
  const troubles = troublesOf(monitor);
  const items = [element("li", "stamp", monitor.stamps[0])];
  hopsOf(monitor.stamps).forEach((hop, i) => {
    const { verdict, groups = [] } = troubles.find(({ span }) => span.covers(i)) ?? {};
    const isQueue = verdict?.waiting && (verdict.status === "stalled" || verdict.cause === "slow_consumer");
    const worst = groups[0] ?? monitor.groups.find((row) => row.count > 0);
    const delay = isQueue ? `waiting ${duration(verdict.waiting.age_ms)}` : duration(worst?.hops[hop.name].p99_ms);
    const note = verdict ? causeLabel(verdict.cause) ?? (verdict.status === "late" ? "the slow hop" : verdict.status) : "p99";
    const item = element("li", verdict ? "hop blamed" : "hop",
      element("div", "delay", delay), element("div", "arrow"), element("div", "note", note));
    if (verdict) withStatus(item, verdict.status);
    item.dataset.hop = hop.name;
    item.style.setProperty("--colour", hopColour(i));
    items.push(item, element("li", "stamp", monitor.stamps[i + 1]));
  });
  show(list, ...items);
}

function showGroups(box, monitor) {
  const hops = hopsOf(monitor.stamps);
  const rows = monitor.groups.map((row) => {
    const blamed = blamedSpan(monitor.stamps, row.blame);
    const line = element("tr", "",
      cell(groupName(row.group)),
      statusCell(row),
      numberCell(count(row.count)),
      ...hops.map((hop, i) => numberCell(duration(row.hops[hop.name].p99_ms), blamed.covers(i) ? "blamed" : "")),
      numberCell(duration(row.total.p99_ms)));
    line.title = row.reason ?? "";
    return withStatus(line, row.status);
  });
  const fields = Object.keys(monitor.groups[0]?.group ?? {}).join(", ") || "group";
  show(box, table([fields, "status", "records", ...hops.map((hop) => hop.label), "total"], rows, "No window has ended yet."));
}

// Draws the threshold across the bars, and each window's verdict as a strip below them.
const verdictMarks = {
  id: "verdictMarks",
  afterDatasetsDraw({ ctx, chartArea, scales, monitor }) {
    if (!monitor) return;
    ctx.save();
    const y = scales.y.getPixelForValue(monitor.threshold_ms);
    if (y >= chartArea.top) {
      ctx.strokeStyle = ctx.fillStyle = colour("muted");
      ctx.setLineDash([4, 4]);
      ctx.strokeRect(chartArea.left, y, chartArea.width, 0);
      ctx.fillText(`threshold ${duration(monitor.threshold_ms)}`, chartArea.left + 4, y - 8);
    }
    const slots = scales.x.getLabels().length;
    const width = chartArea.width / slots;
    monitor.history.forEach((window, i) => {
      ctx.fillStyle = colour(window.status);
      ctx.fillRect(chartArea.left + (slots - monitor.history.length + i) * width, chartArea.bottom + 3, width - 1, 4);
    });
    ctx.restore();
  },
};

function newChart(canvas) {
  return new Chart(canvas, {
    type: "bar",
    plugins: [verdictMarks],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      datasets: { bar: { categoryPercentage: 1, barPercentage: 0.85 } },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 60, padding: 4 } },
        y: { stacked: true, min: 0, suggestedMax: 10, grid: {}, ticks: { maxTicksLimit: 5, callback: duration } },
      },
      plugins: {
        legend: { align: "end", labels: { boxWidth: 10, boxHeight: 10 } },
        tooltip: {
          filter: (item) => item.raw !== null,
          callbacks: { label: (item) => `${item.dataset.label}: ${duration(item.raw)}` },
        },
      },
    },
  });
}

function showChart(chart, monitor) {
  const missing = Math.max(0, FEWEST_BARS - monitor.history.length);
  const series = (value) => [...Array(missing).fill(null), ...monitor.history.map(value)];
  const wanted = hopsOf(monitor.stamps).map((hop, i) => ({
    label: hop.label,
    backgroundColor: hopColour(i),
    data: series((window) => window.p99_ms[hop.name] && Math.max(0, window.p99_ms[hop.name])),
  }));
  if (monitor.history.some((window) => window.stalled_ms !== null)) {
    wanted.push({ label: "waiting in a stall", backgroundColor: colour("stalled"), data: series((window) => window.stalled_ms) });
  }
  // A dataset that stays the same object stays hidden once the reader has hidden it.
  chart.data.datasets = wanted.map((dataset, i) => Object.assign(chart.data.datasets[i] ?? {}, dataset));
  chart.data.labels = series((window) => clock(window.window_end)).map((label) => label ?? "");
  chart.monitor = monitor;
  const { scales, plugins } = chart.options;
  scales.x.ticks.color = scales.y.ticks.color = plugins.legend.labels.color = colour("muted");
  scales.y.grid.color = scales.y.grid.borderColor = scales.x.grid.borderColor = colour("line");
  chart.update();
}

function headline(monitor) {
  if (monitor.status === "ok") return "Records are on time";
  if (monitor.status === "idle") return "No records are coming";
  const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
  const all = sum(Object.values(monitor.group_counts));
  const troubles = troublesOf(monitor);
  const parts = troubles.map(({ verdict, span, groups }) => {
    const names = groups.slice(0, MOST_NAMES).map((row) => groupName(row.group)).join(", ");
    const others = groups.length > MOST_NAMES ? ` and ${count(groups.length - MOST_NAMES)} more` : "";
    const isTheBadges = verdict.status === monitor.status && span.label;
    const what = isTheBadges ? span.label : verdict.status + (span.label && ` in ${span.label}`);
    return groups.length > 0 && names !== "(all)" && (groups.length < all || !span.label) ? `${what} for ${names}${others}` : what;
  });
  // Only the worst groups are listed, so the hops of the others are not known here.
  const unlisted = sum(TROUBLES.map((status) => monitor.group_counts[status] ?? 0)) - sum(troubles.map(({ groups }) => groups.length));
  if (unlisted > 0) parts.push(`${count(unlisted)} more not listed`);
  return parts.join("; ");
}

const views = new Map();

function showMonitor(monitor) {
  if (!views.has(monitor.name)) {
    const made = byId("monitors").appendChild(byId("monitor").content.firstElementChild.cloneNode(true));
    views.set(monitor.name, { card: made, chart: newChart(made.querySelector("canvas")) });
  }
  const { card, chart } = views.get(monitor.name);
  const part = (name) => card.querySelector(`.${name}`);
  withStatus(card, monitor.status);
  show(part("headline"), badge(monitor.status), headline(monitor));
  const absent = monitor.absent_stamps.map((stamp) => ` No record has the stamp ${stamp}, so its hops are not judged.`);
  show(part("reason"), monitor.reason ?? `No group's 99th percentile is above ${duration(monitor.threshold_ms)}.`,
    ...absent);
  show(part("settings"), `${monitor.name} · stream ${monitor.stream} · windows of ${duration(monitor.window_ms)}`);
  const counts = Object.entries(monitor.group_counts).filter(([, groups]) => groups > 0).reverse();
  show(part("counts"), counts.map(([status, groups]) => `${count(groups)} ${status}`).join(", "));
  showPath(part("path"), monitor);
  showGroups(part("groups"), monitor);
  showChart(chart, monitor);
}

function showMonitors(monitors) {
  for (const [name, view] of views) {
    if (monitors.some((monitor) => monitor.name === name)) continue;
    view.chart.destroy();
    view.card.remove();
    views.delete(name);
  }
  monitors.forEach(showMonitor);
  byId("no-monitors").hidden = monitors.length > 0;
}

function showWaiting(waits) {
  // Something is nearly always on its way.
  const rows = waits.filter((wait) => wait.age_ms >= 1000).map((wait) => element("tr", "",
    cell(wait.place, element("div", "muted", wait.why ?? "")),
    numberCell(wait.records ? `${count(wait.records)} records` : wait.bytes ? size(wait.bytes) : "–"),
    numberCell(duration(wait.age_ms))));
  show(byId("waiting"), table(["place", "amount", "oldest"], rows, "Nothing has waited for as much as a second."));
}

function showConsumers(consumers) {
  const chip = ({ shard, lag_ms: lag }) => {
    const number = element("span", "muted", `${Number(shard.split("-")[1])}: `);
    return Object.assign(element("span", lag >= 1000 ? "shard behind" : "shard", number, duration(lag)), { title: shard });
  };
  const rows = consumers.map((each) => element("tr", "",
    cell(each.consumer, element("span", "muted", ` on ${each.stream}`)),
    cell(element("div", "shards", ...each.shards.map(chip))),
    numberCell(count(each.unread))));
  show(byId("consumers"), table(["consumer", "lag per shard", "unread"], rows, "Nothing reads a stream."));
}

function showPlugins(plugins) {
  const place = (plugin) => ["input", "filter", "output", "stream"].indexOf(plugin.category);
  const rows = plugins.sort((a, b) => place(a) - place(b)).map((plugin) => {
    const named = Object.entries({ ...plugin.events, ...plugin.dropped });
    return element("tr", "",
      cell(plugin.id, element("div", "muted", named.map(([name, total]) => `${name} ${count(total)}`).join(", "))),
      element("td", "muted", plugin.category),
      numberCell(count(plugin.in)),
      numberCell(count(plugin.out)),
      numberCell(count(Object.values(plugin.dropped).reduce((sum, each) => sum + each, 0))));
  });
  show(byId("plugins"), table(["plugin", "kind", "in", "out", "dropped"], rows, ""));
}

let lastAnswer = null;

// These would change the order in which the text around them is shown, or hide in it.
const controls = /[\u0000-\u001f\u007f-\u009f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

function escapeControls(key, value) {
  const escapeOf = (control) => `\\u${control.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return typeof value === "string" ? value.replace(controls, escapeOf) : value;
}

async function ask() {
  // fetch() refuses an address with a password in it, which a relative one would inherit.
  const address = new URL("api/status", location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return JSON.parse(await response.text(), escapeControls);
}

async function refresh() {
  const status = await ask().catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle("offline", !status);
  if (!status) {
    document.title = "no answer · lagline";
    return show(byId("connection"), `The daemon does not answer${lastAnswer ? `; this is from ${clock(lastAnswer)}` : ""}`);
  }
  lastAnswer = status.now;
  show(byId("connection"), `Live at ${clock(status.now)}`);
  show(byId("node"), `on ${status.node_name}`);
  const verdicts = [...status.incidents.filter((each) => each.until === null), ...status.monitors];
  const worst = worstOf(verdicts) ?? (status.problems.length > 0 ? "unhealthy" : null);
  document.title = worst ? `${worst} · lagline` : "lagline";
  const untold = status.problems.filter((problem) => !verdicts.some((verdict) => verdict.reason === problem));
  byId("problems").hidden = untold.length === 0;
  show(byId("problems"), ...untold.map((problem) => element("li", "", problem)));
  showIncidents(status, worst);
  showOutputs(status);
  showSenders(status);
  showMonitors(status.monitors);
  showWaiting(status.waiting);
  showConsumers(status.consumers);
  showPlugins(status.plugins);
}

refresh();
