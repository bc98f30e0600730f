// The small pieces that every view is made of.

import { addressOf, option } from "./address.js";
import { element } from "./dom.js";
import { causeLabel, duration, moment } from "./format.js";

export const muted = (...children) => element("span.muted", ...children);
export const note = (...children) => element("p.note", ...children);
export const badge = (status) => element("span.badge", { "data-status": status }, status);
export const verdict = ({ status, cause }) => [badge(status), cause && [" ", muted(causeLabel(cause))]];
export const link = (subject, text) => (subject ? element("a", { href: addressOf(subject) }, text) : text);
export const time = (when) => element("time", { datetime: when }, moment(when));

export function timeAndAge(when, now) {
  if (!when) return "not known";
  const age = Math.max(0, new Date(now) - new Date(when));
  return [time(when), " ", element("span.muted.age", `(${age < 120e3 ? `${Math.round(age / 1e3)} s` : duration(age)} ago)`)];
}

export const card = (id, title, ...children) => element("section.card", { id, "data-key": id }, element("h2", title), children);

// Pairs of a label and a value. A pair that is false is left out.
export const facts = (...pairs) => element("dl.facts",
  pairs.flat().filter(Boolean).map(({ label, value }) => element("div", element("dt", label), element("dd", value))));

// These two keep their state in the address, as the option `name`.
export const searchBox = (name, label) =>
  element("input", { type: "search", name, value: option(name), placeholder: label, "aria-label": label, autocomplete: "off" });
export const optionButton = (name, value, text) =>
  element("button", { type: "button", name, value, "aria-pressed": option(name) === value }, text);
export const moreButton = (name, more, fewer) =>
  element("button", { type: "button", name, value: option(name) ? "" : "all" }, option(name) ? fewer : more);

// Each column is {heading, cell(row), kind}, where `kind` has the cell's classes, as in ".number". A narrow screen shows
// each heading beside its cell. `more(row)` may give a row's key, status and sentence.
export function table(columns, rows, more = () => ({})) {
  const head = columns.map(({ heading, kind = "" }) => element(`th${kind}`, { scope: "col" }, heading));
  const bodies = rows.map((row) => {
    const { key, status, sentence } = more(row);
    const cells = columns.map(({ heading, cell, kind = "" }) => element(`td${kind}`, { "data-label": heading }, cell(row)));
    return element("tbody", { "data-key": key, "data-status": status }, element("tr", cells),
      sentence && element("tr.sentence", element("td", { colspan: columns.length }, sentence)));
  });
  return element("table", element("thead", element("tr", head)), bodies);
}
