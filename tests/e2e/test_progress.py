"""Long runs show their progress on a terminal, and leave nothing of it among the results."""
import json
import os
import pty
import select
import subprocess
from contextlib import ExitStack, suppress

import pytest

from configs import WRITE
from running import DEADLINE

ERASE = "\r\x1b[K"
RECORDS = "".join(json.dumps({"n": n, "a": 1609459200000, "b": 1609459230000}) + "\n" for n in range(2000))
STAMPS = ["--stamp", "a=a", "--stamp", "b=b"]
PUMP = "CREATE PUMP P AS INSERT INTO O SELECT STREAM n FROM SOURCE_SQL_STREAM_001;"


@pytest.fixture
def slowly(binary, tmp_path):
    """Runs a command that has to wait at the FIFO `slow` until its progress is due. Returns what the terminal got."""
    def run(arguments, source, stderr=None):
        os.mkfifo(tmp_path / "slow")
        ours, theirs = pty.openpty()
        with ExitStack() as stack:
            stack.callback(os.close, ours)
            for command in (["sh", "-c", f"exec >slow; sleep 0.55; exec cat {source}"], [binary, *arguments]):
                process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL,
                                                               stdout=theirs, stderr=stderr or theirs))
                stack.callback(process.kill)
            os.close(theirs)
            shown = b""
            # Reading fails once the command has closed the terminal.
            with suppress(OSError):
                while select.select([ours], [], [], DEADLINE)[0] and (more := os.read(ours, 65536)):
                    shown += more
            assert process.wait(DEADLINE) == 0, shown
        return shown.decode()
    return run


def screen_of(shown):
    return [line.rpartition(ERASE)[2] for line in shown.split("\r\n")]


@pytest.mark.parametrize("arguments", [
    ["query", "-e", "SELECT * FROM input", "--allow-errors", "--input"],
    ["query", "pump.sql", "--allow-errors", "--input"],
    ["latency", *STAMPS, "--records", "--limit", "3"],
], ids=["-e", "pump", "latency"])
def test_over_a_file(slowly, lagline, tmp_path, arguments):
    (tmp_path / "pump.sql").write_text(PUMP)
    (tmp_path / "in").write_text(RECORDS + "not a record\n" + RECORDS)
    shown = slowly([*arguments, "slow"], "in")
    plain = lagline(*arguments, "in")
    assert "256 records read" in shown
    assert sorted(screen_of(shown.replace("slow", "in"))) == sorted((plain.stdout + plain.stderr).split("\n"))


@pytest.mark.parametrize("arguments", [
    ["stream", "cat"], ["stream", "verify"], ["query", "-e", "SELECT max(n) FROM input"],
    ["latency", *STAMPS, "--format", "json"],
], ids=["cat", "verify", "query", "latency"])
def test_over_a_stream(slowly, lagline, configure, tmp_path, arguments):
    configure(f"{WRITE}<stream logs>\n</stream>")
    (tmp_path / "app.log").write_text(RECORDS)
    lagline("-c", "lagline.conf", "--once")
    shown = slowly([*arguments, "-c", "slow"], "lagline.conf")
    assert " records read, " in shown
    assert screen_of(shown) == lagline(*arguments, "-c", "lagline.conf").stdout.split("\n")


def test_nothing_is_shown_where_standard_error_is_a_file(slowly, tmp_path):
    (tmp_path / "in").write_text(RECORDS)
    with (tmp_path / "errors").open("w") as errors:
        shown = slowly(["query", "-e", "SELECT count(*) AS n FROM input", "--input", "slow"], "in", errors)
    assert (shown, (tmp_path / "errors").read_text()) == ('{"n":2000}\r\n', "")


def test_a_terminal_gets_the_report_as_a_table(slowly, tmp_path):
    (tmp_path / "in").write_text(RECORDS)
    screen = "\n".join(screen_of(slowly(["latency", *STAMPS, "slow"], "in")))
    assert "slow hop" in screen and "2000 of 2000 records took over 5.0 s" in screen and "records read" not in screen
