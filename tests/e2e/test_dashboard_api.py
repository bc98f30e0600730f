"""Who may see the dashboard, and the history and records behind it."""
import json
import re
import socket
import subprocess
import urllib.parse

import pytest

from fleet import DISCARD, ago, forward, having, listen, report, seconds, tail
from page import address_of, api, as_user, ask, dashboard
from running import DEADLINE
from watched import dashboard_of, get

HIDE_THE_CARD = "<filter **>\n@type record_modifier\nremove_keys card\n</filter>\n"


def log(node, *records):
    with (node.folder / "app.log").open("a") as file:
        file.write("".join(json.dumps({"ts": ago(age), **fields}) + "\n" for age, fields in records))


def records_of(node, count, **subject):
    return api(node, "records", lambda answer: len(answer["records"]) >= count and answer["records"], **subject)


def test_it_checks_host_password_and_method(fleet):
    node = fleet.node("web", dashboard("password sé:cret\nallowed_hosts logs.example"))
    address, right = address_of(node), as_user("me:sé:cret")
    paths = ("", "main.js", "api/status", "api/history?sender=x", "api/records?sender=x", "api/groups?report=x")
    for headers in ({}, as_user("me:sé:cre"), as_user("me:sé:cret\0"), {"Authorization": "Basic ="}):
        assert {get(address + path, headers)[0] for path in paths} == {401}
        assert get(address + "health", headers)[0] == 200
    for host, status in (("LOGS.example:80", 200), ("localhost", 200), ("[::1]:1", 200), ("other.example", 403),
                         ("127.0.0.1.other.example", 403), ("", 403)):
        assert get(address + "api/status", {**right, "Host": host})[0] == status, host
    assert get(address, right, "POST")[0] == 405
    assert "cret" not in get(address + "api/status", right)[1]


def test_off_loopback_it_needs_a_password_or_an_opt_out(configure, lagline):
    for more, status in (("", 1), ("password x", 0), ("allow_anonymous true", 0)):
        configure(dashboard(f"bind 0.0.0.0\n{more}"))
        result = lagline("-c", "lagline.conf", "--dry-run", status=status)
        assert ("set password, or allow_anonymous true" in result.stderr) == bool(status)


def test_a_flag_adds_it_to_a_config(configure, start):
    configure(tail() + DISCARD)
    status = json.loads(get(dashboard_of(start("--dashboard", "0")) + "api/status")[1])
    assert [output["id"] for output in status["outputs"]] == ["null"]


@pytest.mark.parametrize("options, headers, why_not", [
    ("", {"Host": "localhost"}, None),
    ("password x\nallowed_hosts logs.example", {"Host": "logs.example"}, None),
    ("allowed_hosts logs.example", {"Host": "logs.example"}, "only if the dashboard has a password"),
    ("", {"Host": "192.0.2.1:80"}, "only if the dashboard has a password"),
    ("", {"X-Forwarded-For": "192.0.2.1"}, "only if the dashboard has a password"),
    ("allow_anonymous true", {}, "only if the dashboard has a password"),
    ("password x\nshow_records false", {}, "show_records false")])
def test_records_are_private(fleet, options, headers, why_not):
    node = fleet.node("web", tail() + dashboard(options) + report())
    log(node, (0, {"service": "cart", "user": "alice"}))
    node.group("cart")
    headers = {**headers, **as_user("me:x")}
    for subject in ({"source": "app"}, {"output": "store"}, {"report": "report", "group": "cart"}):
        node.daemon.until(lambda: (why_not or "alice") in ask(node, "records", headers, **subject)[1])
        assert ask(node, "records", headers, **subject)[0] == (403 if why_not else 200)
        status, text = ask(node, "history", headers, **subject)
        assert status == 200 and "alice" not in text
    assert "alice" not in ask(node, "status", headers)[1]


def test_records_are_not_shown_through_a_proxy_that_adds_no_header(fleet):
    address = urllib.parse.urlsplit(address_of(fleet.node("web", tail() + dashboard() + DISCARD)))
    for route, status in (("records", b"403"), ("history", b"200")):
        with socket.create_connection(("127.0.0.1", address.port), DEADLINE) as proxy, proxy.makefile("rb") as reply:
            proxy.sendall(f"GET /api/{route}?source=app HTTP/1.0\r\nHost: {address.netloc}\r\n\r\n".encode())
            assert reply.readline().split()[1] == status


def test_one_late_record_among_thousands_is_found_with_its_hops_and_its_place(fleet, binary):
    node = fleet.node("web", tail() + dashboard() + report())
    others = [(0, {"service": "cart", "n": n}) for n in range(3000)]
    log(node, *others[:1501], (600, {"service": "cart", "n": "late"}), (300, {"service": "cart", "n": "less"}),
        *others[1501:])
    node.catches_up()
    for subject in ({"source": "app"}, {"output": "store"}, {"report": "report", "group": "cart"}):
        records = api(node, "records", lambda answer: "less" in json.dumps(answer) and answer["records"], **subject)
        assert [each["record"]["n"] for each in records[:2]] == ["late", "less"] and len(records) <= 20
        slowest = records[0]
        assert 600_000 <= slowest["hops"]["event_to_read"] <= slowest["total_ms"] == sum(slowest["hops"].values())
        assert slowest["tag"] == "app" and json.loads(slowest["text"]) == slowest["record"]
    stored = subprocess.run([binary, "stream", "cat", "logs", "-c", "lagline.conf", "--sequence",
                             slowest["place"]["sequence_number"]],
                            cwd=node.folder, check=True, capture_output=True, encoding="utf-8").stdout
    assert '"n":"late"' in stored.splitlines()[0]
    for subject in ({"source": "app"}, {"output": "store"}):
        api(node, "history", lambda history: any((each["hops"]["event_to_read"] or 0) >= 600_000
                                                 for each in history["points"]), **subject)


