// Asks the daemon once a second, and shows the view that the address names.

import { currentSubject, setOption } from "./address.js";
import { NoAnswer, Refusal, ask } from "./api.js";
import { drawCharts } from "./chart.js";
import { element, printable, show } from "./dom.js";
import { moment, useZone } from "./format.js";
import { incidentsHeadline } from "./incidents.js";
import { loadOverview } from "./overview.js";
import { time } from "./parts.js";
import { loadSubject } from "./subject.js";

const REFRESH_MS = 1000;
// A reload closes the port for a moment.
const GRACE_MS = 1500;

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

let lastAnswer = null;
let latestTurn = 0;
let timer;
let isPaused = false;

// A screen reader hears only this, so it has no time or figure in it that changes by itself.
const announce = (text) => show(byId("announcement"), text);
const setTitle = (text) => { document.title = text ? `${printable(text)} · lagline` : "lagline"; };

const notice = (status, headline, ...sentences) => element("section.card.verdict", { "data-status": status },
  element("h2.headline", headline), sentences.map((sentence) => element("p.reason", sentence)));

function showView(status, { title, render }) {
  show(main, render());
  drawCharts();
  lastAnswer = { now: status.now, at: performance.now() };
  document.body.classList.remove("stale");
  show(byId("notice"), isPaused && notice("idle", "Paused", ["This is from ", time(status.now), ", and does not change."]));
  show(byId("node"), `on ${status.node_name}`);
  show(byId("clock"), isPaused ? "Not live" : `Live at ${moment(status.now)}`);
  setTitle(title);
  announce(incidentsHeadline(status));
}

function describeFault(error) {
  if (error.status === 401) {
    return ["The password is no longer accepted", "lagline is running. ", element("button", { type: "button", id: "sign-in" }, "Sign in again")];
  }
  if (error instanceof Refusal) return ["lagline refuses this page", error.message];
  if (error instanceof NoAnswer) return ["lagline does not answer", "It may be stopped or frozen, or the way to it is cut."];
  return ["This page cannot show lagline's answer", `If lagline was upgraded, load the page again. (${error})`];
}

function showFault(error) {
  if (error.status !== 401 && !isPaused && lastAnswer && performance.now() - lastAnswer.at < REFRESH_MS + GRACE_MS) return;
  const [headline, ...advice] = describeFault(error);
  document.body.classList.add("stale");
  show(byId("notice"), notice("stalled", headline, advice,
    lastAnswer && ["Nothing is known of the logs since ", time(lastAnswer.now), ". What follows is from then."]));
  show(byId("clock"), "Not live");
  setTitle(error.status === 401 ? "signed out" : "no answer");
  announce(headline);
}

async function refresh() {
  const turn = ++latestTurn;
  clearTimeout(timer);
  let outcome;
  try {
    const status = await ask("status");
    const subject = currentSubject();
    const view = await (subject ? loadSubject(subject, status) : loadOverview(status));
    outcome = () => showView(status, view);
  } catch (error) {
    outcome = () => showFault(error);
  }
  // The reader has asked for something else meanwhile.
  if (turn !== latestTurn) return;
  if (!isPaused) timer = setTimeout(refresh, REFRESH_MS);
  try {
    outcome();
  } catch (error) {
    showFault(error);
  }
}

function changeOption({ target }) {
  setOption(target.name, target.value);
  refresh();
}

main.addEventListener("input", changeOption);
main.addEventListener("click", (event) => event.target.matches("button[name]") && changeOption(event));
byId("notice").addEventListener("click", ({ target }) => target.id === "sign-in" && location.reload());
byId("pause").addEventListener("click", ({ target }) => {
  isPaused = !isPaused;
  target.setAttribute("aria-pressed", isPaused);
  refresh();
});
byId("zone").addEventListener("change", ({ target }) => {
  localStorage.setItem("zone", target.value);
  useZone(target.value);
  refresh();
});
addEventListener("hashchange", async () => {
  await refresh();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});

byId("zone").value = localStorage.getItem("zone") ?? "";
useZone(byId("zone").value);
refresh();
