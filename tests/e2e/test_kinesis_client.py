"""lagline as a client of Kinesis: throttling, failed entries, expired iterators, resharding and keys."""
import base64
import gzip
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from main_job import append
from running import json_lines, wait_for
from services import kinesis_client

ONCE = ("-c", "lagline.conf", "--once")
TAIL = "<source>\n@type tail\npath app.log\nread_from_head true\ntag app\nformat json\n</source>\n"
WRITE = TAIL + "<match app>\n@type stream\nstream logs\npartition_key user_id\n</match>\n"
READ = "<source>\n@type stream\nstream logs\ntag out\n</source>\n<match out>\n@type stdout\nformat json\n</match>\n"


def stream(endpoint, more=""):
    return f"<stream logs>\n@type kinesis\nendpoint {endpoint}\npoll_interval 50ms\n{more}\n</stream>\n"


@pytest.fixture
def scripted():
    """A service whose answer to each operation the test gives: a reply, or an error's name."""
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = server.operations[self.headers["X-Amz-Target"].split(".")[1]](request)
            body = json.dumps({"__type": answer, "message": "no"} if isinstance(answer, str) else answer).encode()
            self.send_response(400 if isinstance(answer, str) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_only_failed_entries_are_sent_again_however_often_they_are_throttled(scripted, configure, lagline, tmp_path):
    calls = []

    def put(request):
        calls.append([json.loads(base64.b64decode(record["Data"]))["n"] for record in request["Records"]])
        if len(calls) == 2:
            return "ProvisionedThroughputExceededException"
        code = "InternalFailure" if len(calls) == 3 else "ProvisionedThroughputExceededException"
        return {"Records": [{"SequenceNumber": "1"}] + [{"ErrorCode": code}] * (len(calls[-1]) - 1)}
    scripted.operations = {"PutRecords": put}
    configure(stream(scripted.endpoint) + WRITE)
    append(tmp_path / "app.log", range(6))
    lagline(*ONCE)
    assert calls == [list(range(first, 6)) for first in (0, 1, 1, 2, 3, 4, 5)]


def test_an_expired_iterator_is_renewed_from_the_last_record(scripted, configure, lagline):
    def page(*numbers):
        records = [{"Data": base64.b64encode(b'{"n":%d}' % n).decode(), "PartitionKey": "k",
                    "SequenceNumber": str(10 ** 55 + n),
                    "ApproximateArrivalTimestamp": 1.6e9} for n in numbers]
        return {"Records": records, "NextShardIterator": "next", "MillisBehindLatest": 0}
    answers, asked = [page(1), "ExpiredIteratorException", "ProvisionedThroughputExceededException", page(2)], []
    scripted.operations = {"ListShards": lambda _: {"Shards": [{"ShardId": "shardId-000000000000"}]},
                           "DescribeStreamSummary": lambda _: "AccessDeniedException",
                           "GetShardIterator": lambda request: asked.append(request) or {"ShardIterator": "first"},
                           "GetRecords": lambda _: answers.pop(0) if answers else page()}
    configure(stream(scripted.endpoint) + READ)
    assert json_lines(lagline(*ONCE).stdout) == [{"n": 1}, {"n": 2}]
    assert [each.get("StartingSequenceNumber") for each in asked] == [None, str(10 ** 55 + 1)]


@pytest.mark.parametrize("service", ["kinesalite", "lagline"])
def test_parents_are_read_before_their_children_across_a_restart(service, request, configure, start, lagline, tmp_path):
    if service == "lagline":
        (tmp_path / "server").mkdir()
        (tmp_path / "server" / "lagline.conf").write_text(
            "<system>\nroot_dir data\n</system>\n<source>\n@type kinesis_api\nport 0\n"
            "<credentials>\naccess_key test-key\nsecret_key test-secret\n</credentials>\n</source>")
        endpoint = f"http://127.0.0.1:{start(folder=tmp_path / 'server').port()}"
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


def test_a_shard_that_fails_holds_up_no_other(scripted, configure, start):
    records = [{"Data": base64.b64encode(b'{"n":1}').decode(), "SequenceNumber": "1", "ApproximateArrivalTimestamp": 1}]
    scripted.operations = {
        "DescribeStreamSummary": lambda _: {},
        "ListShards": lambda _: {"Shards": [{"ShardId": f"shardId-00000000000{n}"} for n in range(2)]},
        "GetShardIterator": lambda request: {"ShardIterator": request["ShardId"][-1]},
        "GetRecords": lambda request: {"Records": records} if request["ShardIterator"] == "1" else "InternalFailure"}
    configure(stream(scripted.endpoint) + READ)
    daemon = start()
    assert daemon.until(daemon.rows) == [{"n": 1}]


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


def test_kinesis_streams_sends_as_fluentds_plugin_does_with_keys_from_a_file(kinesalite, configure, lagline, tmp_path):
    client = kinesis_client(kinesalite.endpoint)
    client.create_stream(StreamName="to-app", ShardCount=1)
    output = (f"<match app>\n@type kinesis_streams\nstream_name to-${{tag}}\nendpoint {kinesalite.endpoint}\n"
              "partition_key user_id\ncompression gzip\n<shared_credentials>\npath keys\nprofile_name logs\n"
              "</shared_credentials>\n<inject>\ntime_key at\nutc\n</inject>\n<buffer tag>\n</buffer>\n</match>")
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
