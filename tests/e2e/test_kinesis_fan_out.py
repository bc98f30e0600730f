"""The Kinesis API in CBOR and over HTTP/2, and its enhanced fan-out."""
import os
import random
import signal
import ssl
import time
from pathlib import Path

import cbor2
import h2.events
import pytest

from configs import WRITE
from kinesis_wire import KEYS, Http2Client, error_of, over_tls, shard
from main_job import append

ARN = "arn:aws:kinesis:eu-west-1:000000000000:stream/"
LOGS = "<stream logs>\n</stream>\n"


def register(client, name="app", stream="logs"):
    return client.register_stream_consumer(StreamARN=ARN + stream, ConsumerName=name)["Consumer"]["ConsumerARN"]


def put(client, *data, key="a", stream="logs"):
    reply = client.put_records(StreamName=stream, Records=[{"Data": each, "PartitionKey": key} for each in data])
    assert reply["FailedRecordCount"] == 0


def take(events, count):
    """The data of the next `count` records, and the last event."""
    data = []
    while len(data) < count:
        event = next(events)
        data += [record["Data"] for record in event["Records"]]
    return data, event


def test_cbor_over_http2_carries_bytes_times_and_errors(kinesis_api, certificates):
    daemon, _ = kinesis_api(options=KEYS + over_tls(certificates))
    tls = ssl.create_default_context(cafile=certificates / "ca.crt")
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    tls.set_alpn_protocols(["h2"])
    client = Http2Client(daemon.port(), tls)
    assert client.socket.selected_alpn_protocol() == "h2"
    assert client.call("CreateStream", StreamName="s", ShardCount=1) is None

    data = [bytes(range(256)), b"", random.Random(1).randbytes(3 << 20)]
    before = int(time.time() * 1000)
    puts = [client.send("PutRecord", {"StreamName": "s", "PartitionKey": "東京", "Data": each}) for each in data]
    numbers = [client.reply(each)["SequenceNumber"] for each in puts]

    def read(**start):
        iterator = client.call("GetShardIterator", StreamName="s", ShardId=shard(0), **start)
        return client.call("GetRecords", **iterator)["Records"]
    records = read(ShardIteratorType="TRIM_HORIZON")
    assert [(each["SequenceNumber"], each["Data"], each["PartitionKey"]) for each in records] == [
        (number, each, "東京") for number, each in zip(numbers, data)]
    arrival = records[-1]["ApproximateArrivalTimestamp"]
    assert before <= arrival <= time.time() * 1000
    assert read(ShardIteratorType="AT_TIMESTAMP", Timestamp=cbor2.CBORTag(1, before)) == records
    daemon.until(lambda: time.time() * 1000 > arrival + 2)
    assert read(ShardIteratorType="AT_TIMESTAMP", Timestamp=cbor2.CBORTag(1, arrival + 1)) == []

    for name, request in [
        ("ResourceNotFound", client.send("ListShards", {"StreamName": "absent"})),
        ("Serialization", client.send("ListShards", {"StreamName": 1})),
        ("Serialization", client.send("ListShards", b"\xa1\x61k")),
        ("InvalidSignature", client.send("ListStreams", {}, secret="wrong")),
        ("InvalidSignature", client.send("SubscribeToShard", {}, secret="wrong")),
        ("Validation", client.send("PutRecord", {"Data": bytes(15 << 20)})),
    ]:
        assert client.reply(request)["__type"] == name + "Exception"


