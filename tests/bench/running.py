"""One measured run of one program."""
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
LAGLINE = os.environ.get("LAGLINE", str(BUILD / "lagline"))
PATIENCE = 900  # seconds


def check(what: str, got: object, expected: object) -> None:
    if got != expected:
        sys.exit(f"wrong result: {what} is {got}, not {expected}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return int(unused.getsockname()[1])


@dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Under build/, since /tmp may be memory, where a sync costs nothing.
    with TemporaryDirectory(dir=BUILD, prefix="bench-") as folder:
        yield Path(folder)


class Program:
    """Runs in the background until its work is seen to be done. What it writes goes into `folder`."""

    def __init__(self, command: list[str], folder: Path, **settings: object) -> None:
        self.folder = folder
        own = {f"BENCH_{name.upper()}": str(value) for name, value in dict(settings, dir=folder).items()}
        self.environment = {**os.environ, **own}
        with (folder / "stdout").open("wb") as output, (folder / "stderr").open("wb") as log:
            self.started = time.monotonic()
            self.process = subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=log)

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def log(self) -> str:
        return (self.folder / "stderr").read_text()

    def rows(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.folder / "stdout").read_text().split("\n")[:-1]]

    def until(self, is_done: Callable[[], object], interval: float = 0.05) -> float:
        """Returns the seconds since its start."""
        while not is_done():
            if self.process.poll() is not None or time.monotonic() > self.started + PATIENCE:
                sys.exit(f"{self.process.args!r} has not done its work:\n{self.log()}")
            time.sleep(interval)
        return time.monotonic() - self.started

    def until_running(self) -> float:
        return self.until(lambda: "running " in self.log(), interval=0.002)

    def cpu_seconds(self) -> float:
        """Of all its threads so far, user and system."""
        process_clock = (~self.process.pid << 3) | 2  # what clock_getcpuclockid() gives on Linux
        return time.clock_gettime(process_clock)

    def memory_mib(self, kind: str = "VmHWM") -> float:
        return int(re.findall(rf"{kind}:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024

    def cost_until(self, is_done: Callable[[], object]) -> Cost:
        wall = self.until(is_done)
        return Cost(self.cpu_seconds(), wall, self.memory_mib())


def lagline(config: Path | str, folder: Path, **settings: object) -> Program:
    return Program([LAGLINE, "-c", str(HERE / "lagline" / config)], folder, **settings)


def run_to_its_end(command: list[str], folder: Path, **settings: object) -> tuple[Cost, Program]:
    """Its peak memory is not known, since a child starts with this script's."""
    program = Program(command, folder, **settings)
    _, status, usage = os.wait4(program.process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed:\n{program.log()}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - program.started, float("nan")), program


def lagline_once(config: Path | str, folder: Path, cores: str = "", **settings: object) -> tuple[Cost, Program]:
    pinned = ["taskset", "--cpu-list", cores] if cores else []
    return run_to_its_end([*pinned, LAGLINE, "-c", str(HERE / "lagline" / config), "--once"], folder, **settings)
