import { worstOf } from "./format.js";
import { isOpen, openIncidents, pastIncidents } from "./incidents.js";
import { internals } from "./internals.js";
import { path } from "./path.js";
import { describeStopped, loadReport, reportCard, standingOf } from "./report.js";

// "ok" needs evidence: records that are delivered, and no report with a doubt.
function worstStatus(status, reports) {
  const standings = reports.map(standingOf);
  const has = (wanted) => standings.some((standing) => standing.status === wanted) && wanted;
  const isDelivering = status.outputs.some((output) => output.status === "ok");
  return worstOf([...status.incidents.filter(isOpen), ...standings]) ||
    (status.problems.length > 0 && "unhealthy") || has("stopped") || has("pending") || has("idle") || (isDelivering ? "ok" : "idle");
}

export async function loadOverview(status) {
  const reports = await Promise.all(status.monitors.map(loadReport));
  const doubts = reports.map(describeStopped).filter(Boolean).map((clause) => ["stopped", `${clause}.`]);
  if (status.outputs.every((output) => output.status === "idle")) doubts.push(["idle", "No output has delivered a record lately."]);
  const worst = worstStatus(status, reports);
  return {
    title: ["ok", "idle", "pending"].includes(worst) ? "" : worst,
    render: () => [openIncidents(status, worst, doubts), path(status), pastIncidents(status), reports.map(reportCard), internals(status)],
  };
}
