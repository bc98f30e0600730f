"""Runs the window job and its floor in turn, checks their results, and prints the medians."""
import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import workload

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"


@dataclass
class Run:
    output: str
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


def measure(command: list[str], scratch: Path, log: Path) -> Run:
    # GNU time starts the program, because a child of this script would inherit the script's own peak memory.
    peak = scratch / "peak"
    environment = {**os.environ, "BENCH_DIR": str(scratch), "BENCH_INPUT": str(log)}
    started = time.monotonic()
    with subprocess.Popen(["time", "-f", "%M", "-o", str(peak), *command], env=environment, stdout=subprocess.PIPE,
                          text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Run(output, usage.ru_utime + usage.ru_stime, time.monotonic() - started, int(peak.read_text()) / 1024)


def check(what: str, got: object, expected: object) -> None:
    if got != expected:
        sys.exit(f"wrong result: {what} is {got}, not {expected}")


def run_floor(scratch: Path, log: Path, records: int) -> Run:
    run = measure([str(BUILD / "tests" / "bench_floor"), str(log), str(scratch / "out")], scratch, log)
    check("the floor's count", int(run.output), records)
    return run


def run_window_job(scratch: Path, log: Path, records: int) -> Run:
    run = measure([str(BUILD / "lagline"), "-c", str(HERE / "window.conf"), "--once", "-q"], scratch, log)
    rows = [json.loads(line) for line in run.output.splitlines()]
    check("the windows' total", sum(row["records"] for row in rows), records)
    check("the oldest time", min(row["written"] for row in rows), workload.FIRST_TIME_UTC)
    return run


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    jobs = {"floor: read, RapidJSON, write": run_floor, "lagline: window job": run_window_job}
    runs: dict[str, list[Run]] = {name: [] for name in jobs}
    # Under build/, since /tmp may be memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        log = Path(folder) / "input.log"
        workload.write(log, options.records)
        print(f"{options.records:,} records of {log.stat().st_size / options.records:.0f} bytes; "
              f"medians of {options.rounds} rounds\n")
        for _ in range(options.rounds):
            for name, job in jobs.items():
                with tempfile.TemporaryDirectory(dir=folder) as scratch:
                    runs[name].append(job(Path(scratch), log, options.records))

    cpu = {name: statistics.median(run.cpu_seconds for run in each) for name, each in runs.items()}
    floor = next(iter(cpu.values()))
    print(f"{'':32}{'records/CPU s':>14}{'of the floor':>14}{'records/s':>12}{'peak MiB':>10}")
    for name, each in runs.items():
        wall = statistics.median(run.wall_seconds for run in each)
        print(f"{name:32}{options.records / cpu[name]:14,.0f}{floor / cpu[name]:14.2f}"
              f"{options.records / wall:12,.0f}{max(run.peak_mib for run in each):10.1f}")


if __name__ == "__main__":
    main()
