"""What an aggregator says of those that send to it, on the real binary and clock."""
import json
import re
import signal
import time

import pytest

from fleet import DISCARD, forward, having, listen, post, report, seconds, tail


def forwarder(fleet, name, port, **options):
    return fleet.node(name, tail() + forward(port, **options))


def silence_a_forwarder(fleet, aggregator, name="gone"):
    """Once its incident is open, any sender that went quiet before it has been quiet for long enough too."""
    node = forwarder(fleet, name, aggregator.daemon.port())
    aggregator.sender(name, status="ok")
    node.daemon.kill()
    aggregator.lets_pass(aggregator.late_after)
    return aggregator.incident("silent", name)


def test_a_frozen_forwarder(fleet):
    aggregator = fleet.node("aggregator", listen() + DISCARD)
    nodes = [forwarder(fleet, name, aggregator.daemon.port()) for name in ("web-1", "web-2")]
    for node in nodes:
        fleet.writer(node)
        aggregator.sender(node.folder.name, status="ok", is_lagline=True, source="in")
    aggregator.catches_up()
    with nodes[1].frozen():
        incident = aggregator.incident("silent", "web-2")
        assert "heartbeat" in incident["reason"]
        status = aggregator.only(incident)
        last_seen = seconds(aggregator.sender("web-2", status="silent")["last_seen"])
        assert seconds(status["outputs"][0]["complete_until"]) <= last_seen
        metric = aggregator.daemon.metric
        assert metric("lagline_incident", status="silent", subject="web-2") == 1
        assert metric("lagline_sender_last_seen_seconds", sender="web-2") == pytest.approx(last_seen, abs=0.01)
        aggregator.daemon.until(lambda: metric("lagline_sender_last_seen_seconds", sender="web-1") > last_seen)
        aggregator.daemon.until(lambda: metric("lagline_senders", status="silent") == 1)
    aggregator.recovers(incident)


def test_every_link_is_cut(fleet):
    aggregator = fleet.node("aggregator", listen() + DISCARD)
    link = fleet.link(aggregator.daemon.port())
    busy, idle = forwarder(fleet, "busy", link.port), forwarder(fleet, "idle", link.port)
    fleet.writer(busy)
    busy.output("onward", status="ok")
    for name in ("busy", "idle"):
        aggregator.sender(name, status="ok")
    link.is_cut = True
    incidents = [aggregator.incident("silent", name) for name in ("busy", "idle")]
    own = busy.incident("stalled", "onward", "destination_down", "read_to_delivery")
    link.is_cut = False
    aggregator.recovers(*incidents)
    busy.recovers(own)
    idle.only()


def test_a_frozen_aggregator_blames_itself_and_not_its_senders(fleet):
    aggregator = fleet.node("aggregator", listen() + report(threshold="1.5s"))
    fleet.writer(forwarder(fleet, "web", aggregator.daemon.port()))
    aggregator.group("cart", status="ok")
    began = time.time()
    with aggregator.frozen():
        time.sleep(4)
    incident = aggregator.until(lambda now: having(now["incidents"], cause="own_downtime"))[0]
    assert (incident["status"], incident["subject"], incident["blame"]) == ("late", "aggregator", None)
    aggregator.recovers(incident)
    others = [each for each in aggregator.status()["incidents"] if each["subject"] != "aggregator"]
    assert [each for each in others if began - 0.5 <= seconds(each["since"]) < began + 4] == []


@pytest.mark.parametrize("rest, subject", [(DISCARD, "web"), (report(), "cart")], ids=["sender", "group"])
def test_lateness_in_bursts_is_one_incident(fleet, rest, subject):
    aggregator = fleet.node("aggregator", listen(handshake=True) + rest)
    aggregator.warms_up()
    client = fleet.client(aggregator, "web")
    minute = [60 - number / 10.4 for number in range(560)] + [0] * 44
    client.ship(minute)
    incident = aggregator.incident("late", subject, None, "event_to_read")
    assert "cannot be known" in aggregator.sender("web", status="late")["reason"]
    aggregator.lets_pass(2)
    aggregator.only(incident)
    client.ship(minute)
    aggregator.lets_pass(1)
    assert len(having(aggregator.only(incident)["incidents"], subject=subject)) == 1
    fleet.repeat(client.ship)
    aggregator.recovers(incident)


def test_a_lagline_that_flushes_once_a_minute_is_late_in_the_hop_behind_its_buffer(fleet):
    aggregator = fleet.node("aggregator", listen() + report(threshold="1s"))
    port = aggregator.daemon.port()
    web = forwarder(fleet, "web", port, flush_interval="1m")
    fleet.writer(web)
    aggregator.until(lambda now: [each for each in now["senders"] if (each["waiting"] or {}).get("age_ms", 0) > 2000])
    web.signal(signal.SIGUSR1)
    incident = aggregator.incident("late", "cart", None, "read_to_received")
    aggregator.group("cart", count=0)
    aggregator.only(incident)
    web.reload(tail() + forward(port))
    aggregator.recovers(incident)


def test_the_last_of_three_tiers_names_the_far_host(fleet, server):
    last = fleet.node("last", listen() + post(server))
    middle = fleet.node("middle", listen() + forward(last.daemon.port()))
    web = forwarder(fleet, "web", middle.daemon.port())
    writer = fleet.writer(web)
    last.output("search", status="ok")

    writer.services = {"cart": {"ts": 30}}
    incident = last.incident("late", "web", None, "event_to_read")
    assert "middle reports" in incident["reason"] and "source app" in incident["reason"]
    last.only(incident)
    writer.services = {"cart": {"ts": 0}}
    last.recovers(incident)

    last.catches_up()
    with web.frozen():
        frozen_at = time.time()
        incident = last.incident("silent", "web")
        assert seconds(last.only(incident)["outputs"][0]["complete_until"]) <= frozen_at
    last.recovers(incident)
    writer.stop()
    last.catches_up()
    assert set(server.numbers()) == set(range(writer.count))


