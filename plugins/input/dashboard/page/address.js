// All that the page shows is named after the # of its address, so that an address can be shared.

const SUBJECT_PARAMETERS = ["source", "sender", "output", "report", "group"];

const parameters = () => new URLSearchParams(location.hash.slice(1));

export const option = (name) => parameters().get(name) ?? "";

// As the API names it: {output: "archive"}, or {report: "latency", group: "cart"}. Null on the overview.
export function currentSubject() {
  const named = [...parameters()].filter(([name]) => SUBJECT_PARAMETERS.includes(name));
  return named.length > 0 ? Object.fromEntries(named) : null;
}

export const addressOf = (subject) => `#${new URLSearchParams(subject)}`;
export const isSameSubject = (a, b) => SUBJECT_PARAMETERS.every((name) => a?.[name] === b?.[name]);

// It makes no entry in the browser's history. An empty value takes the option out.
export function setOption(name, value) {
  const changed = parameters();
  if (value) changed.set(name, value);
  else changed.delete(name);
  history.replaceState(null, "", `#${changed}`);
}
