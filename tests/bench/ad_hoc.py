"""lagline query -e over stored records, against reading all of them."""
import json
import statistics
from typing import Any

from running import HERE, LAGLINE, check, lagline_once, run_to_its_end, scratch_folder
from workload import SERVICES, Inputs

GROUPS = "SELECT service, count(*) AS n, avg(duration_ms), max(http.status) FROM input GROUP BY service"
SLOWEST = "SELECT * FROM input ORDER BY duration_ms DESC LIMIT 10"


def adhoc(inputs: Inputs, rounds: int) -> None:
    with scratch_folder() as folder:
        lagline_once("store.conf", folder, "", input=inputs.json)
        stream = ["-c", str(HERE / "lagline" / "store.conf")]

        def measure(*arguments: str) -> tuple[float, str]:
            seconds = [run_to_its_end([LAGLINE, *arguments], folder, input=inputs.json)[0].wall_seconds
                       for _ in range(rounds)]
            return statistics.median(seconds), (folder / "stdout").read_text()

        def query(label: str, sql: str, *source: str) -> list[dict[str, Any]]:
            seconds, output = measure("query", "-e", sql, *source)
            print(f"{label:40}{seconds:6.2f} s, {seconds / whole:.2f} times that")
            return [json.loads(line) for line in output.splitlines()]

        whole, output = measure("stream", "verify", "logs", *stream)
        check("the stream", output, f"logs: {inputs.records} records are intact\n")
        print(f"{'reading every field (stream verify)':40}{whole:6.2f} s")
        for label, source in ("stream", stream), ("JSON file", ["--input", str(inputs.json)]):
            rows = query(f"GROUP BY over the {label}", GROUPS, *source)
            check("the groups", (len(rows), sum(row["n"] for row in rows)), (len(SERVICES), inputs.records))
        check("the number of slowest", len(query("the ten slowest, whole", SLOWEST, *stream)), 10)
        last = query("the last arrival", "SELECT max(ROWTIME) AS t FROM input", *stream)[0]["t"]
        rows = query("GROUP BY from that time", GROUPS, *stream, "--from", last + "Z")
        check("that the range is a part", 0 < sum(row["n"] for row in rows) <= inputs.records, True)
