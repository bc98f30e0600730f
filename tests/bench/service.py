"""How lagline behaves as a service, apart from its throughput. Each function prints a line or two."""
import os
import shutil
import statistics
import subprocess
import time
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from running import HERE, LAGLINE, check, lagline, lagline_once, scratch_folder
from workload import Inputs


def cores(inputs: Inputs, rounds: int) -> None:
    first, second = sorted(os.sched_getaffinity(0))[:2]
    seconds: dict[str, list[float]] = {f"{first}": [], f"{first},{second}": []}
    for _ in range(rounds):
        for allowed, taken in seconds.items():
            with scratch_folder() as folder:
                cost, program = lagline_once("window.conf", folder, cores=allowed, input=inputs.json)
                check("the windows' total", sum(row["records"] for row in program.rows()), inputs.records)
                taken.append(cost.wall_seconds)
    one, two = (inputs.records / statistics.median(taken) for taken in seconds.values())
    print(f"one hot file: {one:,.0f} records/s on one core, {two:,.0f} on two: {two / one:.2f} times")


def write_in_real_time(path: Path, lines: list[bytes], per_millisecond: int, seconds: int) -> int:
    """Gives each line the time of its write, and returns how many there were."""
    rests = [line.partition(b'",')[2] for line in lines[:per_millisecond]]
    with path.open("ab", buffering=0) as log:
        start = time.monotonic()
        for tick in range(seconds * 1000):
            time.sleep(max(0.0, start + tick / 1000 - time.monotonic()))
            stamp = b'{"ts":"%s",' % datetime.now(timezone.utc).isoformat(timespec="milliseconds").encode()
            log.write(stamp + stamp.join(rests))
    return seconds * 1000 * per_millisecond


def delay(inputs: Inputs, rounds: int) -> None:
    with scratch_folder() as folder, inputs.json.open("rb") as sample:
        (folder / "live.log").touch()
        with lagline("latency.conf", folder, input=folder / "live.log") as program:
            program.until_running()
            written = write_in_real_time(folder / "live.log", sample.readlines(100_000), 100, 4 * rounds)
            program.until(lambda: sum(row["count"] for row in program.rows()) == written)
        totals = [row["total"] for row in program.rows() if row["count"] > 0]
    middle, high = (statistics.median(total[key] for total in totals) for key in ("p50_ms", "p99_ms"))
    print(f"write to query at 100,000 lines/s, in the median second: p50 {middle:.0f} ms, p99 {high:.0f} ms; "
          f"in the worst: p99 {max(total['p99_ms'] for total in totals)} ms")


def memory(inputs: Inputs, _: int) -> None:
    peaks = []
    for copies in (1, 10):
        with scratch_folder() as folder:
            with (folder / "large.log").open("wb") as large:
                for _ in range(copies):
                    with inputs.json.open("rb") as part:
                        shutil.copyfileobj(part, large)
            with lagline("window.conf", folder, input=folder / "large.log") as program:
                program.until(lambda: sum(row["records"] for row in program.rows()) == copies * inputs.records)
                peaks.append(program.memory_mib())
    print(f"peak memory in the window job: {peaks[0]:.1f} MiB, and {peaks[1]:.1f} MiB at ten times the input")


def disk(inputs: Inputs, _: int) -> None:
    def stored(config: str, lines: Path) -> str:
        with scratch_folder() as folder, lagline(config, folder, input=lines) as program:
            program.until_running()
            verify = [LAGLINE, "stream", "verify", "-c", str(HERE / "lagline" / config)]
            look = partial(subprocess.check_output, verify, env=program.environment, stderr=subprocess.DEVNULL)
            program.until(lambda: f" {inputs.records} records are intact" in str(look()), interval=1)
            size = sum(path.stat().st_size for path in (folder / "state").rglob("*") if path.is_file())
        return f"{size / lines.stat().st_size:.0%}"

    for name, config in (("a stream", "store.conf"), ("a buffer", "hold.conf")):
        print(f"on disk, of the input's bytes, in {name}: "
              f"usual lines {stored(config, inputs.json)}, mixed {stored(config, inputs.mixed)}")


def idle(inputs: Inputs, _: int) -> None:
    files, seconds = 1000, 65  # longer than tail's refresh_interval
    with scratch_folder() as folder:
        inputs.spread(folder / "logs", files, records=files)
        with lagline("window.conf", folder, input=folder / "logs" / "*.log") as program:
            program.until(lambda: sum(row["records"] for row in program.rows()) == files)
            before = program.cpu_seconds()
            time.sleep(seconds)
            print(f"idle, following {files:,} files: {(program.cpu_seconds() - before) / seconds:.3%} of a core")


def start(_: Inputs, rounds: int) -> None:
    line = b'{"ts":"2021-01-01T00:00:00.000+0900","text":"%s"}\n'
    with scratch_folder() as folder:
        for part in range(10):
            log = folder / f"{part}.log"
            with log.open("wb") as lines:
                lines.writelines(line % os.urandom(4976).hex().encode() for _ in range(100_000))
            lagline_once("window.conf", folder, input=log)
            log.unlink()
        retained = sum(path.stat().st_size for path in (folder / "state").rglob("*.log"))
        seconds = []
        for _round in range(rounds):
            evict_from_page_cache(folder / "state")
            with lagline("window.conf", folder, input=log) as program:
                seconds.append(program.until_running())
    print(f"start with {retained / 1e9:.1f} GB retained and not cached: {statistics.median(seconds):.3f} s")


def evict_from_page_cache(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
