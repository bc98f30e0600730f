// Figures, times and the API's names, in words.

// From the worst to the best.
export const TROUBLES = ["dropping", "stalled", "silent", "late", "skewed", "unmeasured"];

export const isTrouble = (row) => TROUBLES.includes(row.status);
export const worstOf = (rows) => TROUBLES.find((status) => rows.some((row) => row.status === status));

// Any other cause is shown as it is, since a dropping plugin's is the name of a counter.
const CAUSES = new Map(Object.entries({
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
}));

export const causeLabel = (cause) => CAUSES.get(cause) ?? cause;
export const hopLabel = (name) => name.replace("_to_", " → ");
export const groupLabel = (name) => name || "(all)";
export const count = (number) => number.toLocaleString("en-US");
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// {late: 3, ok: 40} as "3 late, 40 ok".
export const countsLabel = (counts) => Object.entries(counts).map(([status, rows]) => `${count(rows)} ${status}`).join(", ");

// `all` counts those that are not among `names` too.
export function namesLabel(names, most = 2, all = names.length) {
  const shown = names.slice(0, most);
  return shown.join(", ") + (all > shown.length ? ` and ${count(all - shown.length)} more` : "");
}

export function duration(ms) {
  if (ms === null || ms === undefined) return "–";
  const size = Math.abs(ms);
  if (size < 1000) return `${Math.round(ms)} ms`;
  if (size < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  if (size < 7200e3) return `${(ms / 60e3).toFixed(1)} min`;
  if (size < 172800e3) return `${(ms / 3600e3).toFixed(1)} h`;
  return `${(ms / 86400e3).toFixed(1)} d`;
}

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes) / 10));
  return power === 0 ? `${bytes} B` : `${(bytes / 1024 ** power).toFixed(1)} ${"KMGT"[power - 1]}iB`;
}

let formats;

// An empty zone is the browser's.
export function useZone(zone) {
  const time = { timeZone: zone || undefined, hour: "2-digit", minute: "2-digit", second: "2-digit" };
  formats = {
    clock: new Intl.DateTimeFormat("en-GB", time),
    moment: new Intl.DateTimeFormat("en-GB", { ...time, day: "numeric", month: "short", timeZoneName: "short" }),
  };
}

// With its date and zone, so that it means the same in a screenshot.
export const moment = (time) => formats.moment.format(new Date(time));
export const clock = (time) => formats.clock.format(new Date(time));
