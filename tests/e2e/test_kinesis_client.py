"""lagline as a client of Kinesis: throttling, failed entries, expired iterators, resharding and keys."""
import base64
import contextlib
import gzip
import hashlib
import itertools
import json
import threading
import time

import pytest

from configs import TAIL, WRITE
from main_job import append
from running import DEADLINE, json_lines, wait_for
from services import kinesis_client

ONCE = ("-c", "lagline.conf", "--once")
READ = """
<source>
  @type stream
  stream logs
  tag out
</source>
<match out>
  @type stdout
  format json
</match>
"""


def stream(endpoint, more=""):
    return f"""
        <stream logs>
          @type kinesis
          endpoint {endpoint}
          poll_interval 50ms
          {more}
        </stream>
    """


def serve(start, folder, more=""):
    """Another daemon, which serves the Kinesis API, and its address."""
    (folder / "server").mkdir()
    (folder / "server" / "lagline.conf").write_text(f"""
        <system>
          root_dir data
        </system>
        <source>
          @type kinesis_api
          port 0
          <credentials>
            access_key test-key
            secret_key test-secret
          </credentials>
        </source>
        {more}""")
    server = start(folder=folder / "server")
    return server, f"http://127.0.0.1:{server.port()}"


def play_shards(stand_in, count, get_records):
    """Each shard's iterator is its number."""
    stand_in.operations = {
        "DescribeStreamSummary": lambda _: {},
        "ListShards": lambda _: {"Shards": [{"ShardId": f"shardId-{n:012}"} for n in range(count)]},
        "GetShardIterator": lambda request: {"ShardIterator": str(int(request["ShardId"][8:]))},
        "GetRecords": lambda request: get_records(int(request["ShardIterator"]))}


def page_of(shard, *numbers):
    return {"NextShardIterator": str(shard), "Records": [
        {"Data": base64.b64encode(b'{"n":%d}' % n).decode(), "SequenceNumber": str(n), "ApproximateArrivalTimestamp": 1}
        for n in numbers]}


def test_only_failed_entries_are_sent_again_however_often_they_are_throttled(stand_in, configure, lagline, tmp_path):
    calls = []

    def put(request):
        calls.append([json.loads(base64.b64decode(record["Data"]))["n"] for record in request["Records"]])
        if len(calls) == 2:
            return "ProvisionedThroughputExceededException"
        code = "InternalFailure" if len(calls) == 3 else "ProvisionedThroughputExceededException"
        return {"Records": [{"SequenceNumber": "1"}] + [{"ErrorCode": code}] * (len(calls[-1]) - 1)}
    stand_in.operations = {"PutRecords": put}
    configure(stream(stand_in.endpoint) + WRITE)
    append(tmp_path / "app.log", range(6))
    lagline(*ONCE)
    assert calls == [list(range(first, 6)) for first in (0, 1, 1, 2, 3, 4, 5)]


def test_an_expired_iterator_is_renewed_from_the_last_record(stand_in, configure, lagline):
    def page(*numbers):
        records = [{"Data": base64.b64encode(b'{"n":%d}' % n).decode(), "PartitionKey": "k",
                    "SequenceNumber": str(10 ** 55 + n),
                    "ApproximateArrivalTimestamp": 1.6e9} for n in numbers]
        return {"Records": records, "NextShardIterator": "next", "MillisBehindLatest": 0}
    answers, asked = [page(1), "ExpiredIteratorException", "ProvisionedThroughputExceededException", page(2)], []
    stand_in.operations = {"ListShards": lambda _: {"Shards": [{"ShardId": "shardId-000000000000"}]},
                           "DescribeStreamSummary": lambda _: "AccessDeniedException",
                           "GetShardIterator": lambda request: asked.append(request) or {"ShardIterator": "first"},
                           "GetRecords": lambda _: answers.pop(0) if answers else page()}
    configure(stream(stand_in.endpoint) + READ)
    assert json_lines(lagline(*ONCE).stdout) == [{"n": 1}, {"n": 2}]
    assert [each.get("StartingSequenceNumber") for each in asked] == [None, str(10 ** 55 + 1)]


