"""What one daemon says when its destination, its input or its own process is at fault, on the real binary and clock."""
import json
import signal
import time

import pytest

from fleet import DISCARD, ago, having, post, report, seconds, tail

ON_TIME = {"ts": 0}
NOTIFY = "<source>\n@type incidents\n</source>\n<match incidents>\n@type stdout\nformat json\n</match>\n"


def stamps(*names):
    return "".join(f"<stamp {name}>\nkey {name}\n</stamp>\n" for name in names)


def refused(node):
    return node.incident("stalled", "search", "destination_refuses", "read_to_delivery")


def test_a_destination_that_refuses(fleet, server):
    node = fleet.node("web", tail() + post(server))
    fleet.writer(node)
    node.output("search", status="ok")
    node.catches_up()
    server.usual_status = 401
    incident = refused(node)
    assert "401" in incident["reason"]
    screen = node.command("status")
    assert screen.returncode == 3 and "search" in screen.stdout and "401" in screen.stdout

    metric = node.daemon.metric
    assert metric("lagline_incident", status="stalled", subject="search", blame="read_to_delivery",
                  cause="destination_refuses") == 1
    assert metric("lagline_incidents_open") >= 1
    stuck_at = seconds(node.output("search", status="stalled", cause="destination_refuses")["complete_until"])
    assert metric("lagline_complete_until_seconds", plugin_id="search") == pytest.approx(stuck_at, abs=0.01)
    assert stuck_at <= seconds(incident["since"])

    mended = time.time()
    server.usual_status = 200
    node.recovers(incident)
    node.daemon.until(lambda: metric("lagline_complete_until_seconds", plugin_id="search") > mended)
    assert metric("lagline_incident", cause="destination_refuses") == 0
    for hop in ("event_to_read", "read_to_delivery"):
        node.daemon.until(lambda: f'lagline_output_delay_seconds{{plugin_id="search",hop="{hop}"}}'
                          in node.daemon.metrics())


def test_a_destination_that_falls_behind(fleet, server):
    node = fleet.node("web", tail() + post(server, "chunk_limit_records 2"))
    fleet.writer(node)
    node.output("search", status="ok")
    server.delay = 0.5
    incident = node.incident("late", "search", "slow_destination", "read_to_delivery")
    assert "buffer of search" in incident["reason"]
    server.delay = 0
    node.recovers(incident)


@pytest.mark.parametrize("how", ["frozen", "restarted", "killed"])
def test_its_own_downtime_is_blamed_on_nobody_else(fleet, how):
    node = fleet.node("web", tail() + report(threshold="1.5s"))
    fleet.writer(node)
    node.group("cart", status="ok")
    began = time.time()
    if how == "frozen":
        with node.frozen():
            time.sleep(3)
    else:
        node.daemon.stop() if how == "restarted" else node.daemon.kill()
        time.sleep(3)
        node.start()
    # It closes by itself, perhaps before a slow machine has looked.
    incident = node.until(lambda now: [each for each in having(now["incidents"], cause="own_downtime")
                                       if each["until"] is None or seconds(each["until"]) > began + 3])[0]
    assert (incident["status"], incident["subject"], incident["blame"]) == ("late", "web", None)
    node.recovers(incident)
    others = [each for each in node.status()["incidents"] if each["cause"] != "own_downtime"]
    assert [each for each in others if each["blame"] == "event_to_read" and seconds(each["since"]) > began] == []


def test_an_application_that_is_late_across_a_restart_keeps_the_blame(fleet):
    node = fleet.node("web", tail() + report())
    node.warms_up()
    writer = fleet.writer(node, {"cart": {"ts": 30}})
    incident = node.incident("late", "cart", None, "event_to_read")
    node.daemon.stop()
    node.start()
    node.lets_pass(1)
    assert node.incident("late", "cart", None, "event_to_read")["id"] == incident["id"]
    assert having(node.status()["incidents"], subject="cart", cause="catching_up") == []
    writer.services = {"cart": ON_TIME}
    node.recovers(incident)


