"""The otlp source with OpenTelemetry's JavaScript SDK, and the otlp output with a receiver on grpc-js."""
import base64
import json
import os
import random
import subprocess
import urllib.request

import pytest

from otlp import PRINT, PROTOCOLS, encode, flattened, output, random_request, source, text, tls_transport
from running import DEADLINE, json_lines, wait_for

pytestmark = pytest.mark.services


@pytest.fixture
def node(root):
    """Starts a script of this folder. It sees no proxy, and none of the SDK's own variables."""
    started = []

    def launch(script, settings, **options):
        environment = {"PATH": os.environ["PATH"], "NODE_PATH": str(root / "build/opentelemetry/node_modules")}
        started.append(subprocess.Popen(["node", root / "tests/e2e" / script, json.dumps(settings)], env=environment,
                                        text=True, **options))
        return started[-1]
    yield launch
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def sdk(node):
    """Returns the exports' failures."""
    def send(protocol, address, **settings):
        url = address if protocol == "grpc" else f"{address}/v1/logs"
        process = node("otlp_sdk.js", {"protocol": protocol, "url": url, "count": 1, "batch": 10, "pad": 0, **settings},
                       stderr=subprocess.PIPE)
        failures = process.communicate(timeout=DEADLINE)[1]
        return failures if process.returncode else ""
    return send


class Receiver:
    def __init__(self, node, path, settings):
        self.path = path
        with path.open("w") as lines:
            node("otlp_receiver.js", settings, stdout=lines)
        self.url = f"http://127.0.0.1:{wait_for(lambda: json_lines(path.read_text()), lambda: 'no port')[0]}"

    def tries(self):
        return json_lines(self.path.read_text())[1:]

    def accepted(self):
        return flattened(each["request"] for each in self.tries() if each["code"] == 0)

    def bodies(self):
        return [record["body"]["stringValue"] for _, _, record in self.accepted()]


@pytest.fixture
def receive(node, tmp_path):
    return lambda **settings: Receiver(node, tmp_path / "received", settings)


@pytest.fixture
def relay(configure, start):
    """Starts a daemon that passes requests on by gRPC, and returns it with a way to post one."""
    def launch(receiver, options=""):
        configure(f"{source()}<match **>\n{output(receiver.url, 'grpc', options)}\n</match>")
        daemon = start().ready()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return daemon, lambda request: opener.open(urllib.request.Request(
            f"http://127.0.0.1:{daemon.port()}/v1/logs", encode(request), {"Content-Type": "application/x-protobuf"}),
            timeout=DEADLINE).close()
    return launch


def saying(*bodies):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": text(body)} for body in bodies]}]}]}


@PROTOCOLS
@pytest.mark.parametrize("secure", [False, True], ids=["plain", "tls and gzip"])
def test_the_sdk_sends(configure, start, sdk, certificates, protocol, secure):
    configure(source(tls_transport(certificates) if secure else "") + PRINT)
    daemon = start().ready()
    settings = {"compression": "gzip", "certificates": str(certificates)} if secure else {}
    assert sdk(protocol, f"{'https' if secure else 'http'}://127.0.0.1:{daemon.port()}", count=200, **settings) == ""
    rows = daemon.until(lambda: len(found := daemon.rows()) >= 200 and found)
    assert sorted(rows, key=lambda row: row["at"]) == [{
        "severity_number": 13, "severity_text": "WARN", "body": "é", "event_name": "checkout",
        "attributes": {"n": n, "ratio": 0.5, "paid": True, "items": ["a", "b"], "raw": {"$bytes": "AP8="},
                       "user": {"id": -7}},
        "trace_flags": 1, "trace_id": "0a" * 16, "span_id": "b1" * 8, "observed_time": "2023-11-14T22:13:21.000000000Z",
        "resource": {"service.name": "shop"}, "scope": {"name": "cart", "version": "1.2"},
        "at": 1700000000 * 10 ** 9 + n} for n in range(200)]


def test_large_grpc_requests_share_a_connection_within_little_memory(start, sdk, tmp_path):
    (tmp_path / "lagline.conf").write_text(
        source("body_size_limit 1m") + PRINT + "<system>\nroot_dir data\nmemory_limit 1m\n</system>\n")
    daemon = start().ready()
    address = f"http://127.0.0.1:{daemon.port()}"
    assert sdk("grpc", address, count=24, batch=3, pad=200_000) == ""
    assert "RESOURCE_EXHAUSTED: the body is larger than 1.0 MiB" in sdk("grpc", address, pad=3_000_000)
    daemon.stop()
    assert sorted(row["attributes"]["n"] for row in daemon.rows()) == list(range(24))


def test_grpc_js_reads_what_came_in_over_one_connection(receive, relay):
    receiver = receive()
    daemon, post = relay(receiver, 'compress gzip\nheaders {"X-Tenant":"blue"}')
    choices, requests = random.Random(4), []
    for _ in range(8):
        requests.append(random_request(choices))
        post(requests[-1])
        daemon.until(lambda: len(receiver.accepted()) == len(flattened(requests)))
    received = receiver.accepted()
    for _, _, record in received:
        record.update({key: base64.b64decode(record[key]).hex() for key in ("traceId", "spanId") if key in record})
    assert received == flattened(requests)
    assert len({each["peer"] for each in receiver.tries()}) == 1
    assert receiver.tries()[0]["metadata"]["x-tenant"] == "blue"


def test_retry_info_faults_and_a_partial_success(receive, relay, set_aside):
    partial = {"partialSuccess": {"rejectedLogRecords": 1, "errorMessage": "too old"}}
    receiver = receive(answers=[{"code": 8, "delay": {"seconds": 1, "nanos": 200_000_000}},
                                {"code": 8, "details": "quota"}, {"code": 16, "details": "wér?"}, {"code": 14},
                                {"response": partial}])
    daemon, post = relay(receiver)
    post(saying("a", "b"))
    daemon.until(lambda: "1 records were not delivered: rejected_by_destination" in daemon.log())
    daemon.stop()
    tries = receiver.tries()
    assert [len(flattened([each["request"]])) for each in tries] == [2] * 5
    assert tries[1]["at"] - tries[0]["at"] >= 1.2
    assert "answered UNAUTHENTICATED: wér?" in daemon.log() and "rejects 1 records: too old" in daemon.log()
    assert set_aside() == []


def test_a_request_without_an_answer_is_sent_again(receive, relay):
    receiver = receive(answers=[{"hang": True}])
    daemon, post = relay(receiver, "read_timeout 1s")
    post(saying("a"))
    assert daemon.until(receiver.bodies)[0] == "a"
    assert "within" in daemon.log()


def test_a_connection_that_the_receiver_has_ended_is_replaced(receive, relay):
    receiver = receive(options={"grpc.max_connection_age_ms": 100})
    daemon, post = relay(receiver)
    sent = []

    def has_reconnected():
        sent.append(str(len(sent)))
        post(saying(sent[-1]))
        daemon.until(lambda: sent[-1] in receiver.bodies())
        return len({each["peer"] for each in receiver.tries()}) > 2
    daemon.until(has_reconnected)
    assert set(receiver.bodies()) == set(sent)


def test_only_an_invalid_or_oversized_record_is_set_aside(receive, deliver, set_aside):
    receiver = receive(invalid="poison")
    words = ["a", "poison", "b", "x" * 4_300_000, "c"]
    deliver([{"log": word} for word in words], output(receiver.url, "grpc"))
    assert sorted(record["log"][:6] for record in set_aside()) == ["poison", "xxxxxx"]
    assert sorted(receiver.bodies()) == ["a", "b", "c"]
