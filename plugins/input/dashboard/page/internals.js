// What waits inside the daemon, and its plugins' counts.

import { element } from "./dom.js";
import { count, counted, duration, size, sum } from "./format.js";
import { card, muted, note, table } from "./parts.js";

function waiting(waits) {
  // Something is nearly always on its way.
  const rows = waits.filter((wait) => wait.age_ms >= 1000);
  const columns = [
    { heading: "place", kind: ".name", cell: (wait) => wait.place },
    { heading: "amount", kind: ".number", cell: (wait) => (wait.records ? counted(wait.records, "record") : wait.bytes ? size(wait.bytes) : "–") },
    { heading: "oldest", kind: ".number", cell: (wait) => duration(wait.age_ms) },
  ];
  return card("waiting", "Waiting now",
    rows.length > 0 ? table(columns, rows, (wait) => ({ sentence: wait.why })) : note("Nothing has waited for as much as a second."));
}

function consumers(rows) {
  const chip = ({ shard, lag_ms: lag }) =>
    element(lag >= 1000 ? "span.shard.behind" : "span.shard", muted(`${Number(shard.split("-")[1])}: `), duration(lag));
  return rows.length > 0 && card("consumers", "Consumers", table([
    { heading: "consumer", kind: ".name", cell: (each) => [each.consumer, muted(` on ${each.stream}`)] },
    { heading: "lag by shard", cell: (each) => element("div.shards", each.shards.map(chip)) },
    { heading: "unread", kind: ".number", cell: (each) => count(each.unread) },
  ], rows));
}

function plugins(rows) {
  const place = (plugin) => ["input", "filter", "output", "stream"].indexOf(plugin.category);
  const columns = [
    { heading: "plugin", kind: ".name", cell: (plugin) => [plugin.id, " ", muted(plugin.category)] },
    { heading: "in", kind: ".number", cell: (plugin) => count(plugin.in) },
    { heading: "out", kind: ".number", cell: (plugin) => count(plugin.out) },
    { heading: "dropped", kind: ".number", cell: (plugin) => count(sum(Object.values(plugin.dropped))) },
  ];
  const named = ({ events, dropped }) => Object.entries({ ...events, ...dropped }).map(([name, total]) => `${name} ${count(total)}`);
  return card("plugins", "Plugins",
    table(columns, [...rows].sort((a, b) => place(a) - place(b)), (plugin) => ({ sentence: named(plugin).join(", ") })));
}

export const internals = (status) =>
  element("div.halves", element("div", waiting(status.waiting), consumers(status.consumers)), element("div", plugins(status.plugins)));