def test_no_line_parses(fleet):
    node = fleet.node("web", tail() + DISCARD)

    def write():
        with (node.folder / "app.log").open("a") as file:
            file.write("GET /cart 200\n")
    garbage = fleet.repeat(write)
    incident = node.incident("dropping", "app", "unmatched_line")
    garbage.stop()
    fleet.writer(node)
    node.recovers(incident)


@pytest.mark.parametrize("rest, subject, blame", [(DISCARD, "app", "event_to_read"), (report(), "report", None)],
                         ids=["source", "report"])
def test_a_misnamed_time_field(fleet, rest, subject, blame):
    node = fleet.node("web", tail(time_key="timestamp") + rest)
    fleet.writer(node)
    incident = node.incident("unmeasured", subject, None, blame)
    assert "time_key" in incident["reason"]
    node.only(incident)
    node.reload(tail() + rest)
    node.recovers(incident)


def test_a_buffer_that_waits_stalls_only_its_own_service(fleet):
    def config(flush_interval):
        return tail() + tail(name="slow") + f"""
            <match slow>
              @type stream
              @id held
              stream logs
              <buffer>
                flush_interval {flush_interval}
              </buffer>
            </match>
        """ + report()
    node = fleet.node("web", config("1h"), late_after=3)
    node.warms_up()
    services = {f"svc-{number}": ON_TIME for number in range(1, 80)}
    others = fleet.writer(node, {**services, "svc-17": {"ts": 30}, "svc-42": {"ts": 30}})
    fleet.writer(node, {"svc-0": ON_TIME}, "slow.log")
    node.until(lambda now: having(now["waiting"], plugin_id="held"))
    node.signal(signal.SIGUSR1)
    stalled = node.incident("stalled", "svc-0", None, "received_to_stream")
    late = [node.incident("late", name, None, "event_to_read") for name in ("svc-17", "svc-42")]
    assert "buffer of held" in stalled["reason"]
    node.only(stalled, *late)
    node.until(lambda now: {status: count for status, count in now["monitors"][0]["group_counts"].items() if count}
               == {"ok": 77, "late": 2, "stalled": 1})

    others.services = services
    node.reload(config("0.1s"))
    node.signal(signal.SIGUSR1)
    node.recovers(stalled, *late)


def test_three_services_are_late_at_three_hops(fleet):
    hops = {"cart": "ts_to_agent", "search": "agent_to_relay", "login": "relay_to_stream"}
    node = fleet.node("web", tail() + report(stamps("ts", "agent", "relay")), late_after=3)
    on_time = {"ts": 0, "agent": 0, "relay": 0}
    writer = fleet.writer(node, dict.fromkeys(hops, on_time))
    node.group("cart", status="ok")
    writer.services = {"cart": {**on_time, "ts": 30}, "search": {**on_time, "ts": 30, "agent": 30},
                       "login": dict.fromkeys(on_time, 30)}
    incidents = [node.incident("late", service, None, hop) for service, hop in hops.items()]
    screen = node.command("status").stdout.splitlines()
    for service, hop in hops.items():
        assert any(service in line and hop in line for line in screen), screen
    writer.services = dict.fromkeys(hops, on_time)
    node.recovers(*incidents)


def test_a_clock_that_is_ahead_does_not_hide_a_late_service(fleet):
    node = fleet.node("web", tail() + report(), late_after=3)
    writer = fleet.writer(node, {"cart": ON_TIME, "search": ON_TIME})
    node.group("cart", status="ok")
    writer.services = {"cart": {"ts": -2.5}, "search": {"ts": 30}}
    late = node.incident("late", "search", None, "event_to_read")
    skewed = node.incident("skewed", "cart", "clock", "event_to_read")
    status = node.until(lambda now: now["monitors"][0]["group_counts"]["skewed"] == 1 and now)
    assert status["monitors"][0]["status"] == "late" and status["incidents"][0]["status"] == "late"
    writer.services = {"cart": ON_TIME, "search": ON_TIME}
    node.recovers(late, skewed)


