"""Everything at once, through kill -9 after kill -9. SOAK_KILLS and SOAK_SEED make it longer, or different."""
import collections
import contextlib
import hashlib
import json
import os
import random
import re
import signal
import socket
import subprocess
import threading
import time
from datetime import datetime

import msgpack
from botocore.exceptions import BotoCoreError

from main_job import line
from running import DEADLINE, LOGROTATE, json_lines
from services import kinesis_client

KILLS = int(os.environ.get("SOAK_KILLS", 16))
FIRST_SENT = 10**9
CHUNK = 20

CONFIG = """
<stream logs>
  shards 2
</stream>
<stream rows>
</stream>
<source>
  @type tail
  path app.log
  read_from_head true
  tag app
  format json
</source>
<source>
  @type forward
  bind 127.0.0.1
  port 0
</source>
<source>
  @type kinesis_api
  port 0
</source>
<source>
  @type prometheus
  bind 127.0.0.1
  port 0
</source>
<source>
  @type stream_sql
  stream logs
  files windows.sql
</source>
<source>
  @type latency
  stream logs
  window 1s
  tag latency
  <stamp event>
    key ts
  </stamp>
</source>
<match app>
  @type stream
  stream logs
  partition_key user_id
</match>
<match sql.TUMBLING>
  @type copy
  <store>
    @type stdout
    format json
  </store>
  <store>
    @type stream
    stream rows
  </store>
</match>
<match sql.** latency>
  @type stream
  stream rows
</match>
"""

SQL = """
CREATE STREAM S ("n" BIGINT, "user_id" VARCHAR(8));
CREATE PUMP T AS INSERT INTO TUMBLING ("end", "count", "sum")
  SELECT STREAM ROWTIME, COUNT(*), SUM("n") FROM S GROUP BY STEP(S.ROWTIME BY INTERVAL '1' SECOND);
CREATE PUMP G AS INSERT INTO STAGGERED ("key", "count", "sum")
  SELECT STREAM "user_id", COUNT(*), SUM("n") FROM S
  WINDOWED BY STAGGER (PARTITION BY "user_id" RANGE INTERVAL '2' SECOND);
CREATE PUMP L AS INSERT INTO SLIDING ("at", "key", "n", "sum")
  SELECT STREAM ROWTIME, "user_id", "n", SUM("n") OVER (PARTITION BY "user_id" RANGE INTERVAL '2' SECOND PRECEDING)
  FROM S;
"""


class RotatedLog:
    """An application's log, written in pieces that end in the middle of a line, and rotated by logrotate."""

    def __init__(self, folder):
        self.path, self.lines = folder / "app.log", 0
        self.file = self.path.open("ab", buffering=0)
        rules = folder / "logrotate.conf"
        rules.write_text(f'"{self.path}" {{\n  rotate 1000\n  create\n}}\n')
        rules.chmod(0o644)
        self.command = [LOGROTATE, "-f", "-s", folder / "logrotate.state", rules]

    def write(self, count, rotate=False):
        text = "".join(map(line, range(self.lines, self.lines + count))).encode()
        self.lines += count
        self.file.write(text[:-40])
        if rotate:
            subprocess.run(self.command, check=True)
        time.sleep(0.005)
        self.file.write(text[-40:])
        if rotate:
            self.file.close()
            self.file = self.path.open("ab", buffering=0)


class Sender:
    """Forwards numbered chunks, and sends one again until it is acknowledged."""

    def __init__(self):
        self.acknowledged, self.tries = 0, collections.Counter()

    def numbers(self, chunk):
        return range(FIRST_SENT + chunk * CHUNK, FIRST_SENT + (chunk + 1) * CHUNK)

    def send(self, port, most=10**9):
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port), DEADLINE) as peer:
            for chunk in range(self.acknowledged, self.acknowledged + most):
                entries = [[int(time.time()), json.loads(line(n))] for n in self.numbers(chunk)]
                self.tries[chunk] += 1
                peer.sendall(msgpack.packb(["app", entries, {"chunk": str(chunk)}]))
                answer = msgpack.packb({"ack": str(chunk)})
                if peer.recv(len(answer), socket.MSG_WAITALL) != answer:
                    return
                self.acknowledged += 1
                time.sleep(0.01)


def open_shards(client):
    shards = client.list_shards(StreamName="logs", ShardFilter={"Type": "AT_LATEST"})["Shards"]
    return sorted((int(each["HashKeyRange"]["StartingHashKey"]), int(each["HashKeyRange"]["EndingHashKey"]),
                   each["ShardId"]) for each in shards)


