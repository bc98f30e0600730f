"""The embedded streams through the Kinesis API, with boto3 and the AWS CLI."""
import base64
import hashlib
import json
import random
import socket
import subprocess
import threading
import time
from collections import defaultdict
from datetime import datetime, timedelta, timezone

import pytest

from configs import WRITE
from kinesis_wire import KEYS, error_of, over_tls, shard
from main_job import append
from running import DEADLINE
from services import kinesis_client

PRINT = """
<match **>
  @type stdout
  format json
</match>
"""


def read_shard(client, stream, shard_id, kind="TRIM_HORIZON", limit=10000, **start):
    """Its records, and the last reply."""
    iterator = client.get_shard_iterator(StreamName=stream, ShardId=shard_id, ShardIteratorType=kind, **start)
    reply, records = {"NextShardIterator": iterator["ShardIterator"], "MillisBehindLatest": 1}, []
    while reply.get("NextShardIterator") and reply["MillisBehindLatest"]:
        reply = client.get_records(ShardIterator=reply["NextShardIterator"], Limit=limit)
        records += reply["Records"]
    return records, reply


def all_shards(client, stream, **options):
    pages = client.get_paginator("list_shards").paginate(StreamName=stream, **options)
    return [each for page in pages for each in page["Shards"]]


@pytest.mark.services
def test_the_aws_cli_creates_fills_splits_merges_reads_and_deletes_a_stream(kinesis_api):
    daemon, _ = kinesis_api()

    def aws(command, *more):
        result = subprocess.run(["/usr/bin/aws", "--endpoint-url", daemon.endpoint, "kinesis", *command.split(), *more],
                                capture_output=True, text=True, timeout=DEADLINE)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout or "{}")

    aws("create-stream --stream-name s --shard-count 1")
    aws("put-record --stream-name s --partition-key a --data", base64.b64encode(b"\0\xff").decode())
    aws(f"split-shard --stream-name s --shard-to-split {shard(0)} --new-starting-hash-key {2 ** 127}")
    aws(f"merge-shards --stream-name s --shard-to-merge {shard(1)} --adjacent-shard-to-merge {shard(2)}")
    iterator = aws(f"get-shard-iterator --stream-name s --shard-id {shard(0)} --shard-iterator-type TRIM_HORIZON")
    reply = aws("get-records --shard-iterator", iterator["ShardIterator"])
    assert [base64.b64decode(record["Data"]) for record in reply["Records"]] == [b"\0\xff"]
    assert [child["ShardId"] for child in reply["ChildShards"]] == [shard(1), shard(2)]
    aws("delete-stream --stream-name s")
    assert aws("list-streams")["StreamNames"] == []


def test_records_come_back_as_they_were_put_from_every_kind_of_iterator(kinesis_api):
    _, client = kinesis_api()
    client.create_stream(StreamName="s", ShardCount=4)
    puts = client.put_records(StreamName="s", Records=[{"Data": b"", "PartitionKey": key} for key in ("a", "b", "東京")])
    assert puts["FailedRecordCount"] == 0
    assert [each["ShardId"] for each in puts["Records"]] == [shard(0), shard(2), shard(1)]
    data = [bytes(range(256)), b'{ "kept" : 1.0 }', random.Random(1).randbytes(10 * 2 ** 20 - 1)]
    numbers = []
    for each in data:
        time.sleep(1 if each is data[1] else 0)  # boto3 sends a Timestamp in whole seconds
        put = client.put_record(StreamName="s", Data=each, PartitionKey="a", ExplicitHashKey=str(2 ** 128 - 1))
        numbers.append(put["SequenceNumber"])

    def read(kind, **start):
        return [record["Data"] for record in read_shard(client, "s", shard(3), kind, 2, **start)[0]]
    records, last = read_shard(client, "s", shard(3))
    assert [record["SequenceNumber"] for record in records] == numbers == sorted(numbers)
    assert read("TRIM_HORIZON") == data and read("LATEST") == []
    assert read("AT_SEQUENCE_NUMBER", StartingSequenceNumber=numbers[1]) == data[1:]
    assert read("AFTER_SEQUENCE_NUMBER", StartingSequenceNumber=numbers[1]) == data[2:]
    assert read("AT_TIMESTAMP", Timestamp=records[1]["ApproximateArrivalTimestamp"]) == data[1:]
    start = all_shards(client, "s")[3]["SequenceNumberRange"]["StartingSequenceNumber"]
    assert read("AT_SEQUENCE_NUMBER", StartingSequenceNumber=start) == data
    client.put_record(StreamName="s", Data=b"next", PartitionKey="a", ExplicitHashKey=str(2 ** 128 - 1))
    further = client.get_records(ShardIterator=last["NextShardIterator"])
    assert [record["Data"] for record in further["Records"]] == [b"next"]


