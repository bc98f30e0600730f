"""What an earlier lagline stored still opens, whole.

Each folder of tests/stored holds the state of one format version, and never changes once that is released. To add
one, copy the latest config and SQL into a new folder, and run these tests with LAGLINE_WRITE_STORED set to its name.
"""
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from running import json_lines
from services import kinesis_client

STORED = Path(__file__).parent.parent / "stored"
# The long texts make the query's state too large to be saved whole each time, so the last two are kept as steps.
RECORDS = [{"n": n, "k": "ab"[n % 2], "ts": f"2024-03-05T10:00:{n:02}.250+09:00",
            "text": str(n) * (4000 if n < 10 else 1), "more": [-1, 2.5, 10**30, None, True, {"é": "語"}]}
           for n in range(12)]
PUT = [b'{"from":"a client"}', b"plain bytes"]


def write_state(start, folder):
    for name in ("lagline.conf", "windows.sql"):
        shutil.copy(STORED / os.environ["LAGLINE_WRITE_STORED"] / name, folder)
    daemon = start(folder=folder).ready()
    client = kinesis_client(f"http://127.0.0.1:{daemon.port()}")
    client.create_stream(StreamName="made", ShardCount=1)
    client.put_records(StreamName="made", Records=[{"Data": data, "PartitionKey": "p"} for data in PUT])
    for part, rows in ((RECORDS[:10], 10), (RECORDS[10:], 12)):
        with (folder / "app.log").open("a") as log:
            log.write("".join(json.dumps(record) + "\n" for record in part))
        daemon.until(lambda: len(daemon.rows()) == rows)
        client.update_shard_count(StreamName="logs", TargetShardCount=rows // 3, ScalingType="UNIFORM_SCALING")
    time.sleep(3)
    daemon.kill()
    (folder / "state" / "lock").unlink()
    for socket in filter(Path.is_socket, (folder / "state").iterdir()):
        socket.unlink()
    return folder / "state"


@pytest.mark.parametrize("version", sorted(path.name for path in STORED.iterdir()))
def test_stored_state_opens_whole(version, start, lagline, tmp_path):
    if version == os.environ.get("LAGLINE_WRITE_STORED"):
        # The journal holds the log's path, so it is a plain one.
        shutil.copytree(write_state(start, Path(tempfile.mkdtemp(prefix="lagline-"))), STORED / version / "state")
    shutil.copytree(STORED / version, tmp_path, dirs_exist_ok=True)

    def stream(*arguments):
        return lagline("stream", *arguments, "-c", "lagline.conf").stdout

    assert stream("verify").splitlines() == ["expired: 0 records are intact", "logs: 12 records are intact",
                                             "made: 2 records are intact", "buffer held: 12 records are intact"]
    assert json_lines(stream("cat", "logs")) == RECORDS
    assert json_lines(stream("cat", "made")) == [data.decode() for data in PUT]
    assert stream("describe", "logs").count(" open ") == 4

    (tmp_path / "app.log").write_text('{"n":100,"k":"c","ts":"2024-03-05T10:01:00Z"}\n')
    result = lagline("-c", "lagline.conf", "--once")
    assert "[error]" not in result.stderr and "has changed" not in result.stderr and "are gone" not in result.stderr
    rows = json_lines(result.stdout)

    def values(tag, *keys):
        return sorted([row[key] for key in keys] for row in rows if row["tag"] == tag)

    assert values("sql.TUMBLING", "k", "count", "mean", "different") == [
        ["a", 6, 5, 6], ["b", 6, 6, 6], ["c", 1, 100, 0]]
    assert values("sql.STAGGERED", "k", "least", "most") == [["a", 0, 10], ["b", 1, 11], ["c", 100, 100]]
    assert values("sql.SLIDING", "n", "sum") == [[100, 166]]
    assert sorted((row["group"]["k"], row["count"], row["min_ts"]["event"]) for row in rows if row.get("total")) == [
        ("a", 6, "2024-03-05T01:00:00.250Z"), ("b", 6, "2024-03-05T01:00:01.250Z"),
        ("c", 1, "2024-03-05T10:01:00.000Z")]
    assert sorted(json_lines((tmp_path / "out").read_text()), key=lambda record: record["n"])[:-1] == RECORDS
