"""Each hop delayed, and each blocked, on the real binary and clock."""
import json
import os
import resource
import subprocess
import time

from watched import ARCHIVER, await_verdict, config, dashboard_of, get

FIRST, SECOND, THIRD = "event_to_aggregator", "aggregator_to_stream", "stream_to_query"
STATUS = ("status", "-c", "lagline.conf")


def test_a_slow_application_then_a_silent_one_and_what_status_says(configure, start, application, lagline):
    configure(config())
    assert "no lagline is running" in lagline(*STATUS, status=4).stderr
    daemon = start()
    application.delays = {"cart": 0, "\x1b[2Jsearch": 30}
    await_verdict(daemon, "late", FIRST, cause=None)
    screen = lagline(*STATUS, status=3).stdout
    assert f"latency on stream logs: late in {FIRST}" in screen and "\\x1B[2Jsearch: " in screen
    assert get(dashboard_of(daemon) + "health") == (200, "healthy\n")

    application.stop()
    assert "none is waiting" in await_verdict(daemon, "idle")["reason"]
    # Silence is no evidence that the late service has recovered.
    assert json.loads(lagline("status", "--root-dir", "data", "--json", status=3).stdout)["waiting"] == []
    daemon.stop()
    lagline(*STATUS, status=4)


def test_a_file_that_cannot_be_read(configure, start, application, tmp_path):
    configure(config())
    daemon = start()
    await_verdict(daemon, "ok")
    (tmp_path / "new.app.log").write_text("", "utf-16")
    application.path = tmp_path / "new.app.log"
    assert "new.app.log have waited" in await_verdict(daemon, "stalled", FIRST)["reason"]


def test_a_slow_buffer(configure, start, application):
    configure(config(buffer="<buffer>\nflush_interval 2s\n</buffer>"))
    daemon = start()
    assert "the buffer of stream" in await_verdict(daemon, "late", SECOND, cause=None)["reason"]


def test_a_blocked_output_is_blamed_while_it_pauses_tail_and_afterwards(configure, start, application, tmp_path):
    configure(config(window="2s"))
    daemon = start(stdout=subprocess.PIPE)
    await_verdict(daemon, "ok")
    (tmp_path / "audit.log").write_text("{}\n" * 5000)
    first = await_verdict(daemon, "stalled", SECOND, cause="back_pressure")
    assert "app.log have waited" in first["reason"] and "output stdout is blocked" in first["reason"]
    daemon.until(lambda: await_verdict(daemon, "stalled", SECOND)["waiting"]["age_ms"] > first["waiting"]["age_ms"])
    assert get(dashboard_of(daemon) + "health")[0] == 503

    for _ in range(5000):
        daemon.process.stdout.readline()
    assert f"made {FIRST} look slow" in await_verdict(daemon, "late", SECOND, cause="back_pressure")["reason"]
    await_verdict(daemon, "ok")


def test_a_disk_that_takes_no_more(configure, start, application, lagline):
    configure(config())
    daemon = start()
    await_verdict(daemon, "ok")
    unlimited = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, unlimited[1]))
    assert "File too large" in await_verdict(daemon, "stalled", SECOND)["reason"]
    assert "Unhealthy: Nothing can be stored" in lagline(*STATUS, status=3).stdout
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, unlimited)
    await_verdict(daemon, "ok")


def test_a_consumer_that_is_blocked_and_then_slow(configure, start, application):
    configure(config(more=ARCHIVER))
    application.padding = "x" * 4000
    daemon = start(stdout=subprocess.PIPE)
    assert "consumer archiver (shardId-" in await_verdict(daemon, "stalled", THIRD)["reason"]

    def read_at_half_speed():
        os.read(daemon.process.stdout.fileno(), 4096)
        time.sleep(0.02)
        monitor = json.loads(get(dashboard_of(daemon) + "api/status")[1])["monitors"][0]
        return (monitor["status"], monitor["blame"], monitor["cause"]) == ("late", THIRD, "slow_consumer")
    daemon.until(read_at_half_speed)
