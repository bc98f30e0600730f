"""The dashboard in a real browser. With PICTURES set to a folder, it saves what it sees there."""
import json
import os
import re
import signal
import time
import urllib.parse
from pathlib import Path

import pytest

from fleet import DISCARD, Fleet, Repeater, ago, forward, having, listen, post, report, tail
from page import Page, address_of, api, chromium, dashboard
from running import Daemon
from services import reserve_port

pytestmark = pytest.mark.services

HOSTILE = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
STAMPS = "".join(f"<stamp {name}>\nkey {key}\n</stamp>\n"
                 for name, key in {"event": "ts", "agent": "ts_agent", "relay": "ts_relay"}.items())
# How old each stamp is. Each of these has under 1% of the records, and loses 31 s in another hop.
LATE = {"cart": (31, 0, 0), "login": (31, 31, 0), "mail": (31, 31, 31)}
ON_TIME = [f"service-{number}" for number in range(74)] + [HOSTILE]
MOMENT = r"\d+ \w+,? \d\d:\d\d:\d\d "


def log(node, service, ages=(0, 0, 0), lines=1):
    times = dict(zip(("ts", "ts_agent", "ts_relay"), map(ago, ages)))
    line = json.dumps({"service": service, **times, "trace": 2**63 - 1, "message": f"{service} took an order"})
    with (node.folder / "app.log").open("a") as file:
        file.write((line + "\n") * lines)


def logs_steadily(node, service):
    """Waits until the service would be missed. A stall makes points too, which have no records."""
    api(node, "history", lambda history: sum(each["count"] > 0 for each in history["points"]) >= 3,
        report="report", group=service)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as driver:
        yield driver


@pytest.fixture
def page(browser):
    made = Page(browser)
    yield made
    assert made.all("main script, main img") == [] and made.run("return window.hacked") is None
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture(scope="module")
def shop(binary, tmp_path_factory):
    """Eighty services, of which three are late, `billing` has stopped and `backup` was late when it last logged."""
    def start(folder):
        daemon = Daemon(binary, folder, 0, ())
        fleet.cleanup.callback(daemon.kill)
        return daemon

    def write():
        for service in ON_TIME + billing:
            log(node, service, lines=2)
        for service, ages in LATE.items():
            log(node, service, ages)
        time.sleep(0.15)

    fleet = Fleet(binary, start, tmp_path_factory.mktemp("shop"))
    with fleet.cleanup:
        config = listen() + tail() + dashboard() + report(STAMPS + "forget_after 1d", threshold="20s")
        node = fleet.node("central", config, late_after=3)
        sender = fleet.node("web-1", tail() + forward(node.daemon.port()), late_after=60)
        node.warms_up()
        billing = ["billing"]
        fleet.keep(Repeater(write))
        log(node, "backup", (50, 0, 0), lines=3)
        log(sender, "service-0", (2, 0, 0))
        logs_steadily(node, "billing")
        billing.clear()
        log(node, "service-1", (3 * 86400, 0, 0))
        api(node, "history", lambda history: any((each["total_ms"] or 0) > 86400_000 for each in history["points"]),
            report="report")
        node.until(lambda now: "billing" in now["monitors"][0]["stopped_groups"])
        yield node


@pytest.fixture
def port():
    with reserve_port() as reservation:
        yield reservation.getsockname()[1]


def rows_of(page):
    return dict(page.all(".groups tbody", "querySelectorAll('td').values().take(2).map(td => td.innerText).toArray()"))