def test_a_buffer_that_waits_for_its_time_slot_raises_nothing(fleet, server):
    node = fleet.node("web", tail() + f"""
        <match **>
          @type http
          @id archive
          endpoint {server.url}/
          <buffer time>
            timekey 1h
            timekey_wait 10m
          </buffer>
        </match>
    """)
    node.catches_up()
    fleet.writer(node)
    node.until(lambda now: [each for each in having(now["waiting"], plugin_id="archive") if each["age_ms"] > 3000])
    status = node.only()
    assert having(status["incidents"], subject="archive") == [] and server.requests == []
    assert seconds(status["outputs"][0]["complete_until"]) <= seconds(status["now"]) - 3


def test_a_group_that_misses_expect_every_is_silent_until_it_logs_or_is_forgotten(fleet):
    node = fleet.node("web", tail() + report("expect_every 1s"))
    writer = fleet.writer(node, dict.fromkeys(["cart", "search", "login"], ON_TIME))
    node.group("login", status="ok")
    writer.services = {"cart": ON_TIME}
    node.lets_pass(1)
    search, login = node.incident("silent", "search"), node.incident("silent", "login")
    assert "expect_every" in search["reason"]
    node.only(search, login)

    assert node.command("forget", "login").returncode == 0
    assert node.closed(login)["ending"] == "forgotten"
    node.until(lambda now: not having(now["monitors"][0]["groups"], group={"service": "login"}))
    writer.services = {"cart": ON_TIME, "search": ON_TIME}
    node.recovers(search)


def test_incidents_and_windows_outlast_a_reload_and_a_restart_and_are_announced_once(fleet):
    node = fleet.node("web", NOTIFY + tail() + report(), late_after=3)
    runs = [node.daemon]

    def log(service, age):
        with (node.folder / "app.log").open("a") as file:
            file.write((json.dumps({"service": service, "ts": ago(age)}) + "\n") * 5)

    def announced(incident):
        return [row for run in runs for row in having(run.rows(), id=incident["id"])]

    def late_windows():
        return having(node.until(lambda now: now["monitors"][0]["history"]), status="late")

    node.warms_up()
    log("cart", 30)
    log("search", 30)
    lasting, over = [node.incident("late", name, None, "event_to_read") for name in ("cart", "search")]
    writer = fleet.writer(node, {"search": ON_TIME})
    over = node.closed(over)
    writer.stop()
    node.daemon.until(lambda: len(announced(over)) == 2)
    windows = late_windows()
    assert windows

    for interrupt in (node.reload, node.daemon.stop, lambda: node.daemon.kill()):
        interrupt()
        if node.daemon.process.poll() is not None:
            node.start()
            runs.append(node.daemon)
        node.lets_pass(1)
        incidents = node.status()["incidents"]
        assert [{**each, "trend": None} for each in having(incidents, subject="cart")] == [{**lasting, "trend": None}]
        assert over in incidents
        assert late_windows()[:len(windows)] == windows

    fleet.writer(node, {"cart": ON_TIME, "search": ON_TIME})
    node.recovers(lasting)
    node.daemon.until(lambda: having(announced(lasting), event="closed"))
    node.daemon.stop()
    for incident in (lasting, over):
        opened, closed = announced(incident)
        assert (opened["event"], opened["until"], closed["event"]) == ("opened", None, "closed")
        assert closed["until"] >= closed["since"] == incident["since"] and closed["ending"] == "recovered"
        for key in ("status", "subject", "blame", "cause"):
            assert opened[key] == closed[key] == incident[key]
        assert opened["node_name"] == "web"


def test_complete_until_waits_for_lines_that_were_read_late(fleet, server):
    node = fleet.node("web", tail() + post(server))
    server.usual_status = 401
    node.warms_up()
    with node.frozen():
        writer = fleet.writer(node)
        node.daemon.until(lambda: writer.count > 0)
        written = time.time()
        time.sleep(1.5)
    refused(node)
    assert seconds(node.output("search")["complete_until"]) <= written