def test_listing_pages_and_filters_and_all_of_it_outlives_a_restart(kinesis_api, lagline):
    daemon, client = kinesis_api("<stream logs>\nshards 2\n</stream>")
    for name in ("a", "b", "c"):
        client.create_stream(StreamName=name, ShardCount=3)
    client.delete_stream(StreamName="b")
    update = client.update_shard_count(StreamName="logs", TargetShardCount=3, ScalingType="UNIFORM_SCALING")
    assert update["CurrentShardCount"] == 2
    client.increase_stream_retention_period(StreamName="logs", RetentionPeriodHours=72)
    client.decrease_stream_retention_period(StreamName="logs", RetentionPeriodHours=48)
    daemon.kill()
    listing = lagline("stream", "list", "-c", "lagline.conf").stdout
    assert [line.split()[0] for line in listing.splitlines()[1:]] == ["a", "c", "logs"]

    daemon, client = kinesis_api("<stream logs>\nshards 2\n</stream>")
    pages = client.get_paginator("list_streams").paginate(PaginationConfig={"PageSize": 2})
    assert [page["StreamNames"] for page in pages] == [["a", "c"], ["logs"]]
    summary = client.describe_stream_summary(StreamName="logs")["StreamDescriptionSummary"]
    assert (summary["OpenShardCount"], summary["RetentionPeriodHours"], summary["StreamStatus"]) == (3, 48, "ACTIVE")
    assert summary["StreamARN"] == "arn:aws:kinesis:eu-west-1:000000000000:stream/logs"
    shards = all_shards(client, "logs", PaginationConfig={"PageSize": 2})
    described = client.get_paginator("describe_stream").paginate(StreamName="logs", PaginationConfig={"PageSize": 3})
    assert shards == [each for page in described for each in page["StreamDescription"]["Shards"]] and len(shards) == 7
    now = all_shards(client, "logs", ShardFilter={"Type": "AT_LATEST"})
    starts = sorted(int(each["HashKeyRange"]["StartingHashKey"]) for each in now)
    assert starts == [i * (2 ** 128 // 3) for i in range(3)]
    assert all("ParentShardId" in each and "EndingSequenceNumber" not in each["SequenceNumberRange"] for each in now)
    assert all_shards(client, "logs", ShardFilter={"Type": "AT_TRIM_HORIZON"}) == shards[:2]
    daemon.stop()

    _, client = kinesis_api("<stream logs>\nshards 1\n</stream>")
    assert len(all_shards(client, "logs", ShardFilter={"Type": "AT_LATEST"})) == 1


def test_a_stream_outlasts_the_config_that_named_it(kinesis_api):
    daemon, client = kinesis_api()
    client.create_stream(StreamName="made", ShardCount=1)
    daemon.stop()
    kinesis_api("""
        <stream made>
        </stream>
        <stream configured>
        </stream>
    """)[0].stop()
    _, client = kinesis_api()
    assert client.list_streams()["StreamNames"] == ["configured", "made"]
    assert error_of(client.create_stream, StreamName="configured", ShardCount=1) == "ResourceInUse"
    client.delete_stream(StreamName="configured")
    assert client.list_streams()["StreamNames"] == ["made"]
    iterator = client.get_shard_iterator(StreamName="made", ShardId=shard(0), ShardIteratorType="LATEST")
    assert error_of(client.list_shards, NextToken=iterator["ShardIterator"]) == "InvalidArgument"


def test_errors_have_kinesiss_names(kinesis_api):
    _, client = kinesis_api("<stream logs>\nshards 3\n</stream>")
    on = {"StreamName": "logs"}
    put = {**on, "Data": b"", "PartitionKey": "a"}
    first = {**on, "ShardId": shard(0)}
    other = client.put_record(**{**put, "PartitionKey": "b"})["SequenceNumber"]
    tomorrow = datetime.now(timezone.utc) + timedelta(1)
    for name, call, members in [
        ("ResourceInUse", client.create_stream, {**on, "ShardCount": 1}),
        ("ResourceInUse", client.delete_stream, on),
        ("Validation", client.create_stream, {"StreamName": "../x", "ShardCount": 1}),
        ("LimitExceeded", client.create_stream, {"StreamName": "big", "ShardCount": 10001}),
        ("ResourceNotFound", client.put_record, {**put, "StreamName": "absent"}),
        ("Validation", client.put_record, {**put, "PartitionKey": ""}),
        ("Validation", client.put_record, {**put, "Data": bytes(10 * 2 ** 20)}),
        ("InvalidArgument", client.put_record, {**put, "ExplicitHashKey": str(2 ** 128)}),
        ("Validation", client.put_records, {**on, "Records": [{"Data": b"", "PartitionKey": "a"}] * 501}),
        ("ResourceNotFound", client.get_shard_iterator, {**on, "ShardId": shard(3), "ShardIteratorType": "LATEST"}),
        ("Validation", client.get_shard_iterator, {**first, "ShardIteratorType": "OLDEST"}),
        ("InvalidArgument", client.get_shard_iterator, {**first, "ShardIteratorType": "AT_SEQUENCE_NUMBER"}),
        ("InvalidArgument", client.get_shard_iterator,
         {**first, "ShardIteratorType": "AT_SEQUENCE_NUMBER", "StartingSequenceNumber": other}),
        ("InvalidArgument", client.get_shard_iterator,
         {**first, "ShardIteratorType": "AT_TIMESTAMP", "Timestamp": tomorrow}),
        ("InvalidArgument", client.get_records, {"ShardIterator": "AAAA"}),
        ("InvalidArgument", client.split_shard, {**on, "ShardToSplit": shard(0), "NewStartingHashKey": str(2 ** 127)}),
        ("InvalidArgument", client.merge_shards, {**on, "ShardToMerge": shard(0), "AdjacentShardToMerge": shard(2)}),
        ("InvalidArgument", client.update_shard_count, {**on, "TargetShardCount": 7, "ScalingType": "UNIFORM_SCALING"}),
        ("InvalidArgument", client.decrease_stream_retention_period, {**on, "RetentionPeriodHours": 25}),
        ("UnknownOperation", client.describe_limits, {}),
    ]:
        assert error_of(call, **members) == name, members


def test_a_wrong_signature_is_refused(kinesis_api, configure, lagline, certificates):
    daemon, client = kinesis_api()
    assert error_of(kinesis_client(daemon.endpoint, secret="wrong").list_streams) == "InvalidSignature"

    def tamper(request, **_):
        request.body = b'{"Limit": 2}'
    client.meta.events.register("before-send", tamper)
    assert error_of(client.list_streams, Limit=1) == "InvalidSignature"

    with socket.create_connection(("127.0.0.1", daemon.port()), DEADLINE) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}")
        assert b"MissingAuthenticationTokenException" in connection.makefile("rb").read()
    assert "test-secret" not in daemon.log()
    daemon.stop()

    daemon, _ = kinesis_api(options=KEYS + over_tls(certificates))
    secure = kinesis_client(daemon.endpoint.replace("http", "https"), verify=str(certificates / "ca.crt"))
    assert secure.list_streams()["StreamNames"] == []
    configure("""
        <source>
          @type kinesis_api
          bind 0.0.0.0
        </source>
    """)
    assert "add <credentials>, or allow_anonymous" in lagline("-c", "lagline.conf", "--dry-run", status=1).stderr


def test_quotas_throttle_each_shard(kinesis_api):
    _, client = kinesis_api("""
        <stream slow>
          shards 2
          quotas kinesis
        </stream>
        <stream free>
        </stream>
    """)
    records = [{"Data": bytes(400_000), "PartitionKey": key} for key in "aaab"]
    results = client.put_records(StreamName="slow", Records=records)["Records"]
    assert [each.get("ErrorCode") for each in results] == [None, None, "ProvisionedThroughputExceededException", None]
    assert client.put_records(StreamName="free", Records=records)["FailedRecordCount"] == 0
    iterator = client.get_shard_iterator(StreamName="slow", ShardId=shard(0),
                                         ShardIteratorType="LATEST")["ShardIterator"]

    def read_without_pause():
        for _ in range(1000):
            client.get_records(ShardIterator=iterator)
    assert error_of(read_without_pause) == "ProvisionedThroughputExceeded"


def test_queries_read_what_clients_put_and_clients_what_the_pipeline_wrote(kinesis_api, tmp_path):
    (tmp_path / "q.sql").write_text('CREATE STREAM S ("n" INTEGER, "s" VARCHAR(8)); '
                                    'CREATE PUMP P AS INSERT INTO O SELECT STREAM "n" AS "got" FROM S;')
    queries = "".join(f"""
        <stream {name}>
        </stream>
        <source>
          @type stream_sql
          stream {name}
          files q.sql
          tag {name}
          {more}
        </source>
    """
                      for name, more in (("logs", ""), ("table", "input_format csv")))
    daemon, client = kinesis_api(queries + """
        <source>
          @type stream
          stream logs
          tag plain
        </source>
    """ + WRITE + PRINT)
    inner = b'\x0a\x01k' + b"".join(b'\x1a\x0b\x08\x00\x1a\x07{"n":%d}' % n for n in (3, 4))
    for data in (b'{"n":1}\n{"n":2}', b"\xf3\x89\x9a\xc2" + inner + hashlib.md5(inner).digest(), b"not JSON"):
        client.put_record(StreamName="logs", Data=data, PartitionKey="a")
    client.put_record(StreamName="table", Data=b"5,x\n6,y\n", PartitionKey="a")
    append(tmp_path / "app.log", [7])
    rows = daemon.until(lambda: len(rows := daemon.rows()) == 14 and rows)
    assert sorted(row["got"] for row in rows if "got" in row) == list(range(1, 8))
    assert [row["n"] for row in rows if "n" in row] == [1, 2, 3, 4, 7] and {"message": "not JSON"} in rows
    assert sum("ERROR_NAME" in row for row in rows) == 1
    written = read_shard(client, "logs", shard(0))[0][-1]
    assert json.loads(written["Data"]) == json.loads((tmp_path / "app.log").read_text())
    assert written["PartitionKey"] == "u7"


def test_splits_and_merges_under_load_keep_every_record_and_each_keys_order(kinesis_api, tmp_path):
    (tmp_path / "q.sql").write_text('CREATE STREAM S ("n" INTEGER); CREATE PUMP P AS INSERT INTO O ("records") '
                                    "SELECT STREAM COUNT(*) FROM S GROUP BY STEP(ROWTIME BY INTERVAL '1' SECOND);")
    config = ("<stream logs>\nshards 2\n</stream>\n"
              f"<source>\n@type stream_sql\nstream logs\nfiles q.sql\n</source>\n{WRITE}{PRINT}")
    puts, lines, chance = 200_000, 40_000, random.Random(7)

    def put(client, numbers):
        for first in range(numbers.start, numbers.stop, 500):
            batch = [{"Data": b'{"n":%d}' % n, "PartitionKey": f"k{n % 211}"} for n in range(first, first + 500)]
            assert client.put_records(StreamName="logs", Records=batch)["FailedRecordCount"] == 0
            append(tmp_path / "app.log", range(first // 5, first // 5 + 100))

    def reshard(client):
        ranges = sorted((int(each["HashKeyRange"]["StartingHashKey"]), int(each["HashKeyRange"]["EndingHashKey"]),
                         each["ShardId"])
                        for each in all_shards(client, "logs", ShardFilter={"Type": "AT_LATEST"}))
        if len(ranges) > chance.randrange(1, 6):
            low = chance.randrange(len(ranges) - 1)
            client.merge_shards(StreamName="logs", ShardToMerge=ranges[low][2], AdjacentShardToMerge=ranges[low + 1][2])
        else:
            first, last, name = chance.choice(ranges)
            client.split_shard(StreamName="logs", ShardToSplit=name, NewStartingHashKey=str((first + last) // 2))

    rows = []
    for half in (range(puts // 2), range(puts // 2, puts)):
        daemon, client = kinesis_api(config)
        writer = threading.Thread(target=put, args=(kinesis_client(daemon.endpoint), half))
        writer.start()
        for _ in range(20):
            reshard(client)
            writer.join(0.05)
        writer.join()
        if half.start == 0:
            daemon.stop()
            rows = daemon.rows()
    daemon.until(lambda: sum(row["records"] for row in rows + daemon.rows()) == puts + lines)

    by_key = defaultdict(list)
    for each in all_shards(client, "logs"):
        records, last = read_shard(client, "logs", each["ShardId"])
        assert ("EndingSequenceNumber" in each["SequenceNumberRange"]) == bool(last.get("ChildShards"))
        keys = each["HashKeyRange"]
        for key in {record["PartitionKey"] for record in records}:
            hash_key = int(hashlib.md5(key.encode()).hexdigest(), 16)
            assert int(keys["StartingHashKey"]) <= hash_key <= int(keys["EndingHashKey"])
        for record in records:
            by_key[record["PartitionKey"]].append(json.loads(record["Data"])["n"])
    assert by_key == {**{f"k{key}": list(range(key, puts, 211)) for key in range(211)},
                      **{f"u{key}": list(range(key, lines, 97)) for key in range(97)}}