@pytest.mark.parametrize("service", [pytest.param("kinesalite", marks=pytest.mark.services), "lagline"])
def test_parents_are_read_before_their_children_across_a_restart(service, request, configure, start, lagline, tmp_path):
    if service == "lagline":
        _, endpoint = serve(start, tmp_path)
    else:
        endpoint = request.getfixturevalue("kinesalite").endpoint
    client, on = kinesis_client(endpoint), {"StreamName": "logs"}

    def fill(numbers):
        wait_for(lambda: client.describe_stream(**on)["StreamDescription"]["StreamStatus"] == "ACTIVE", lambda: service)
        configure(stream(endpoint) + WRITE)
        append(tmp_path / "app.log", numbers)
        lagline(*ONCE)

    client.create_stream(**on, ShardCount=2)
    fill(range(200))
    configure(stream(endpoint) + READ)
    rows = json_lines(lagline(*ONCE).stdout)
    fill(range(200, 400))
    client.merge_shards(**on, ShardToMerge="shardId-000000000000", AdjacentShardToMerge="shardId-000000000001")
    fill(range(400, 600))
    client.split_shard(**on, ShardToSplit="shardId-000000000002", NewStartingHashKey=str(2 ** 126))
    fill(range(600, 800))
    configure(stream(endpoint) + READ)
    daemon = start()
    rows += daemon.until(lambda: len(more := daemon.rows()) >= 600 and more)
    for key in range(97):
        assert [row["n"] for row in rows if row["user_id"] == f"u{key}"] == list(range(key, 800, 97))


@pytest.mark.services
def test_changed_sql_rebuilds_its_open_window_from_the_shards(kinesalite, configure, start, lagline, tmp_path):
    client = kinesis_client(kinesalite.endpoint)
    client.create_stream(StreamName="edited", ShardCount=3)
    client.get_waiter("stream_exists").wait(StreamName="edited", WaiterConfig={"Delay": 0.1})
    configure(stream(kinesalite.endpoint, "stream_name edited") + """
        <source>
          @type stream_sql
          stream logs
          files q.sql
        </source>
        <match sql.**>
          @type stdout
          format json
        </match>""")

    def write_sql_and_records(least):
        (tmp_path / "q.sql").write_text(f"""
            CREATE STREAM S (N INTEGER);
            CREATE PUMP E AS INSERT INTO EACH_ROW SELECT STREAM N FROM S;
            CREATE PUMP W AS INSERT INTO TOTAL SELECT STREAM COUNT(*) AS C FROM S WHERE N >= {least}
            GROUP BY STEP(S.ROWTIME BY INTERVAL '3000' DAY(4));""")
        client.put_records(StreamName="edited",
                           Records=[{"Data": b'{"n":%d}' % n, "PartitionKey": str(n)} for n in range(30)])

    write_sql_and_records(0)
    daemon = start()
    daemon.until(lambda: len(daemon.rows()) == 30)
    daemon.stop()
    write_sql_and_records(10)
    rows = json_lines(lagline(*ONCE).stdout)
    assert sorted(row["N"] for row in rows if "N" in row) == list(range(30))
    assert [row["C"] for row in rows if "C" in row] == [40]


@pytest.mark.parametrize("throttled", ["DescribeStreamSummary", "ListShards"])
def test_a_shard_that_fails_holds_up_no_other_while_other_calls_are_throttled(stand_in, configure, start, throttled):
    numbers, refusals = itertools.count(), []

    def get_records(shard):
        stand_in.operations[throttled] = lambda _: refusals.append(1) or "LimitExceededException"
        return page_of(1, next(numbers)) if shard == 1 else "InternalFailure"
    play_shards(stand_in, 2, get_records)
    configure(stream(stand_in.endpoint) + READ)
    daemon = start()
    daemon.until(lambda: refusals)
    wanted = len(daemon.rows()) + 5
    daemon.until(lambda: len(daemon.rows()) >= wanted)
    assert daemon.rows()[:wanted] == [{"n": n} for n in range(wanted)]


def test_shards_are_read_side_by_side(stand_in, configure, start):
    """Once each shard has shown that its replies are small, a call is answered only with 15 others."""
    seen, together = set(), threading.Barrier(16)

    def get_records(shard):
        if len(seen) < 100:
            seen.add(shard)
            return page_of(shard)
        with contextlib.suppress(threading.BrokenBarrierError):
            together.wait(DEADLINE)
            return page_of(shard, shard)
        return page_of(shard)
    play_shards(stand_in, 100, get_records)
    configure(stream(stand_in.endpoint) + READ)
    daemon = start()
    daemon.until(lambda: len({row["n"] for row in daemon.rows()}) == 100)
    together.abort()
    daemon.stop()


def aggregate(keys):
    """In the Kinesis Producer Library's format, with a record for each key."""
    def field(number, content):
        return bytes([number * 8 + 2, len(content)]) + content
    records = [bytes([8, index]) + field(3, json.dumps({"key": key}).encode()) for index, key in enumerate(keys)]
    message = b"".join([field(1, key.encode()) for key in keys] + [field(3, record) for record in records])
    return bytes.fromhex("f3899ac2") + message + hashlib.md5(message).digest()