def test_open_incidents_come_first_then_the_path_then_past_incidents(shop, page):
    page.open(address_of(shop))
    assert page.all("main > section", "id")[:3] == ["incidents", "path", "past"]
    for service, hop in {"cart": "event → agent", "login": "agent → relay", "mail": "relay → stream"}.items():
        page.until(lambda: any(re.search(f"late{service}{hop}not changingsince {MOMENT}", text)
                               for text in page.all("#incidents .incident")))
    assert page.all("#path .column", "id") == ["senders", "sources", "outputs"]
    for place in ("#senders [data-key=web-1]", "#outputs [data-key=store]"):
        page.until(lambda: re.search(f"complete until{MOMENT}", page.text(place)))
    assert page.driver.title.endswith(" · lagline")
    fetched = page.run("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {urllib.parse.urlsplit(name).hostname for name in fetched} == {"127.0.0.1"}


def test_the_headline_and_the_diagram_name_each_hop_with_its_own_groups(shop, page):
    page.open(address_of(shop))
    page.until(lambda: sorted(page.text(".report .headline span:last-child").split("; ")) == [
        "agent → relay for login", "event → agent for backup, cart", "relay → stream for mail"])
    assert page.all(".stamp") == ["event", "agent", "relay", "stream", "query"]
    page.until(lambda: page.all(".hop.blamed", "dataset.key") == [
        "event_to_agent", "agent_to_relay", "relay_to_stream"])


@pytest.mark.parametrize("link, address, text", [
    ("#incidents a[href$=cart]", "#report=report&group=cart", "cart took an order"),
    (".groups [data-key=backup] a", "#report=report&group=backup", "backup took an order"),
    ("#senders a", "#sender=web-1", "service-0 took an order"),
    ("#sources [data-key=app] a", "#source=app", "service-1 took an order"),
    ("#outputs [data-key=store] a", "#output=store", "service-1 took an order")])
def test_each_subject_opens_into_its_history_and_records_at_an_address_of_its_own(shop, page, link, address, text):
    page.open(address_of(shop))
    page.press(link)
    page.shows("#records", text)
    assert page.driver.current_url == address_of(shop) + address
    page.open(page.driver.current_url + "&range=all")
    assert text in page.all(".record pre")[0] and str(2**63 - 1) in page.all(".record pre")[0]
    assert page.chart()["lines"] and page.all("details tbody")
    page.press("nav a")
    page.until(lambda: page.all("#path"))


def test_names_and_records_are_shown_as_text(shop, page):
    page.open(f"{address_of(shop)}#find_group=hacked")
    assert list(rows_of(page)) == [HOSTILE]
    page.press(".groups a")
    page.shows("#subject .headline", HOSTILE)
    assert HOSTILE in page.all(".record pre")[0]
    page.open(f"{address_of(shop)}#output={urllib.parse.quote(HOSTILE)}")
    assert "no source, output or report of this name" in page.text("#missing")


def test_the_chart_shows_small_services_adds_nothing_up_and_is_not_flattened_by_one_line(shop, page):
    page.open(f"{address_of(shop)}#range=all")
    chart = page.chart()
    assert chart["type"] == "logarithmic" and not chart["stacked"]
    for line in ("event → agent", "agent → relay", "relay → stream", "total"):
        delays = sorted(ms for ms in chart["lines"][line] if ms)
        assert 30_000 < delays[len(delays) // 2] < 62_000, line
    assert max(chart["lines"]["total"]) > 2.9 * 86400_000 > 600_000 > chart["top"]
    assert "Off the scale: 3.0 d" in page.text(".history")


def test_the_table_keeps_the_stopped_and_the_rarely_late_and_says_what_it_leaves_out(shop, page):
    page.open(address_of(shop))
    page.until(lambda: [rows_of(page).get(name) for name in ("backup", "billing")] == ["late", "stopped"])
    page.until(lambda: re.search(r"Showing 20 of 80\. Left out: \d+ \w+", page.text(".groups .note")))
    assert len(rows_of(page)) == 20
    page.until(lambda: re.search("stopped coming from .*billing", page.text("#incidents")))

    page.press(".groups input", "SERVICE-7")
    page.until(lambda: sorted(rows_of(page)) == ["service-7", "service-70", "service-71", "service-72", "service-73"])
    page.shows(".groups .note", "5 of 80 match")
    assert "find_group=SERVICE-7" in page.driver.current_url
    assert page.run("return document.activeElement.name") == "find_group"
    page.shows(".report .headline", "for login")

    page.open(address_of(shop))
    page.press(".groups button")
    page.until(lambda: len(rows_of(page)) == 80)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("width", [1200, 390])
def test_every_text_fits_the_screen_and_has_enough_contrast(shop, page, scheme, width):
    page.emulate(width, scheme)
    for name, address in {"overview": "", "group": "#report=report&group=cart", "output": "#output=store"}.items():
        page.open(address_of(shop) + address)
        if "PICTURES" in os.environ:
            page.save_picture(Path(os.environ["PICTURES"]) / f"{name}-{scheme}-{width}.png")
        page.run("""for (const status of "ok idle late skewed stalled unmeasured silent dropping stopped".split(" "))
                      document.querySelector("header").append(Object.assign(document.createElement("span"),
                        { className: "badge", textContent: status })),
                      document.querySelector("header").lastChild.dataset.status = status""")
        assert [each for each in page.texts() if each["contrast"] < 4.5 or each["right"] > width] == []


def test_a_narrow_screen_shows_each_groups_delay_and_reason(shop, page):
    page.emulate(width=390)
    page.open(address_of(shop))
    page.until(lambda: re.search(r"late\s+3\d\.\d s.*records took over 20.0 s",
                                 "".join(page.all(".groups [data-key=cart]", "innerText")), re.DOTALL))
    assert page.all("[title]") == [] and page.run("return document.documentElement.scrollWidth") <= 390


def test_times_have_their_date_and_zone(shop, page):
    page.open(address_of(shop))
    assert page.all("time") and all(re.fullmatch(MOMENT + r"GMT\+5:30", text) for text in page.all("time"))
    page.press("#zone", "U")
    page.until(lambda: all(re.fullmatch(MOMENT + "UTC", text) for text in page.all("time")))
    for shown, exact in page.all("time", "textContent && [e.textContent, e.dateTime]"):
        assert exact[11:19] in shown
    page.run("localStorage.clear()")


def test_the_live_region_changes_only_with_the_verdict_and_the_focus_stays(fleet, page):
    node = fleet.node("web", tail() + dashboard() + DISCARD, late_after=60)
    fleet.writer(node)
    page.open(address_of(node))
    assert page.all("[role=status], [role=alert], [aria-live]") == ["No incident is open"]
    page.run("""window.changes = 0;
                new MutationObserver(() => ++window.changes).observe(document.getElementById("announcement"),
                  { subtree: true, childList: true, characterData: true });
                document.querySelector("#outputs a").focus()""")
    clocks = set()
    page.until(lambda: clocks.add(page.text("#clock")) or len(clocks) >= 3)
    assert page.run("return [window.changes, document.activeElement.hash]") == [0, "#output=null"]
    page.press("#pause")
    page.shows("#notice", "Paused")


def test_an_incident_says_whether_it_is_getting_better_and_then_is_a_past_one(fleet, page, server):
    server.usual_status = 503
    node = fleet.node("web", tail() + dashboard() + post(server))
    fleet.writer(node)
    page.open(address_of(node))
    page.shows("#incidents .trend", "getting worse")
    page.press("#incidents a[href$=search]")
    page.until(lambda: page.all("#subject canvas") and max(page.chart()["lines"].get("oldest waiting", [0])) > 1500)
    page.shows("#subject .headline", "stalled")
    page.shows("#subject .reason", "503")
    page.driver.back()
    server.usual_status = 200
    page.until(lambda: any(re.search("search.*recovered after", text) for text in page.all("#past .incident")))


def test_senders_can_be_searched(fleet, page):
    node = fleet.node("central", listen(handshake=True) + dashboard() + DISCARD, late_after=60)
    for number in range(9):
        fleet.client(node, f"web-{number}").ship()
    page.open(address_of(node))
    page.shows("#senders .note", "Left out: 3 ok")
    page.press("#senders input", "b-7")
    page.until(lambda: page.all("#senders a") == ["web-7"])


def test_a_stopped_service_is_never_under_a_green_ok(fleet, page):
    node = fleet.node("web", tail() + dashboard() + report(threshold="60s"), late_after=60)
    writer = fleet.writer(node, {"cart": {"ts": 0}, "mail": {"ts": 0}})
    page.open(address_of(node))
    page.until(lambda: page.all(".verdict", "dataset.status") == ["ok", "ok"])
    logs_steadily(node, "mail")
    writer.services = {"cart": {"ts": 0}}
    page.until(lambda: page.all(".verdict", "dataset.status") == ["stopped", "stopped"])
    page.shows(".report .headline", "Records have stopped coming from mail")


def test_it_counts_every_service_that_has_stopped_also_one_without_a_name(fleet, page):
    node = fleet.node("web", tail() + dashboard() + report(threshold="60s"), late_after=60)
    steady, many = {"cart": {"ts": 0}}, {f"pod-{number}": {"ts": 0} for number in range(60)}
    writer = fleet.writer(node, {**steady, **many, "": {"ts": 0}})
    logs_steadily(node, "")
    page.open(address_of(node))
    writer.services = {**steady, **many}
    page.shows(".report .headline", "stopped coming from 1 group")
    writer.services = steady
    page.shows("#incidents", "and 58 more.")


def test_it_shows_a_daemon_without_outputs_then_a_report_without_groups_then_neither(fleet, page, port):
    node = fleet.node("web", dashboard(port=port), late_after=60)
    page.open(address_of(node))
    assert page.all(".verdict", "dataset.status") == ["idle"]
    node.reload(tail() + dashboard(port=port) + report(threshold="60s").replace("group_by service", ""))
    fleet.writer(node)
    page.shows(".report .headline", "Records are on time")
    page.press(".groups a")
    page.shows("#records", "cart")
    node.reload(dashboard(port=port))
    page.shows("#missing", "no source, output or report of this name")


def test_after_a_start_or_a_reload_it_says_that_records_are_coming(fleet, page, port):
    config = tail() + dashboard(port=port) + report().replace("window 0.5s", "window 366d")
    node = fleet.node("web", config, late_after=60)
    page.open(address_of(node))
    assert page.text(".report .headline") == "pending Waiting for the first window"
    fleet.writer(node)
    page.shows(".report .headline", "Records are coming")
    node.reload()
    page.open(address_of(node))
    page.shows(".report .headline", "Records are coming")


def test_it_tells_a_daemon_that_is_down_from_a_changed_password_and_marks_the_restart(fleet, page, port):
    def config(password):
        return tail() + dashboard(f"password {password}", port) + report(threshold="60s")

    node = fleet.node("web", config("first"), late_after=60)
    fleet.writer(node)
    page.open(address_of(node).replace("//", "//anyone:first@") + "#range=all")
    page.until(lambda: page.all(".verdict", "dataset.status") == ["ok", "ok"] and page.all("canvas"))
    green = having(page.texts(), text="ok")[0]["color"]

    node.daemon.stop(signal.SIGTERM)
    stopped = time.time()
    page.shows("#notice", "does not answer")
    assert max(page.texts(), key=lambda each: each["size"])["text"] == "lagline does not answer"
    assert having(page.texts(), color=green) == [] and page.driver.title == "no answer · lagline"

    node.start()
    page.shows(".history .restarts", "restarted or reloaded at")
    assert page.text("#notice") == "" and page.chart()["restarts"] == 1
    assert page.run("return Chart.getChart(document.querySelector('canvas')).plot.points[0].end") < stopped * 1000

    node.reload(config("second"))
    page.shows("#notice", "The password is no longer accepted")
    assert page.text("#announcement") == "The password is no longer accepted" and page.all("#notice button")


def test_an_answer_that_it_cannot_show_does_not_leave_the_last_one_as_live(fleet, page):
    node = fleet.node("web", tail() + dashboard() + DISCARD, late_after=60)
    page.open(address_of(node))
    # As a later release might answer a tab that has stayed open.
    page.run("""const json = Response.prototype.json;
                Response.prototype.json = async function () { return { ...await json.call(this), senders: null }; }""")
    page.shows("#notice", "This page cannot show lagline's answer")
    assert page.text("#clock") == "Not live"


def test_it_says_why_records_are_not_shown(fleet, page):
    node = fleet.node("web", tail() + dashboard("show_records false") + DISCARD)
    fleet.writer(node)
    page.open(f"{address_of(node)}#source=app")
    assert "show_records false" in page.text("#records") and page.all(".record") == []
    page.chart()
