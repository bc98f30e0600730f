"""The s3 output, against MinIO. A relay in front of it loses replies, throttles and refuses."""
import base64
import collections
import gzip
import hashlib
import json
import os
import random
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
import uuid
import zlib

import pytest

from aws import NO_REPLY, pass_on, xml_error
from configs import TAIL
from running import DEADLINE, json_lines, wait_for

ONCE = ("-c", "lagline.conf", "--once")
RECORDS = int(os.environ.get("SOAK_S3_RECORDS", 6000))
KILLS = int(os.environ.get("SOAK_S3_KILLS", 4))


def s3(endpoint, name, options="", buffer="", keys="[]"):
    return TAIL + f"""
        <match app>
          @type s3
          s3_bucket {name}
          s3_endpoint {endpoint}
          format json
          {options}
          <buffer {keys}>
            retry_wait 0.05
            retry_max_interval 0.5
            {buffer}
          </buffer>
        </match>
    """


def write(folder, numbers, **fields):
    with (folder / "app.log").open("a") as file:
        file.write("".join(json.dumps({"n": n, **fields}) + "\n" for n in numbers))


class Bucket:
    """One that lagline has to create. `fault` may answer a request in place of the server."""

    def __init__(self, server, relay, configure):
        self.name, self.client, self.requests = f"b-{uuid.uuid4().hex}", server.aws_client("s3"), []
        self.pass_on = lambda request: pass_on(request, server.port)
        self.fault = self.pass_on
        self.config = lambda *arguments, **options: s3(relay.endpoint, self.name, *arguments, **options)
        self.configure = lambda *arguments, **options: configure(self.config(*arguments, **options))
        relay.answer = lambda request: self.requests.append(request._replace(body=None)) or self.fault(request)

    def create(self):
        self.client.create_bucket(Bucket=self.name, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})

    def keys(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [each["Key"] for page in pages for each in page.get("Contents", [])]

    def read(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def numbers(self, key=None):
        if key is None:
            return sorted(n for each in self.keys() for n in self.numbers(each))
        content = self.read(key)
        text = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
        return [row["n"] for row in json_lines(text.decode())]


@pytest.fixture
def bucket(minio, stand_in, configure):
    return Bucket(minio, stand_in, configure)


def publishes(request):
    return request.method in ("PUT", "POST") and "If-None-Match" in request.headers


@pytest.mark.services
def test_each_record_is_stored_once_through_kills_a_restart_lost_replies_and_throttling(
        bucket, minio, start, lagline, tmp_path):
    luck, seen, doomed, lock = random.Random(1), collections.Counter(), [], threading.Lock()

    def fault(request):
        with lock:
            seen["requests"] += 1
            if seen["requests"] % 11 == 3:
                seen["throttled"] += 1
                return xml_error(503, "SlowDown")
        reply = bucket.pass_on(request)
        if not (publishes(request) and reply and reply[0] == 200):
            return reply
        with lock:
            seen["stored"] += 1
            if doomed:
                doomed.pop().kill()
            elif seen["stored"] % 4 != 0:
                return reply
            seen["replies lost"] += 1
            return NO_REPLY

    def feed():
        nonlocal written
        write(tmp_path, range(written, written := written + RECORDS // (KILLS * 10)))
        time.sleep(0.02)

    bucket.fault, written = fault, 0
    bucket.configure("", f"flush_interval 0.05\nflush_thread_count 3\nchunk_limit_records {RECORDS // 40}")
    for kill in range(KILLS):
        daemon = start().ready()
        for _ in range(luck.randrange(2, 9)):
            feed()
        if kill == KILLS // 2:
            minio.kill()
            feed()
            minio.start()
        # Every other kill comes between an object's arrival and the reply.
        if kill % 2 == 0:
            doomed.append(daemon)
            feed()
            daemon.process.wait(DEADLINE)
        assert daemon.kill() == -9, daemon.log()
    write(tmp_path, range(written, RECORDS))
    daemon = start().ready()
    daemon.until(lambda: len(set(bucket.numbers())) == RECORDS or time.sleep(0.3))
    daemon.stop()
    # What the buffer still holds has arrived already.
    bucket.fault = bucket.pass_on
    lagline(*ONCE)
    assert bucket.numbers() == list(range(RECORDS))
    assert seen["replies lost"] >= KILLS // 2 and seen["throttled"] > 0
    print(f"{RECORDS} records in {len(bucket.keys())} objects through {KILLS} kills: {dict(seen)}")


@pytest.mark.services
@pytest.mark.parametrize("options", ["", "s3_object_key_format same.gz\ncheck_object false"])
def test_two_daemons_with_one_key_pattern_overwrite_nothing(bucket, start, tmp_path, options):
    def fault(request):
        # Until they have met, each is told that its key is free, as if the other wrote just after the question.
        reply = (404, "") if request.method == "HEAD" and not collisions else bucket.pass_on(request)
        if reply and reply[0] == 412:
            collisions.append(request.path)
        return reply

    bucket.create()
    bucket.fault, collisions, daemons = fault, [], []
    for first in (0, RECORDS // 2):
        (folder := tmp_path / str(first)).mkdir()
        config = bucket.config(options, "chunk_limit_records 150\nflush_thread_count 3")
        (folder / "lagline.conf").write_text(config + "<system>\nroot_dir data\n</system>\n")
        write(folder, range(first, first + RECORDS // 2))
        daemons.append(start("--once", folder=folder))
    for daemon in daemons:
        assert daemon.process.wait(DEADLINE + RECORDS // 1000) == 0, daemon.log()
    assert bucket.numbers() == list(range(RECORDS))
    assert collisions
    print(f"{RECORDS} records of two daemons in {len(bucket.keys())} objects, after {len(collisions)} collisions")


@pytest.mark.services
@pytest.mark.parametrize("options, keys", [
    ("path logs/", r"logs/2024030501_0\.gz logs/2024030501_1\.gz"),
    ("path ${tag}/%Y/ü +&=/\nstore_as json\nindex_format %03x\ntime_slice_format %d",
     r"app/2024/ü \+&=/05_000\.json app/2024/ü \+&=/05_001\.json"),
    ("s3_object_key_format ${who}/%{hostname}.%{file_extension}\nstore_as text",
     rf"\.\.%2Fa/{socket.gethostname()}\.txt \.\.%2Fa/{socket.gethostname()}_1\.txt"),
    ("s3_object_key_format %{hex_random}-%{uuid_flush}", r"( ?[0-9a-f]{4}-[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f-]{21}){2}"),
    ("path a\ncheck_object false", r"( ?a/2024030501_\d{6}(_1)?\.gz){2}"),
    ("s3_object_key_format latest\noverwrite true", "latest"),
])
def test_keys(bucket, lagline, tmp_path, options, keys):
    bucket.configure(options, "timekey 1h\ntimekey_use_utc true", keys="tag,time,who")
    for n in range(2):
        write(tmp_path, [n], time=1709600523, who="../a")
        lagline(*ONCE)
    assert re.fullmatch(keys, " ".join(bucket.keys()))
    assert bucket.numbers() == ([1] if "overwrite" in options else [0, 1])


@pytest.mark.services
def test_a_free_index_is_found_with_few_questions_although_some_fail(bucket, start, tmp_path):
    def fault(request):
        if request.method == "HEAD" and len(bucket.requests) % 10 == 0:
            return 500 if len(bucket.requests) % 20 == 0 else 503, ""
        return (200, "") if int(re.search(r"/_(\d+)", request.path)[1]) < 5000 else bucket.pass_on(request)

    bucket.create()
    bucket.fault = fault
    bucket.configure("", "chunk_limit_records 1")
    write(tmp_path, range(3))
    daemon = start()
    daemon.until(lambda: len(bucket.keys()) == 3)
    assert bucket.keys() == ["_5000.gz", "_5001.gz", "_5002.gz"]
    assert len(bucket.requests) < 100


@pytest.mark.services
@pytest.mark.parametrize("store_as", ["gzip", "zstd"])
def test_an_object_is_one_compressed_stream(bucket, lagline, tmp_path, store_as):
    bucket.configure(f"store_as {store_as}")
    write(tmp_path, range(300), text=os.urandom(2000).hex())
    lagline(*ONCE)
    key, = bucket.keys()
    if store_as == "gzip":
        text = zlib.decompressobj(31).decompress(bucket.read(key))
    else:
        text = subprocess.run(["zstd", "-d"], input=bucket.read(key), capture_output=True, check=True).stdout
    assert [row["n"] for row in json_lines(text.decode())] == list(range(300))
    assert bucket.client.head_object(Bucket=bucket.name, Key=key)["ContentType"] == (
        "application/x-gzip" if store_as == "gzip" else "application/x-zst")


@pytest.mark.services
def test_a_large_chunk_goes_in_parts_and_leaves_none_behind(bucket, start, tmp_path):
    """The first try is killed after a part, the second finds its key taken at the end, and the third loses a reply."""
    def fault(request):
        if publishes(request) and "_0.txt" in request.path:
            bucket.client.put_object(Bucket=bucket.name, Key="_0.txt", Body=b'{"n":-1}\n')
        reply = bucket.pass_on(request)
        if "partNumber=1" in request.path:
            wait_for(lambda: daemons, lambda: "it has not started")[0].kill()
        return NO_REPLY if publishes(request) and reply[0] == 200 else reply

    bucket.create()
    bucket.fault, daemons = fault, []
    bucket.configure("store_as text", "flush_interval 1h")
    write(tmp_path, range(90), text="x" * 100_000)
    daemons.append(start("--once"))
    assert daemons[0].process.wait(DEADLINE) == -9
    second = start("--once")
    assert second.process.wait(DEADLINE) == 0, second.log()
    assert bucket.keys() == ["_0.txt", "_1.txt"]
    assert bucket.numbers() == list(range(-1, 90))
    assert bucket.client.head_object(Bucket=bucket.name, Key="_1.txt")["ETag"].endswith('-2"')
    for key in bucket.keys():
        assert "Uploads" not in bucket.client.list_multipart_uploads(Bucket=bucket.name, Prefix=key)


@pytest.mark.services
@pytest.mark.parametrize("key", ["%{uuid_flush}", "%{hex_random}", "${chunk_id}"])
def test_hosts_that_may_only_write_store_once_under_a_unique_key(bucket, lagline, tmp_path, key):
    def fault(request):
        if request.method == "HEAD":
            return 403, ""
        reply = bucket.pass_on(request)
        return NO_REPLY if reply[0] == 200 else reply

    bucket.create()
    bucket.fault = fault
    bucket.configure(f"s3_object_key_format {key}\nhex_random_length 16")
    for n in range(2):
        (tmp_path / "app.log").write_text(f'{{"n":{n}}}\n')
        lagline(*ONCE)
        shutil.rmtree(tmp_path / "data")
    assert bucket.numbers() == [0, 1]


@pytest.mark.services
def test_records_wait_while_s3_refuses(bucket, lagline, tmp_path):
    write(tmp_path, range(3))
    bucket.configure("auto_create_bucket false")
    assert "S3 answers NoSuchBucket" in lagline(*ONCE, status=1).stderr
    bucket.configure("aws_key_id test-key\naws_sec_key wrong-secret")
    log = lagline(*ONCE, status=1).stderr
    assert "S3 answers SignatureDoesNotMatch: The request signature" in log and "wrong-secret" not in log
    bucket.configure()
    lagline(*ONCE)
    assert bucket.numbers() == [0, 1, 2]


@pytest.mark.services
def test_a_forbidden_key_holds_up_no_other(bucket, lagline, tmp_path):
    bucket.create()
    bucket.fault = lambda request: xml_error(403, "AccessDenied") if "/0/" in request.path else bucket.pass_on(request)
    bucket.configure("path ${n}/", keys="n")
    write(tmp_path, range(3))
    assert "S3 answers AccessDenied" in lagline(*ONCE, status=1).stderr
    assert bucket.numbers() == [1, 2]


@pytest.mark.services
def test_encryption_class_tags_and_metadata_reach_the_object(moto, stand_in, configure, lagline, tmp_path):
    bucket = Bucket(moto, stand_in, configure)
    bucket.configure("""
        use_server_side_encryption aws:kms
        ssekms_key_id my-key
        storage_class STANDARD_IA
        acl public-read
        tagging team=web
        s3_metadata {"from":"${tag}"}""", keys="tag")
    write(tmp_path, [0])
    lagline(*ONCE)
    of_it = {"Bucket": bucket.name, "Key": "_0.gz"}
    found = bucket.client.head_object(**of_it)
    assert [found[name] for name in ("ServerSideEncryption", "SSEKMSKeyId", "StorageClass")] == [
        "aws:kms", "my-key", "STANDARD_IA"]
    assert found["Metadata"]["from"] == "app"
    assert bucket.client.get_object_tagging(**of_it)["TagSet"] == [{"Key": "team", "Value": "web"}]
    assert "READ" in [grant["Permission"] for grant in bucket.client.get_object_acl(**of_it)["Grants"]]


def test_a_customers_key_goes_with_each_request_and_into_no_log(stand_in, certificates, configure, lagline, tmp_path):
    key, header, sent = b"0123456789abcdef" * 2, "x-amz-server-side-encryption-customer-key", []
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    stand_in.tls = tls
    stand_in.answer = lambda request: sent.append(request) or xml_error(404, "Odd", f"got {request.headers[header]}")
    options = f"sse_customer_key {key.decode()}\nssl_ca_bundle {certificates}/ca.crt"
    write(tmp_path, [0])
    configure(s3(stand_in.endpoint, "logs", options))
    assert "sse_customer_key: it is sent only by HTTPS" in lagline(*ONCE, status=1).stderr
    configure(s3(stand_in.endpoint.replace("http", "https"), "logs", options))
    assert "S3 answers Odd: got xxxxxx" in lagline(*ONCE, status=1).stderr
    assert {(each.method, each.headers[header], each.headers[header + "-md5"]) for each in sent} == {
        (method, base64.b64encode(key).decode(), base64.b64encode(hashlib.md5(key).digest()).decode())
        for method in ("HEAD", "PUT")}


@pytest.mark.parametrize("name, options, url", [
    ("logs", "", "http://logs.s3.test/_0.gz"),
    ("logs", "force_path_style true", "http://s3.test/logs/_0.gz"),
    ("Old_Logs", "path a/../", "http://s3.test/Old_Logs/a/../_0.gz"),
])
def test_the_bucket_is_named_in_the_host_or_the_path(stand_in, configure, lagline, tmp_path, name, options, url):
    """The stand-in is the proxy, so no name is looked up."""
    sent = []
    stand_in.answer = lambda request: sent.append(request.path) or (404 if request.method == "HEAD" else 200, "")
    configure(s3("http://s3.test", name, f"proxy_uri {stand_in.endpoint}\n{options}"))
    write(tmp_path, [0])
    lagline(*ONCE)
    assert sent == [url, url]


@pytest.mark.services
def test_the_example(bucket, minio, run_example):
    run_example("s3", [{"n": 0, "time": 1709600523}], S3_BUCKET=bucket.name, AWS_ENDPOINT_URL_S3=minio.endpoint)
    assert (bucket.keys(), bucket.numbers()) == (["app/2024/03/05/2024030501_0.gz"], [0])