def test_an_aggregate_that_a_split_has_misplaced_counts_once_in_client_and_server(configure, start, lagline, tmp_path):
    server, endpoint = serve(start, tmp_path, "<stream logs>\nshards 1\n</stream>" + READ)
    client, on = kinesis_client(endpoint), {"StreamName": "logs"}
    low, high = "a", "b"
    assert hashlib.md5(b"a").digest()[0] < 128 <= hashlib.md5(b"b").digest()[0]
    client.put_record(**on, PartitionKey=low, Data=aggregate([low, high]))
    client.split_shard(**on, ShardToSplit="shardId-000000000000", NewStartingHashKey=str(2 ** 127))
    # The producer learns of the split from the first answer, and sends both again.
    for keys in ([low, high], [low], [high], ["c"]):
        client.put_record(**on, PartitionKey=keys[0], Data=aggregate(keys))
    configure(stream(endpoint) + READ)
    run = lagline(*ONCE)
    server.until(lambda: {"key": "c"} in server.rows())
    for rows in (json_lines(run.stdout), server.rows()):
        assert sorted(row["key"] for row in rows) == ["a", "a", "b", "b", "c"]
    assert "an aggregate has records of another shard" in run.stderr


def test_a_record_of_9_mib_goes_through_a_stream_that_is_named_by_its_arn(configure, start, lagline, tmp_path):
    _, endpoint = serve(start, tmp_path, "<stream big>\nshards 1\n</stream>")
    by_arn = stream(endpoint, "stream_name arn:aws:kinesis:eu-west-1:000000000000:stream/big")
    record = {"user_id": "u", "text": "x" * 9 * 2 ** 20}
    (tmp_path / "app.log").write_text(json.dumps(record) + "\n")
    configure(by_arn + WRITE)
    lagline(*ONCE)
    configure(by_arn + READ)
    assert [row["text"] == record["text"] for row in json_lines(lagline(*ONCE).stdout)] == [True]


@pytest.mark.services
def test_a_stream_that_is_made_anew_is_read_afresh(kinesalite, configure, lagline, tmp_path):
    client, on = kinesis_client(kinesalite.endpoint), {"StreamName": "anew"}
    for numbers in (range(20), range(20, 30)):
        client.create_stream(**on, ShardCount=1)
        wait_for(lambda: client.describe_stream(**on)["StreamDescription"]["Shards"], lambda: "no shards")
        client.put_records(**on, Records=[{"Data": json.dumps({"n": n}), "PartitionKey": "k"} for n in numbers])
        configure(stream(kinesalite.endpoint, "stream_name anew") + READ)
        run = lagline(*ONCE)
        assert [row["n"] for row in json_lines(run.stdout)] == list(numbers)
        client.delete_stream(**on)
        wait_for(lambda: "anew" not in client.list_streams()["StreamNames"], lambda: "not deleted")
        time.sleep(1)  # creation times are in whole seconds
    assert "is read afresh" in run.stderr


@pytest.mark.services
def test_kinesis_streams_sends_as_fluentds_plugin_does_with_keys_from_a_file(kinesalite, configure, lagline, tmp_path):
    client = kinesis_client(kinesalite.endpoint)
    client.create_stream(StreamName="to-app", ShardCount=1)
    output = f"""
        <match app>
          @type kinesis_streams
          stream_name to-${{tag}}
          endpoint {kinesalite.endpoint}
          partition_key user_id
          compression gzip
          <shared_credentials>
            path keys
            profile_name logs
          </shared_credentials>
          <inject>
            time_key at
            utc
          </inject>
          <buffer tag>
          </buffer>
        </match>
    """
    configure(TAIL + output)
    (tmp_path / "app.log").write_text('{"user_id":7,"time":1.5}\n')
    (tmp_path / "keys").write_text("[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    assert "keys has no keys for the profile logs" in lagline(*ONCE, status=1).stderr
    (tmp_path / "keys").write_text("[ logs ]\r\naws_access_key_id=test-key\r\naws_secret_access_key=test-secret\r\n")
    lagline(*ONCE)
    iterator = client.get_shard_iterator(StreamName="to-app", ShardId="shardId-000000000000",
                                         ShardIteratorType="TRIM_HORIZON")
    record, = client.get_records(ShardIterator=iterator["ShardIterator"])["Records"]
    assert record["PartitionKey"] == "7"
    assert gzip.decompress(record["Data"]) == b'{"user_id":7,"at":"1970-01-01T00:00:01.500000000+0000"}\n'
