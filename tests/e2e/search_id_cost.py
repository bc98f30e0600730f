"""Prints what documents' ids cost a real OpenSearch: its CPU time, and the size of the index.

Run ./dev test services once, and then: python3 tests/e2e/search_id_cost.py [RECORDS [ROUNDS]]
"""
import collections
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from configs import TAIL
from services import OpenSearch

ROOT = Path(__file__).resolve().parents[2]
# The filter and the output's options.
IDS = {"the server's": ("", "generate_ids false"), "lagline's": ("", ""),
       "elasticsearch_genid": ("<filter>\n@type elasticsearch_genid\n</filter>", "id_key _hash\nremove_keys _hash")}


def write_log(path, count):
    rng = random.Random(1)
    with path.open("w") as log:
        for n in range(count):
            print(json.dumps({"service": f"service-{n % 20}", "level": rng.choice(["info", "warn"]),
                              "took_ms": rng.randrange(900), "message": f"GET /orders/{rng.randrange(10**6)} done"}),
                  file=log)


def measure(server, folder, before, options):
    """The server's CPU seconds, and the bytes that it stores."""
    def cpu_seconds():
        fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    server.call("PUT", "/cost")
    began = cpu_seconds()
    with tempfile.TemporaryDirectory() as state:
        (folder / "lagline.conf").write_text(f"""{TAIL}\n{before}
            <match app>\n@type opensearch\nhosts {server.endpoint}\nindex_name cost\ninclude_timestamp true\n{options}
            </match>\n<system>\nroot_dir {state}\n</system>""")
        subprocess.run([ROOT / "build/lagline", "-c", "lagline.conf", "--once"], cwd=folder, check=True,
                       capture_output=True)
    server.call("POST", "/cost/_refresh")
    server.call("POST", "/cost/_flush")
    seconds = cpu_seconds() - began
    size = sum(segment["size_in_bytes"] for segment in
               server.call("GET", "/cost/_segments")["indices"]["cost"]["shards"]["0"][0]["segments"].values()
               if segment["search"])
    server.call("DELETE", "/cost")
    return seconds, size


def main(count=200_000, rounds=5):
    os.environ.update(no_proxy="127.0.0.1", OPENSEARCH_JAVA_OPTS="-Xms1g -Xmx1g")
    results = collections.defaultdict(list)
    with OpenSearch(ROOT) as server, tempfile.TemporaryDirectory() as folder:
        write_log(Path(folder, "app.log"), count)
        # The first round warms the server up.
        for _ in range(1 + rounds):
            for name, config in IDS.items():
                results[name].append(measure(server, Path(folder), *config))
    for name, (_, *runs) in results.items():
        micros, sizes = sorted(run[0] / count * 1e6 for run in runs), [run[1] / count for run in runs]
        print(f"{name}: {statistics.median(micros):.1f} µs ({micros[0]:.1f} to {micros[-1]:.1f}) "
              f"and {statistics.median(sizes):.0f} bytes a document")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
