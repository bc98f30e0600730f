// One source, sender, output, report or group, with its history and its slowest records.

import { isSameSubject } from "./address.js";
import { ask, askUnlessRefused } from "./api.js";
import { element } from "./dom.js";
import { count, counted, duration, groupLabel, hopLabel } from "./format.js";
import { historyChart, historyTable } from "./history.js";
import { incidentList } from "./incidents.js";
import { badge, card, facts, link, muted, note, time, timeAndAge } from "./parts.js";
import { outputFacts, senderFacts } from "./path.js";
import { hopDiagram, loadReport, reportCard } from "./report.js";

const backLink = () => element("nav", element("a", { href: "#" }, "← Overview"));

const waitingFact = (wait) => wait &&
  { label: "waiting", value: `${wait.records ? `${counted(wait.records, "record")} in ` : ""}${wait.place}, for ${duration(wait.age_ms)}` };

function countFacts(id, { plugins, waiting }) {
  const plugin = plugins.find((each) => each.id === id);
  return [
    waitingFact(waiting.find((wait) => wait.plugin_id === id && wait.age_ms >= 1000)),
    { label: "records in", value: count(plugin.in) },
    ...Object.entries(plugin.dropped).map(([reason, total]) => ({ label: `dropped as ${reason}`, value: count(total) })),
  ];
}

// How it is now: {kind, name, row, body}, without `row` if the daemon does not know it.
async function describe(subject, status) {
  const { now } = status;
  if ("group" in subject) {
    const { groups } = await ask("groups", { report: subject.report, search: subject.group });
    const row = groups.find((group) => group.name === subject.group);
    const { stamps } = status.monitors.find((monitor) => monitor.name === subject.report);
    const body = row && [hopDiagram(stamps, [row]), facts(
      { label: "last window with records", value: timeAndAge(row.window_end, now) },
      { label: "records in it", value: count(row.count) },
      { label: "total", value: [duration(row.total_ms), " ", muted("p99")] })];
    return { kind: ["Group of report ", link({ report: subject.report }, subject.report)], name: groupLabel(subject.group), row, body };
  }
  if ("sender" in subject) {
    const row = status.senders.find((sender) => sender.name === subject.sender);
    const body = row && facts(senderFacts(row, now), waitingFact(row.waiting), { label: "sends to", value: link({ source: row.source }, row.source) });
    return { kind: "Sender", name: subject.sender, row, body };
  }
  const [kind, name, rows] = "output" in subject ? ["Output", subject.output, status.outputs] : ["Source", subject.source, status.sources];
  const row = rows.find((each) => each.id === name);
  return { kind: row ? `${kind} of type ${row.type}` : kind, name, row, body: row && facts(row.hops ? outputFacts(row, now, muted(" p99")) : [], countFacts(name, status)) };
}

function recordItem(record) {
  const hops = Object.entries(record.hops).map(([name, ms]) => ({ label: hopLabel(name), value: duration(ms) }));
  return element("li.record", { "data-key": `${record.arrived} ${record.text}` },
    element("b.total", duration(record.total_ms)),
    facts(hops, { label: "arrived", value: time(record.arrived) }, record.tag && { label: "tag", value: record.tag },
      record.place && { label: record.place.shard, value: record.place.sequence_number }),
    element("pre", record.text),
    record.is_cut && note("This is only a part of the record."));
}

function recordsCard({ refusal, since, records }, subject) {
  if (refusal) return card("records", "Slowest records", note(refusal));
  return card("records", "Slowest records",
    element("ol", records.map(recordItem)),
    note(records.length > 0 ? "These are the slowest of its latest records, and of the last time that it was late. " : "None has been kept. ",
      "Records are kept in memory, since ", time(since), ". ",
      "group" in subject && [element("code", "lagline latency -c FILE --from 1h --records"), " finds the late ones in the stream."]));
}

function incidentsCard(subject, { incidents, now }) {
  const own = incidents.filter((incident) => isSameSubject(incident.about, subject));
  return own.length > 0 && card("own-incidents", "Its incidents", incidentList(own, now, "incidents", 3));
}

export async function loadSubject(subject, status) {
  const history = await askUnlessRefused("history", subject);
  if (history.refusal) return { title: "not found", render: () => [backLink(), card("missing", "Not found", note(history.refusal))] };
  if ("report" in subject && !("group" in subject)) {
    const report = await loadReport(status.monitors.find((monitor) => monitor.name === subject.report));
    return { title: subject.report, render: () => [backLink(), reportCard(report), incidentsCard(subject, status), card("history", "History", historyTable(history))] };
  }
  const [{ kind, name, row, body }, records] = await Promise.all([describe(subject, status), askUnlessRefused("records", subject)]);
  const head = () => element("section.card.verdict", { id: "subject", "data-status": row?.status ?? "idle" },
    element("p.kind", kind),
    element("h2.headline", badge(row?.status ?? "unknown"), " ", element("span", name)),
    element("p.reason", row ? row.reason : "The daemon does not know it, or has forgotten it."),
    body,
    historyChart(history, history.statistic === "p99" ? "The 99th percentile" : "The longest delay of any record"),
    historyTable(history));
  return { title: name, render: () => [backLink(), head(), incidentsCard(subject, status), recordsCard(records, subject)] };
}