def test_a_senders_records_are_shown_once_and_as_the_filters_have_left_them(fleet):
    twice = "<match **>\n@type copy\n" + "<store>\n@type null\n</store>\n" * 2 + "</match>\n"
    relabel = "<match **>\n@type relabel\n@label @clean\n</match>\n"
    node = fleet.node("central", listen() + dashboard() + relabel + f"<label @clean>\n{HIDE_THE_CARD}{twice}</label>")
    senders = [fleet.node(name, tail() + forward(node.daemon.port())) for name in ("web-1", "web-2")]
    for sender in senders:
        log(sender, (40, {"host": sender.folder.name, "card": "4111"}))
    for name in ("web-1", "web-2"):
        api(node, "history", lambda history: any((each["hops"]["event_to_read"] or 0) >= 39_000
                                                 for each in history["points"]), sender=name)
    node.catches_up()
    for name in ("web-1", "web-2"):
        [record] = records_of(node, 1, sender=name)
        assert record["record"].keys() == {"ts", "host"} and record["record"]["host"] == name
        assert record["hops"].keys() == {"event_to_read", "read_to_received"} and record["total_ms"] >= 20_000


def test_a_sender_that_is_not_lagline_has_a_history_and_records(fleet):
    node = fleet.node("central", listen(handshake=True) + dashboard() + DISCARD)
    fleet.client(node, "fluentd & co").ship(ages=[0, 90, 45])
    assert [each["total_ms"] // 45_000 for each in records_of(node, 3, sender="fluentd & co")] == [2, 1, 0]
    [point] = api(node, "history", lambda history: having(history["points"], count=3), sender="fluentd & co")
    assert point["hops"]["event_to_read"] >= 90_000


def test_a_large_record_is_cut_and_stays_json(fleet):
    node = fleet.node("web", tail() + dashboard() + DISCARD)
    log(node, (9, {"body": "é" * 100_000, "after": 1, "list": list(range(10_000))}))
    [record] = records_of(node, 1, source="app")
    assert record["is_cut"] and len(record["text"].encode()) < 2200
    assert re.fullmatch("é+…", record["record"]["body"]) and record["record"]["list"][:2] == [0, 1]


def test_history_outlasts_a_reload_a_stop_and_a_kill_and_marks_each(fleet):
    node = fleet.node("central", listen() + tail() + dashboard() + report())
    sender = fleet.node("web-1", tail() + forward(node.daemon.port()))
    log(sender, (0, {"service": "cart"}))
    log(node, (0, {"service": "cart"}))
    subjects = [{"source": "app"}, {"sender": "web-1"}, {"output": "store"}, {"report": "report"},
                {"report": "report", "group": "cart"}]
    before = [api(node, "history", lambda history: [each for each in history["points"] if each["count"]], **subject)[0]
              for subject in subjects]
    # One that said no goodbye would be missed, and hold back complete_until.
    sender.daemon.stop()
    for number, interrupt in enumerate((node.reload, lambda: node.daemon.stop(), lambda: node.daemon.kill()), 1):
        # What the daemon has noted so far is committed no later than the next line.
        node.lets_pass(0.5)
        log(node, (0, {"service": "mark"}))
        node.catches_up()
        interrupt()
        if node.daemon.process.poll() is not None:
            node.start()
        for subject, point in zip(subjects, before):
            history = api(node, "history", **subject)
            # On a slow machine the window may have been merged with its neighbours by now.
            assert [each for each in history["points"] if each["count"] >= point["count"] and
                    each["window_start"] <= point["window_start"] < each["window_end"]]
            assert len(history["restarts"]) == number
        restart = history["restarts"][-1]
        assert seconds(restart["stopped"]) <= seconds(restart["started"]) == seconds(node.status()["started"])
        assert api(node, "groups", report="report", search="cart")["groups"][0]["count"] > 0


def test_a_wrong_request_is_told_what_is_wrong(fleet):
    node = fleet.node("web", tail() + dashboard() + report())
    for route, parameters, status, words in [
            ("history", {}, 400, "as in ?output=ID"),
            ("history", {"output": "store", "group": "x"}, 400, "the parameter group does not belong"),
            ("history", {"output": "nowhere"}, 404, "no source, output or report"),
            ("records", {"report": "nowhere", "group": ""}, 404, "no source, output or report"),
            ("records", {"report": "report"}, 400, "&group=NAME"),
            ("groups", {}, 400, "name the report"),
            ("groups", {"report": "report", "limit": "many"}, 400, "from 1 to 2000"),
            ("history", {"sender": "nobody"}, 200, '"points":[]')]:
        answer = ask(node, route, **parameters)
        assert answer[0] == status and words in answer[1], answer
