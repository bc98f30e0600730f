"""The daemon as a process: signals, its lock, its standard streams and its log."""
import os
import resource
import signal
import socket
import subprocess

import pytest

from main_job import append, append_noise, distinct, totals
from running import DEADLINE, json_lines

# Windows count from 1970, so one of these hardly ever ends while a test runs.
YEAR = 365 * 24 * 3600
ONCE = ("-c", "lagline.conf", "--once")


@pytest.fixture
def run_with(binary, tmp_path):
    """Runs lagline with standard streams that the shell redirects."""
    def run(redirection, *arguments, stdout=subprocess.PIPE):
        return subprocess.run(["sh", "-c", f'exec "$@" {redirection}', "sh", binary, *arguments], cwd=tmp_path,
                              stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=DEADLINE)
    return run


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_cleanly_and_keeps_open_windows(main_job, start, lagline, how):
    log = main_job(window=YEAR)
    append(log, range(40))
    daemon = start()
    for reader in ("stream_sql", "latency"):
        daemon.until(lambda: daemon.metric("lagline_plugin_records_in_total", type=reader) == 40)
    daemon.stop(how)
    assert daemon.rows() == []
    assert f"stopping on {how.name[3:]}" in daemon.log() and daemon.log().endswith("stopped\n")

    append(log, range(2))
    rows = json_lines(lagline(*ONCE).stdout)
    assert len(rows) == 2 and totals(rows) == (42, 42)


def test_a_second_daemon_on_the_same_root_dir_is_refused(main_job, start, lagline, tmp_path):
    log = main_job()
    first = start().ready()
    refusal = lagline("-c", "lagline.conf", status=1).stderr
    assert f"another lagline is using root_dir {tmp_path}/data (process {first.process.pid})" in refusal
    append(log, range(7))
    first.until(lambda: totals(first.rows()) == (7, 7))
    first.stop()


@pytest.mark.parametrize("restart", [False, True])
def test_a_disk_that_refuses_writes_costs_no_record(main_job, start, stored, restart):
    log = main_job()
    daemon = start().ready()
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (200_000, limits[1]))
    append_noise(log, range(5000))
    daemon.until(lambda: "File too large; trying again" in daemon.log())
    assert daemon.metric("lagline_plugin_events_total", event="disk_error") > 0

    rows = []
    if restart:
        daemon.process.terminate()
        assert daemon.process.wait(DEADLINE) == 1
        rows, daemon = daemon.rows(), start()
    else:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
        daemon.until(lambda: "the disk works again" in daemon.log())
    daemon.until(lambda: totals(distinct(rows + daemon.rows())) == (5000, 5000))
    daemon.stop()
    assert [record["n"] for record in stored()] == list(range(5000))


def test_a_port_in_use_is_named_with_its_line(configure, lagline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        configure(f"<source>\n  @type prometheus\n  port {port}\n</source>")
        assert f"lagline.conf:3:8: cannot listen on 127.0.0.1:{port}" in lagline("-c", "lagline.conf", status=1).stderr


@pytest.mark.parametrize("redirection", ["", ">&-", ">/dev/full"], ids=["no reader", "closed", "full"])
def test_rows_that_cannot_be_printed_wait_for_the_next_run(main_job, run_with, lagline, redirection):
    append(main_job(window=YEAR), range(25))
    read_end, write_end = os.pipe()
    os.close(read_end)
    result = run_with(redirection, *ONCE, stdout=write_end)
    os.close(write_end)
    assert result.returncode == 1 and "cannot write to standard output" in result.stderr
    assert totals(json_lines(lagline(*ONCE).stdout)) == (25, 25)


def test_the_log_stays_out_of_the_state_when_standard_error_is_closed(main_job, run_with, tmp_path):
    append(main_job(), range(25))
    result = run_with("2>&-", *ONCE)
    assert result.returncode == 0 and totals(json_lines(result.stdout)) == (25, 25)
    assert not [path for path in (tmp_path / "data").rglob("*") if path.is_file() and b"[info]" in path.read_bytes()]
    assert run_with("2>&-", "-c", "absent.conf").returncode == 1


def test_the_log_file_says_why_the_daemon_ended(main_job, run_with, tmp_path):
    append(main_job(), range(25))
    assert run_with(">/dev/full", *ONCE, "-o", "own.txt").returncode == 1
    log = (tmp_path / "own.txt").read_text()
    assert "running lagline.conf" in log and "[error]" in log and "cannot write to standard output" in log