def reshard(client, chance):
    with contextlib.suppress(BotoCoreError):
        shards = open_shards(client)
        if len(shards) > chance.randrange(1, 6):
            low = chance.randrange(len(shards) - 1)
            client.merge_shards(StreamName="logs", ShardToMerge=shards[low][2], AdjacentShardToMerge=shards[low + 1][2])
        else:
            first, last, name = max(shards, key=lambda shard: shard[1] - shard[0])
            client.split_shard(StreamName="logs", ShardToSplit=name, NewStartingHashKey=str((first + last) // 2))


def port_of(daemon, plugin):
    return int(re.search(rf"\[{plugin}\].*127\.0\.0\.1:(\d+)", daemon.log())[1])


def client_of(daemon):
    return kinesis_client(f"http://127.0.0.1:{port_of(daemon, 'kinesis_api')}")


def live_and_die(start, log, sender, chance):
    """Returns the rows that it printed."""
    daemon, busy = start(), []
    # Some runs die while they recover, and the others in the middle of their work.
    if chance.random() < 0.8:
        daemon.ready()
        busy = [threading.Thread(target=sender.send, args=(port_of(daemon, "forward"),)),
                threading.Timer(chance.uniform(0, 0.2), reshard,
                                (client_of(daemon), random.Random(chance.random())))]
    for thread in busy:
        thread.start()
    for _ in range(chance.randrange(40 if busy else 3)):
        log.write(chance.randrange(1, 30), rotate=chance.random() < 0.02)
    time.sleep(chance.uniform(0, 0.003))
    assert daemon.kill() == -signal.SIGKILL, daemon.log()
    for thread in busy:
        thread.join()
    assert "[error]" not in daemon.log(), daemon.log()
    return daemon.rows()


def check_intake(numbers, log, sender):
    assert sorted(n for n in numbers if n < FIRST_SENT) == list(range(log.lines))
    copies = collections.Counter(n for n in numbers if n >= FIRST_SENT)
    assert len(copies) == sender.acknowledged * CHUNK
    for chunk, tries in sender.tries.items():
        assert all(1 <= copies[n] <= tries for n in sender.numbers(chunk))


def check_shards(records, client):
    pages = client.get_paginator("list_shards").paginate(StreamName="logs")
    shards = {each["ShardId"]: each for page in pages for each in page["Shards"]}
    for record in records:
        keys, numbers = (shards[record["shard"]][name] for name in ("HashKeyRange", "SequenceNumberRange"))
        hash_key = int(hashlib.md5(record["partition_key"].encode()).hexdigest(), 16)
        assert int(keys["StartingHashKey"]) <= hash_key <= int(keys["EndingHashKey"])
        assert numbers["StartingSequenceNumber"] <= record["sequence_number"]
        assert record["sequence_number"] <= numbers.get("EndingSequenceNumber", "9")
    return len(shards)


def check_consecutive_runs(rows, numbers):
    """Each row must sum up the records that follow those of the row before."""
    taken = 0
    for row in rows:
        assert row["sum"] == sum(numbers[taken:taken + row["count"]])
        taken += row["count"]
    assert taken == len(numbers)


def check_windows(rows, data):
    numbers = [each["n"] for each in data]
    check_consecutive_runs(rows["sql.TUMBLING"], numbers)
    for kind, end in (("sql.TUMBLING", "end"), ("latency", "window_end")):
        ends = [row[end] for row in rows[kind]]
        assert ends == sorted(set(ends))
    assert sum(row["count"] for row in rows["latency"]) == len(numbers)

    for key in {each["user_id"] for each in data}:
        check_consecutive_runs([row for row in rows["sql.STAGGERED"] if row["key"] == key],
                               [each["n"] for each in data if each["user_id"] == key])

    assert [row["n"] for row in rows["sql.SLIDING"]] == numbers
    frames = collections.defaultdict(list)
    for row in rows["sql.SLIDING"]:
        now = datetime.fromisoformat(row["at"])
        frame = [(at, n) for at, n in frames[row["key"]] if (now - at).total_seconds() <= 2] + [(now, row["n"])]
        frames[row["key"]] = frame
        assert row["sum"] == sum(n for _, n in frame)


def test_nothing_is_lost_and_only_unacknowledged_messages_repeat(configure, start, lagline, tmp_path):
    def stored(name):
        return json_lines(lagline("stream", "cat", name, "--metadata", "-c", "lagline.conf").stdout)

    configure(CONFIG)
    (tmp_path / "windows.sql").write_text(SQL)
    chance = random.Random(int(os.environ.get("SOAK_SEED", 1)))
    log, sender = RotatedLog(tmp_path), Sender()
    # A file that is rotated away before any run has seen it would be nobody's to read.
    start().ready().stop()
    printed = [row for _ in range(KILLS) for row in live_and_die(start, log, sender, chance)]

    daemon = start().ready()
    sender.send(port_of(daemon, "forward"), most=1)
    daemon.until(lambda: not any(map(daemon.metric, ("lagline_tail_unread_bytes", "lagline_plugin_records_waiting"))))
    assert daemon.metric("lagline_plugin_records_dropped_total") == 0
    shards = check_shards(stored("logs"), client_of(daemon))
    daemon.stop()
    printed += daemon.rows() + json_lines(lagline("-c", "lagline.conf", "--once").stdout)

    data = [record["data"] for record in stored("logs")]
    rows = collections.defaultdict(list)
    for record in stored("rows"):
        rows[record["tag"]].append(record["data"])
    check_intake([each["n"] for each in data], log, sender)
    check_windows(rows, data)
    assert {json.dumps(row) for row in printed} == {json.dumps(row) for row in rows["sql.TUMBLING"]}
    lagline("stream", "verify", "-c", "lagline.conf")
    print(f"\n{KILLS} kills, {len(list(tmp_path.glob('app.log.*')))} rotations and {shards} shards: "
          f"{log.lines} lines and {sender.acknowledged * CHUNK} forwarded records in {len(data)} stored ones, "
          f"{sum(map(len, rows.values()))} rows")
