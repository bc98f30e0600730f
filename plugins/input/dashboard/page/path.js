// The way from the senders through this daemon's sources to its destinations.

import { option } from "./address.js";
import { element } from "./dom.js";
import { TROUBLES, countsLabel, duration, hopLabel, isTrouble } from "./format.js";
import { isOpen } from "./incidents.js";
import { card, facts, link, moreButton, muted, note, searchBox, timeAndAge, verdict } from "./parts.js";

const MOST_PLACES = 6;
const MOST_PLACES_IN_ALL = 500;

export const senderFacts = (sender, now) => [
  { label: "last seen", value: timeAndAge(sender.last_seen, now) },
  sender.is_lagline && { label: "complete until", value: timeAndAge(sender.complete_until, now) },
];

export const outputFacts = (output, now, unit) => [
  { label: "complete until", value: timeAndAge(output.complete_until, now) },
  ...Object.entries(output.hops).filter(([, hop]) => hop.p99_ms !== null)
    .map(([name, hop]) => ({ label: hopLabel(name), value: [duration(hop.p99_ms), unit] })),
];

function countStatuses(rows) {
  const counts = {};
  for (const { status } of rows) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

function place(kind, row, pairs, incidents) {
  const name = row.name ?? row.id;
  const isTold = incidents.some((each) => isOpen(each) && each.about?.[kind] === name);
  return element("li.place", { "data-key": name, "data-status": row.status },
    element("p.what", element("b", link({ [kind]: name }, name)), row.type !== name && muted(row.type), element("span", verdict(row))),
    facts(pairs),
    isTrouble(row) && !isTold && element("p.reason", row.reason));
}

function column(kind, title, rows, factsOf, { incidents, now }) {
  const rank = (row) => (isTrouble(row) ? TROUBLES.indexOf(row.status) : TROUBLES.length);
  const search = option(`find_${kind}`).toLowerCase();
  const found = rows.filter((row) => (row.name ?? row.id).toLowerCase().includes(search) || row.status === search)
    .sort((a, b) => rank(a) - rank(b));
  const most = option(`${kind}s`) ? MOST_PLACES_IN_ALL : MOST_PLACES;
  return element("div.column", { id: `${kind}s`, "data-key": kind },
    element("h3", title, " ", muted(countsLabel(countStatuses(rows)))),
    (rows.length > MOST_PLACES || search) && searchBox(`find_${kind}`, `Find a ${kind}`.replace("a o", "an o")),
    element("ul", found.slice(0, most).map((row) => place(kind, row, factsOf(row, now), incidents))),
    found.length === 0 && note(search ? "None matches." : "There is none."),
    found.length > MOST_PLACES && note(found.length > most && `Left out: ${countsLabel(countStatuses(found.slice(most)))}. `,
      moreButton(`${kind}s`, "Show more", "Show fewer")));
}

export function path(status) {
  return card("path", ["From senders to destinations ", muted("with the 99th percentiles of the outputs' hops")], element("div.columns",
    status.senders.length > 0 && column("sender", "Senders", status.senders, senderFacts, status),
    column("source", "Sources", status.sources, () => [], status),
    column("output", "Outputs", status.outputs, outputFacts, status)));
}
