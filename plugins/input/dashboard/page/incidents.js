import { option } from "./address.js";
import { element } from "./dom.js";
import { causeLabel, count, counted, duration, hopLabel } from "./format.js";
import { badge, card, link, moreButton, muted, note, time, timeAndAge } from "./parts.js";

const MOST_OPEN = 10;
const MOST_PAST = 3;
const TRENDS = { better: "getting better", steady: "not changing", worse: "getting worse" };

export const isOpen = (incident) => incident.until === null;

function incidentItem(incident, now) {
  const { id, status, about, subject, blame, cause, trend, since, until, ending, reason } = incident;
  const where = [blame && hopLabel(blame), cause && causeLabel(cause)].filter(Boolean).join(" · ");
  const course = isOpen(incident)
    ? [element("span.trend", { "data-trend": trend }, TRENDS[trend] ?? "trend not known"), element("span", "since ", timeAndAge(since, now))]
    : [element("span", `${ending} after ${duration(new Date(until) - new Date(since))}`), element("span", "began ", time(since))];
  return element("li.incident", { "data-key": id },
    element("p.what", badge(status), element("b.subject", link(about, subject)), muted(where)),
    element("p.course", course),
    element("p.reason", reason));
}

// The first `most`, or all once the reader has asked for them.
export function incidentList(incidents, now, name, most = MOST_OPEN) {
  const listed = option(name) ? incidents : incidents.slice(0, most);
  return [
    incidents.length > 0 && element("ul.incidents", listed.map((each) => incidentItem(each, now))),
    incidents.length > most && note(moreButton(name, `Show the other ${count(incidents.length - most)}`, "Show fewer")),
  ];
}

export function incidentsHeadline({ incidents }) {
  const open = incidents.filter(isOpen).length;
  return open === 0 ? "No incident is open" : counted(open, "open incident");
}

// `doubts` are a status and a sentence each, about what is no incident, but no reason to be at ease either.
export function openIncidents(status, worst, doubts) {
  const open = status.incidents.filter(isOpen);
  const untold = status.problems.filter((problem) => !open.some((incident) => incident.reason === problem));
  return element("section.card.verdict", { id: "incidents", "data-status": worst },
    element("h2.headline", incidentsHeadline(status)),
    incidentList(open, status.now, "open"),
    [...untold.map((problem) => ["unhealthy", problem]), ...doubts]
      .map(([name, sentence]) => element("p.doubt", badge(name), " ", sentence)));
}

export function pastIncidents({ incidents, now }) {
  const past = incidents.filter((each) => !isOpen(each));
  return card("past", ["Past incidents ", muted(past.length > 0 ? "latest first" : "none has closed")],
    incidentList(past, now, "past", MOST_PAST));
}