def test_an_idle_host_and_one_that_said_goodbye_raise_nothing(fleet):
    aggregator = fleet.node("aggregator", listen() + DISCARD)
    idle, leaving = [forwarder(fleet, name, aggregator.daemon.port()) for name in ("idle", "leaving")]
    writer = fleet.writer(leaving)
    leaving.output("onward", status="ok")
    writer.stop()
    leaving.catches_up()
    leaving.daemon.stop()
    assert "goodbye" in aggregator.sender("leaving", status="idle")["reason"]

    gone = silence_a_forwarder(fleet, aggregator)
    aggregator.only(gone)
    aggregator.sender("idle", status="ok")
    idle.only()

    assert aggregator.command("forget", "gone").returncode == 0
    assert aggregator.closed(gone)["ending"] == "forgotten"
    assert {each["name"] for each in aggregator.only()["senders"]} == {"idle", "leaving"}
    aggregator.catches_up()
    unknown = aggregator.command("forget", "gone")
    assert unknown.returncode != 0 and "gone" in unknown.stderr


def test_only_a_steady_sender_that_did_not_leave_is_missed(fleet):
    aggregator = fleet.node("aggregator", listen(handshake=True) + DISCARD, late_after=1)
    passing = fleet.client(aggregator, "passing")
    for _ in range(3):
        passing.ship()
    passing.close()
    shipper, logger = fleet.client(aggregator, "shipper"), fleet.client(aggregator, "logger")
    for _ in range(110):
        logger.log()
        shipper.ship()
        time.sleep(0.05)
    logger.close()
    aggregator.lets_pass(1)
    incident = aggregator.incident("silent", "shipper")
    assert "may be idle, down or cut off" in incident["reason"]
    assert "closed its connection" in aggregator.sender("logger", status="idle")["reason"]
    aggregator.sender("passing", status="idle", is_lagline=False)
    assert having(aggregator.only(incident)["incidents"], subject="passing", status="silent") == []
    fleet.repeat(shipper.ship)
    aggregator.recovers(incident)


def test_senders_outlast_a_reload_and_a_restart(fleet):
    aggregator = fleet.node("aggregator", listen() + DISCARD)
    port = aggregator.daemon.port()
    aggregator.configure(listen(port) + DISCARD)
    web = forwarder(fleet, "web", port)
    aggregator.sender("web", status="ok")
    gone = silence_a_forwarder(fleet, aggregator)

    def is_still_missed():
        assert aggregator.incident("silent", "gone")["since"] == gone["since"]
        aggregator.sender("gone", status="silent", is_lagline=True)
        aggregator.sender("web", status="ok")
        aggregator.only(gone)

    aggregator.reload()
    is_still_missed()
    aggregator.daemon.stop()
    aggregator.start()
    is_still_missed()

    # This one goes while nobody is watching.
    aggregator.daemon.kill()
    web.daemon.kill()
    aggregator.start()
    unwatched = aggregator.incident("silent", "web")
    aggregator.only(gone, unwatched)

    assert aggregator.command("forget", "gone").returncode == 0
    aggregator.daemon.stop()
    aggregator.start()
    web.start()
    aggregator.recovers(unwatched)
    assert [each["name"] for each in aggregator.status()["senders"]] == ["web"]


def test_a_hostile_name_stays_text(fleet):
    aggregator = fleet.node("aggregator", listen(handshake=True) + DISCARD)
    aggregator.warms_up()
    names = [b'\x1b[2J"} 1\nlagline_forged{a="\\', b"<script>alert(1)</script>{}%s", b"\xff\xfe\0\xc2\x9b", b"x" * 1500]
    for name in names:
        fleet.client(aggregator, name).ship([30] * 5)
    status = aggregator.until(lambda now: len(having(now["incidents"], blame="event_to_read")) == len(names) and now)
    known = [each["name"] for each in status["senders"]]
    assert names[1].decode() in known and len(known) == len(names) and max(map(len, known)) < 300, json.dumps(known)

    screen = aggregator.command("status").stdout
    assert "\\x1B[2J" in screen
    for text in (screen, aggregator.daemon.log()):
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|^lagline_forged", text, re.MULTILINE)
    label = r'\w+="([^"\\\n]|\\["\\n])*"'
    for line in aggregator.daemon.metrics().split("\n")[:-1]:
        assert re.fullmatch(rf"#.*|(?!lagline_forged)\w+(\{{{label}(,{label})*\}})? \S+", line), line

    for name in known:
        if "\0" not in name:
            assert aggregator.command("forget", name).returncode == 0, name


def test_what_waits_for_a_link_outlasts_a_restart(fleet):
    aggregator = fleet.node("aggregator", listen() + "<match **>\n@type stdout\nformat json\n</match>")
    link = fleet.link(aggregator.daemon.port())
    link.is_cut = True
    web = forwarder(fleet, "web", link.port)
    writer = fleet.writer(web)
    incident = web.incident("stalled", "onward", "destination_down", "read_to_delivery")
    writer.stop()
    web.daemon.stop()
    web.start()
    assert seconds(web.output("onward")["complete_until"] or incident["since"]) <= seconds(incident["since"])
    link.is_cut = False
    web.recovers(incident)
    aggregator.daemon.until(lambda: {row["n"] for row in aggregator.daemon.rows()} == set(range(writer.count)))
