"""How the cost grows with each thing that a user can have many of. Each function prints a few lines."""
import statistics
import time
from collections.abc import Iterable
from pathlib import Path

from running import HERE, LAGLINE, Program, check, lagline, lagline_once, run_to_its_end, scratch_folder
from workload import Inputs

STREAM = 'CREATE STREAM S ("seq" INTEGER, "service" VARCHAR(16), "duration_ms" DOUBLE);'


def per_record(label: str, cpu_seconds: list[float], inputs: Inputs) -> str:
    return f"{label:28}{statistics.median(cpu_seconds) / inputs.records * 1e9:8,.0f} ns of CPU a record"


def write_config(folder: Path, queries: Iterable[str]) -> Path:
    text = f"@include {HERE / 'lagline' / 'store.conf'}\n"
    for number, query in enumerate(queries):
        (folder / f"{number}.sql").write_text(query)
        text += f"<source>\n@type stream_sql\n@id q{number}\nstream logs\nfiles {number}.sql\n"
        text += "state_limit 4g\n</source>\n"
    (folder / "scaling.conf").write_text(text)
    return folder / "scaling.conf"


def report_window_job(label: str, inputs: Inputs, rounds: int, queries: int = 1, **settings: object) -> float:
    settings.setdefault("input", inputs.json)
    seconds = []
    for _ in range(rounds):
        with scratch_folder() as folder:
            config = write_config(folder, [(HERE / "lagline" / "window.sql").read_text()] * queries)
            cost, program = lagline_once(config, folder, "", **settings)
            check("the windows' total", sum(row["records"] for row in program.rows()), queries * inputs.records)
            seconds.append(cost.cpu_seconds)
    print(per_record(label, seconds, inputs))
    return statistics.median(seconds)


def shards(inputs: Inputs, rounds: int) -> None:
    for count in (1, 4, 32, 256):
        report_window_job(f"shards by user_id: {count}", inputs, rounds, shards=count, key="user_id")


def files(inputs: Inputs, rounds: int) -> None:
    for count in (10, 100, 1000, 10_000):
        with scratch_folder() as folder:
            inputs.spread(folder / "logs", count, inputs.records)
            report_window_job(f"files: {count:,}", inputs, rounds, input=folder / "logs" / "*.log")


def queries(inputs: Inputs, rounds: int) -> None:
    one, ten = (report_window_job(f"queries: {count}", inputs, rounds, queries=count) for count in (1, 10))
    print(f"ten queries cost {ten / one:.2f} times one")


def longest_pause(program: Program, log: Path, seconds: float) -> float:
    """The longest wait for the row that the query echoes for a marked line."""
    output, longest = program.folder / "stdout", 0.0
    end = time.monotonic() + seconds
    with log.open("ab", buffering=0) as lines:
        while (began := time.monotonic()) < end:
            size = output.stat().st_size
            lines.write(b'{"seq":-1}\n')
            program.until(lambda: output.stat().st_size > size, interval=0.001)
            longest = max(longest, time.monotonic() - began)
            time.sleep(0.005)
    return longest


def groups(inputs: Inputs, _: int) -> None:
    least_mib = None
    for count in (1000, 10_000, 100_000, 1_000_000):
        sql = f"""{STREAM}
            CREATE PUMP G AS INSERT INTO GROUPED SELECT STREAM COUNT(*) AS C, MAX("duration_ms") AS M FROM S
              GROUP BY MOD("seq", {count}), STEP(S.ROWTIME BY INTERVAL '300' DAY(3));
            CREATE PUMP E AS INSERT INTO ECHO SELECT STREAM "seq" FROM S
              WHERE "seq" < 0 OR "seq" = {inputs.records - 1};"""
        with scratch_folder() as folder:
            (folder / "logs").mkdir()
            (folder / "logs" / "all.log").symlink_to(inputs.json)
            (folder / "logs" / "marks.log").touch()
            with lagline(write_config(folder, [sql]), folder, input=folder / "logs" / "*.log") as program:
                cost = program.cost_until(program.rows)
                held_mib = program.memory_mib("VmRSS")
                # A large state is saved whole once a minute.
                pause = longest_pause(program, folder / "logs" / "marks.log", 62 if count >= 100_000 else 3)
        least_mib = least_mib or held_mib
        each = f", {(held_mib - least_mib) * 2**20 / count:.0f} bytes a group" if count >= 100_000 else ""
        print(f"{per_record(f'open groups: {count:,}', [cost.cpu_seconds], inputs)}, "
              f"longest pause {pause * 1000:.0f} ms{each}")


def sliding(inputs: Inputs, rounds: int) -> None:
    """Through `lagline query`, where the data's own clock makes an hour pass."""
    for length in (1, 60, 3600):
        sql = f"""{STREAM}
            CREATE PUMP P AS INSERT INTO FRAMES SELECT STREAM "seq", MIN("duration_ms") OVER W AS L,
              AVG("duration_ms") OVER W AS A, COUNT(*) OVER W AS C FROM S
              WINDOW W AS (RANGE INTERVAL '{length}' SECOND(4) PRECEDING);
            CREATE PUMP Q AS INSERT INTO FINAL SELECT STREAM C FROM FRAMES WHERE "seq" = {inputs.records - 1};"""
        seconds = []
        for _ in range(rounds):
            with scratch_folder() as folder:
                (folder / "q.sql").write_text(sql)
                command = [LAGLINE, "query", str(folder / "q.sql"), "--input", str(inputs.json), "--rowtime", "ts"]
                cost, program = run_to_its_end(command, folder)
                check("the last frame", program.rows(), [{"C": min(length * 1000 + 1, inputs.records)}])
                seconds.append(cost.cpu_seconds)
        print(per_record(f"sliding over {length} s", seconds, inputs))
