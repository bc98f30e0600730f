"""lagline demo tells its story, and leaves nothing behind."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from running import DEADLINE, wait_for


def forwarder_states(folder):
    """The state letter of each live process that runs a web-1.conf under `folder`."""
    states = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if re.search(re.escape(bytes(folder)) + rb"/[^\0]*/web-1\.conf\0", (process / "cmdline").read_bytes()):
                states.append((process / "stat").read_text().rpartition(")")[2].split()[0])
        except OSError:
            pass  # it has ended
    return states


class Demo:
    def __init__(self, binary, folder):
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.output = folder / "demo.out"
        with self.output.open("wb") as output:
            self.process = subprocess.Popen([binary, "demo"], env={**os.environ, "TMPDIR": str(self.scratch)},
                                            stdout=output, stderr=output, start_new_session=True)

    def until(self, condition):
        wait_for(condition, self.output.read_text)

    def says(self, pattern):
        self.until(lambda: re.search(pattern, self.output.read_text()))


@pytest.fixture
def demo(binary, tmp_path):
    running = Demo(binary, tmp_path)
    yield running
    running.process.kill()
    running.process.wait()
    assert "Sanitizer" not in running.output.read_text()


def test_the_demo_shows_a_late_service_a_silent_forwarder_and_a_slow_destination(demo):
    demo.says(r"checkout +late .* event_to_aggregator")
    demo.says(r"search +ok")
    demo.says(r"opened: web-1 is silent\.\n +Nothing has come from web-1")
    demo.says(r"opened: archive is late \(slow_destination\)")
    demo.says(r"closed: web-1 is no longer silent")
    demo.says(r"closed: archive is no longer late")

    # As a terminal does for Ctrl-C.
    os.killpg(demo.process.pid, signal.SIGINT)
    assert demo.process.wait(DEADLINE) == 0, demo.output.read_text()
    assert forwarder_states(demo.scratch) == [] and list(demo.scratch.iterdir()) == []


def test_a_killed_demo_takes_its_frozen_forwarder_with_it(demo):
    demo.until(lambda: forwarder_states(demo.scratch) == ["T"])
    demo.process.kill()
    demo.until(lambda: forwarder_states(demo.scratch) == [])


def test_the_demo_ends_with_its_terminal(demo):
    demo.says("The dashboard is at")
    demo.process.send_signal(signal.SIGHUP)
    assert demo.process.wait(DEADLINE) == 0 and list(demo.scratch.iterdir()) == []


@pytest.mark.parametrize("seconds", [0.01, 2])
def test_the_demo_stops_by_itself(lagline, tmp_path, seconds):
    assert "The dashboard is at" in lagline("demo", "--seconds", seconds, env={"TMPDIR": str(tmp_path)}).stdout
    assert forwarder_states(tmp_path) == [] and list(tmp_path.iterdir()) == []