def test_consumers_outlast_a_kill_but_not_their_stream(kinesis_api):
    daemon, client = kinesis_api()
    client.create_stream(StreamName="s", ShardCount=1)
    on = {"StreamARN": ARN + "s"}
    arns = [register(client, f"c{number:02}", "s") for number in range(20)]
    assert error_of(client.register_stream_consumer, **on, ConsumerName="c00") == "ResourceInUse"
    assert error_of(client.register_stream_consumer, **on, ConsumerName="more") == "LimitExceeded"
    client.deregister_stream_consumer(ConsumerARN=arns.pop())
    client.deregister_stream_consumer(**on, ConsumerName="c18")
    gone = arns.pop()
    daemon.kill()

    daemon, client = kinesis_api()
    pages = client.get_paginator("list_stream_consumers").paginate(**on, PaginationConfig={"PageSize": 7})
    assert [[each["ConsumerARN"] for each in page["Consumers"]] for page in pages] == [arns[:7], arns[7:14], arns[14:]]
    described = client.describe_stream_consumer(**on, ConsumerName="c03")["ConsumerDescription"]
    assert described == client.describe_stream_consumer(ConsumerARN=arns[3])["ConsumerDescription"]
    assert (described["ConsumerStatus"], described["StreamARN"]) == ("ACTIVE", ARN + "s")
    assert client.describe_stream_summary(StreamName="s")["StreamDescriptionSummary"]["ConsumerCount"] == 18
    start = {"ConsumerARN": arns[0], "ShardId": shard(0), "StartingPosition": {"Type": "LATEST"}}
    for name, call, members in [
        ("ResourceNotFound", client.describe_stream_consumer, {"ConsumerARN": gone}),
        ("ResourceNotFound", client.describe_stream_consumer, {"ConsumerARN": arns[0] + "0"}),
        ("InvalidArgument", client.describe_stream_consumer, {"ConsumerARN": arns[0], "ConsumerName": "c01"}),
        ("InvalidArgument", client.describe_stream_consumer, on),
        ("Validation", client.register_stream_consumer, {**on, "ConsumerName": "a/b"}),
        ("ResourceNotFound", client.subscribe_to_shard, {**start, "ConsumerARN": gone}),
        ("ResourceNotFound", client.subscribe_to_shard, {**start, "ShardId": shard(1)}),
        ("InvalidArgument", client.subscribe_to_shard, {**start, "StartingPosition": {"Type": "AT_SEQUENCE_NUMBER"}}),
    ]:
        assert error_of(call, **members) == name, members

    http2 = Http2Client(daemon.port())
    first, second = (http2.subscribe(arn, 0, Type="LATEST") for arn in arns[:2])
    client.deregister_stream_consumer(ConsumerARN=arns[0])
    assert list(first)[-1]["message"] == "Consumer c00 no longer exists."
    client.delete_stream(StreamName="s")
    assert list(second)[-1] == {"__type": "ResourceNotFoundException", "message": "Stream s no longer exists."}
    client.create_stream(StreamName="s", ShardCount=1)
    assert client.list_stream_consumers(**on)["Consumers"] == []


def test_a_subscription_follows_a_shard_to_its_end_and_names_the_children(kinesis_api, tmp_path):
    daemon, client = kinesis_api(LOGS + WRITE)
    consumer = register(client)
    put(client, b"early")
    http2 = Http2Client(daemon.port())
    events = http2.subscribe(consumer, 0, Type="LATEST")
    put(client, b"\0\xff")
    assert take(events, 1)[0] == [b"\0\xff"]
    append(tmp_path / "app.log", [7])
    assert b'"n":7' in take(events, 1)[0][0]
    client.split_shard(StreamName="logs", ShardToSplit=shard(0), NewStartingHashKey=str(2 ** 127))
    *earlier, last = events
    assert all("ContinuationSequenceNumber" in each for each in earlier) and "ContinuationSequenceNumber" not in last
    assert [(each["ShardId"], each["ParentShards"]) for each in last["ChildShards"]] == [
        (shard(1), [shard(0)]), (shard(2), [shard(0)])]

    # boto3 subscribes in JSON over HTTP/1.1.
    reply = client.subscribe_to_shard(ConsumerARN=consumer, ShardId=shard(2), StartingPosition={"Type": "TRIM_HORIZON"})
    events = (each["SubscribeToShardEvent"] for each in reply["EventStream"])
    put(client, b"low", key="a")
    put(client, b"high", bytes(100_000), key="b")
    assert take(events, 2)[0] == [b"high", bytes(100_000)]
    client.merge_shards(StreamName="logs", ShardToMerge=shard(1), AdjacentShardToMerge=shard(2))
    assert list(events)[-1]["ChildShards"][0]["ParentShards"] == [shard(1), shard(2)]


@pytest.mark.parametrize("kind", ["AT_SEQUENCE_NUMBER", "AFTER_SEQUENCE_NUMBER"])
def test_a_continuation_number_neither_skips_nor_repeats_a_record(kinesis_api, kind):
    daemon, client = kinesis_api(LOGS)
    consumer = register(client)
    http2 = Http2Client(daemon.port())
    event = next(http2.subscribe(consumer, 0, Type="TRIM_HORIZON"))
    for data in (b"1", b"2", b"3"):
        http2.http.reset_stream(http2.subscription)
        put(client, data)
        number = event["ContinuationSequenceNumber"]
        taken, event = take(http2.subscribe(consumer, 0, Type=kind, SequenceNumber=number), 1)
        assert taken == [data]
        assert int(number) < int(event["Records"][0]["SequenceNumber"]) < int(event["ContinuationSequenceNumber"])


