"""The examples in conf/fleet and conf/webhook, as they are shipped, on loopback."""
import json
import shutil
import signal
from datetime import datetime, timezone

import pytest

from watched import dashboard_of, get


@pytest.fixture
def example(start, root, tmp_path):
    """Starts a config from conf/ in a folder of its own, which is also its LOG_DIR."""
    def launch(path, name, **environment):
        folder = tmp_path / name
        folder.mkdir()
        shutil.copy(root / "conf" / path, folder / "lagline.conf")
        return start(folder=folder, environment={"LATE_AFTER": "2s", **environment}).ready()
    return launch


def test_the_aggregator_delivers_and_tells_a_frozen_forwarder_from_one_that_has_left(example, server, tmp_path):
    def status():
        return json.loads(get(dashboard_of(aggregator) + "api/status")[1])

    def senders():
        return {each["name"]: each["status"] for each in status()["senders"]}

    def open_incidents():
        return [(each["subject"], each["status"]) for each in status()["incidents"] if each["until"] is None]

    aggregator = example("fleet/aggregator.conf", "aggregator", FORWARD_PORT="0", DESTINATION=server.url)
    hosts = [example("fleet/forwarder.conf", name, NODE_NAME=name, FORWARD_PORT=str(aggregator.port()))
             for name in ("web-0", "web-1")]
    written = datetime.now(timezone.utc)
    for n in (0, 1):
        (tmp_path / f"web-{n}/app.log").write_text(json.dumps({"time": written.isoformat(), "n": n}) + "\n")
    aggregator.until(lambda: set(server.numbers()) == {0, 1} and senders() == {"web-0": "ok", "web-1": "ok"})
    aggregator.until(lambda: (status()["outputs"][0]["complete_until"] or "") > written.isoformat())

    hosts[0].stop()
    hosts[1].process.send_signal(signal.SIGSTOP)
    aggregator.until(lambda: senders() == {"web-0": "idle", "web-1": "silent"})
    aggregator.until(lambda: open_incidents() == [("web-1", "silent")])
    assert aggregator.metric("lagline_incident", subject="web-1", status="silent") == 1
    hosts[1].process.send_signal(signal.SIGCONT)
    aggregator.until(lambda: open_incidents() == [])


def test_the_webhook_hears_of_an_incident_as_it_opens_and_closes(example, server, tmp_path):
    def posted_after(lines, event):
        with (tmp_path / "host/app.log").open("a") as log:
            log.write(lines)
        posts = [json.loads(each.body) for each in server.requests]
        return next((each for each in posts if (each["status"], each["event"]) == ("dropping", event)), None)

    daemon = example("webhook/lagline.conf", "host", WEBHOOK_URL=server.url + "/hook")
    opened = daemon.until(lambda: posted_after("not JSON\n", "opened"))
    assert (opened["subject"], opened["cause"]) == ("app_logs", "unmatched_line")
    assert opened["text"].endswith(f"incident {opened['id']} opened, app_logs is dropping. {opened['reason']}")
    closed = daemon.until(lambda: posted_after("{}\n", "closed"))
    assert closed["id"] == opened["id"] and "closed, app_logs was dropping" in closed["text"]
    assert {(each.path, each.headers["Content-Type"]) for each in server.requests} == {("/hook", "application/json")}
