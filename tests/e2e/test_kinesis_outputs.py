"""kinesis_firehose and kinesis_streams_aggregated."""
import base64
import gzip
import hashlib
import json
import shutil

import pytest

from services import kinesis_client


@pytest.fixture
def send(deliver):
    return lambda kind, endpoint, options, records: deliver(records, f"@type {kind}\nendpoint {endpoint}\n{options}")


def protobuf_fields(message):
    def varint():
        number = shift = 0
        for byte in stream:
            number, shift = number | (byte & 127) << shift, shift + 7
            if byte < 128:
                return number
    stream = iter(message)
    while tag := varint():
        number = varint()
        yield tag >> 3, bytes(next(stream) for _ in range(number)) if tag & 7 == 2 else number


def unpack(data):
    """The key and the data of each record in an aggregate."""
    assert data[:4] == bytes.fromhex("f3899ac2") and data[-16:] == hashlib.md5(data[4:-16]).digest()
    fields = list(protobuf_fields(data[4:-16]))
    keys = [value.decode() for number, value in fields if number == 1]
    return [(keys[record[1]], record[3]) for number, value in fields if number == 3
            for record in [dict(protobuf_fields(value))]]


@pytest.mark.services
def test_aggregates_hold_every_record_but_one_that_is_too_large(kinesalite, send, set_aside):
    client = kinesis_client(kinesalite.endpoint)
    client.create_stream(StreamName="packed", ShardCount=1)
    client.get_waiter("stream_exists").wait(StreamName="packed", WaiterConfig={"Delay": 0.1, "MaxAttempts": 900})
    send("kinesis_streams_aggregated", kinesalite.endpoint, "stream_name packed",
         [{"n": n, "text": "x" * (2 ** 20 if n == 1500 else 1000)} for n in range(2000)])
    iterator = client.get_shard_iterator(StreamName="packed", ShardId="shardId-000000000000",
                                         ShardIteratorType="TRIM_HORIZON")
    entries = client.get_records(ShardIterator=iterator["ShardIterator"])["Records"]
    inner = [(key == entry["PartitionKey"], json.loads(data)["n"]) for entry in entries
             for key, data in unpack(entry["Data"])]
    assert inner == [(True, n) for n in range(2000) if n != 1500]
    assert len({entry["PartitionKey"] for entry in entries}) == len(entries) == 3
    assert [record["n"] for record in set_aside()] == [1500]


def test_an_aggregate_that_has_arrived_is_not_sent_again(stand_in, send):
    stored, answers = [], [{}, "InternalFailure"]

    def put(request):
        answer = answers.pop(0) if answers else {}
        stored.extend(base64.b64decode(each["Data"]).hex() for each in request["Records"] if answer == {})
        return answer or {"Records": [{}]}
    stand_in.operations = {"PutRecords": put}
    options = "stream_name s\nfixed_partition_key a\ndata_key text\nbatch_request_max_count 2"
    send("kinesis_streams_aggregated", stand_in.endpoint, options, [{"text": text} for text in ("1", "2", "hi")])
    assert unpack(bytes.fromhex(stored[0])) == [("a", b"1"), ("a", b"2")]
    assert stored[1:] == ["f3899ac2" "0a01611a0608001a026869" "ed4ff28777966ae6df59911cb0530cc2"]


@pytest.mark.services
def test_firehose_delivers_lines(moto, send):
    s3 = moto.aws_client("s3")
    s3.create_bucket(Bucket="hose", CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    moto.aws_client("firehose").create_delivery_stream(
        DeliveryStreamName="to-app",
        ExtendedS3DestinationConfiguration={"RoleARN": "arn:aws:iam::1:role/r", "BucketARN": "arn:aws:s3:::hose"})
    send("kinesis_firehose", moto.endpoint, "delivery_stream_name to-${tag}\ndata_key text\n<buffer tag>\n</buffer>",
         [{"text": "a"}, {"text": "b\n"}, {"n": 1}])
    stored, = s3.list_objects_v2(Bucket="hose")["Contents"]
    assert s3.get_object(Bucket="hose", Key=stored["Key"])["Body"].read() == b'a\nb\n{"n":1}\n'


def test_firehose_gets_each_record_once_within_its_limits(stand_in, send, set_aside):
    stored, calls = [], []

    def put(request):
        entries = [base64.b64decode(each["Data"]) for each in request["Records"]]
        assert len(entries) <= 500 and max(map(len, entries)) <= 1_024_000 and sum(map(len, entries)) <= 4 * 2 ** 20
        calls.append(len(entries))
        if len(calls) == 1:
            return "ServiceUnavailableException"
        failed = 2 if len(calls) == 2 else 0
        stored.extend(entries[failed:])
        return {"RequestResponses": [{"ErrorCode": "InternalFailure"}] * failed + [{}] * (len(entries) - failed)}
    stand_in.operations = {"PutRecordBatch": put}
    sizes = [1_030_000] + [900_000] * 5 + [0] * 600
    send("kinesis_firehose", stand_in.endpoint, "delivery_stream_name s\nmax_record_size 1m",
         [{"n": n, "text": "x" * size} for n, size in enumerate(sizes)])
    assert sorted(json.loads(each)["n"] for each in stored) == list(range(1, len(sizes)))
    assert [record["n"] for record in set_aside()] == [0]


def test_firehose_compresses_the_newline_too(stand_in, send):
    stored = []
    stand_in.operations = {"PutRecordBatch": lambda request: stored.extend(request["Records"]) or {
        "RequestResponses": [{}]}}
    send("kinesis_firehose", stand_in.endpoint, "delivery_stream_name s\ncompression gzip\ndata_key a", [{"a": "b"}])
    assert [gzip.decompress(base64.b64decode(each["Data"])) for each in stored] == [b"b\n"]


def test_the_examples(stand_in, run_example, tmp_path):
    def put(request):
        stored.extend(base64.b64decode(each["Data"]) for each in request["Records"])
        return {"Records": [{}], "RequestResponses": [{}]}
    stand_in.operations, stored = {"PutRecords": put, "PutRecordBatch": put}, []
    for name in ("kinesis_firehose", "kinesis_streams_aggregated"):
        run_example(name, [{"to": name}], AWS_ENDPOINT_URL=stand_in.endpoint)
        shutil.rmtree(tmp_path / "data")
    line, aggregate = stored
    assert line == b'{"to":"kinesis_firehose"}\n'
    assert [data for _, data in unpack(aggregate)] == [b'{"to":"kinesis_streams_aggregated"}\n']