def test_a_reload_ends_subscriptions_and_keeps_their_connection(kinesis_api):
    daemon, client = kinesis_api(LOGS)
    consumer = register(client)
    http2 = Http2Client(daemon.port())
    events = http2.subscribe(consumer, 0, Type="LATEST")
    put(client, b"before")
    last = take(events, 1)[1]
    daemon.process.send_signal(signal.SIGHUP)
    assert all(each["Records"] == [] for each in events)
    events = http2.subscribe(consumer, 0, Type="AT_SEQUENCE_NUMBER", SequenceNumber=last["ContinuationSequenceNumber"])
    put(client, b"after")
    assert take(events, 1)[0] == [b"after"]
    daemon.stop()


def test_subscribers_that_do_not_read_hold_little_memory_and_hold_up_nobody(kinesis_api):
    daemon, client = kinesis_api(LOGS)
    data = [random.Random(n).randbytes(100_000) for n in range(160)]
    for first in range(0, len(data), 10):
        put(client, *data[first:first + 10])

    def resident():
        return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    before = resident()
    http2 = Http2Client(daemon.port())
    stalled = [http2.subscribe(register(client, f"slow{n}"), 0, Type="TRIM_HORIZON") for n in range(19)]
    assert take(http2.subscribe(register(client), 0, Type="TRIM_HORIZON"), len(data))[0] == data
    # They have 290 MiB to read.
    assert resident() - before < 100 << 20 or "LAGLINE_SANITIZED" in os.environ
    assert take(stalled[0], len(data))[0] == data


def test_replies_that_one_connection_does_not_read_are_bounded(kinesis_api):
    daemon, client = kinesis_api(LOGS)
    data = random.Random(1).randbytes(9 << 20)
    put(client, data)
    consumer = register(client)
    http2 = Http2Client(daemon.port())
    iterator = http2.call("GetShardIterator", StreamName="logs", ShardId=shard(0), ShardIteratorType="TRIM_HORIZON")
    calls = [http2.send("GetRecords", iterator) for _ in range(20)]
    assert all(http2.reply(each)["__type"] == "ProvisionedThroughputExceededException" for each in calls[6:])
    events = http2.subscribe(consumer, 0, Type="TRIM_HORIZON")
    assert http2.call("ListStreams")["StreamNames"] == ["logs"]

    def has(kind, *streams):
        return any(isinstance(event, kind) for stream in streams for event in http2.arrived[stream])
    # On a slow machine, lagline may have cancelled the replies by now.
    if not has(h2.events.StreamReset, *calls):
        assert not has(h2.events.DataReceived, http2.subscription)
        http2.http.reset_stream(calls[0])
    assert take(events, 1)[0] == [data]
    assert http2.call("GetRecords", **iterator)["Records"][0]["Data"] == data


def test_a_connection_with_many_unread_replies_gets_small_ones(kinesis_api):
    daemon, client = kinesis_api(LOGS)
    put(client, *[bytes(100_000)] * 90)
    http2 = Http2Client(daemon.port())
    iterator = http2.call("GetShardIterator", StreamName="logs", ShardId=shard(0), ShardIteratorType="TRIM_HORIZON")
    calls = [http2.send("GetRecords", iterator) for _ in range(3)]
    assert len(http2.reply(calls[2])["Records"]) == 1
    assert len(http2.reply(calls[0])["Records"]) == 90


def test_a_shards_range_of_numbers_lies_around_its_records(kinesis_api):
    _, client = kinesis_api(LOGS)
    put(client, b"parent's")
    client.split_shard(StreamName="logs", ShardToSplit=shard(0), NewStartingHashKey=str(2 ** 127))
    put(client, b"child's")
    parent, child, _ = (each["SequenceNumberRange"] for each in client.list_shards(StreamName="logs")["Shards"])
    numbers = []
    for number, start, data in (0, parent, b"parent's"), (1, child, b"child's"):
        for kind in "AT_SEQUENCE_NUMBER", "AFTER_SEQUENCE_NUMBER":
            iterator = client.get_shard_iterator(StreamName="logs", ShardId=shard(number), ShardIteratorType=kind,
                                                 StartingSequenceNumber=start["StartingSequenceNumber"])
            [record] = client.get_records(ShardIterator=iterator["ShardIterator"])["Records"]
            assert record["Data"] == data
        numbers += [start["StartingSequenceNumber"], record["SequenceNumber"]]
    numbers.insert(2, parent["EndingSequenceNumber"])
    assert numbers == sorted(set(numbers), key=int)
