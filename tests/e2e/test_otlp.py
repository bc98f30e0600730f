"""The otlp source, driven by curl, and the otlp output, against a stand-in and against that source."""
import collections
import email.utils
import gzip
import http.server
import json
import random
import signal
import socket
import struct
import subprocess
import time

import pytest

from configs import TAIL
from destination import LoopbackServer
from otlp import (GRPC_PATH, PRINT, PROTOCOLS, decode, encode, exactly, flattened, grpc_frame, output, pairs,
                  random_request, request_of, source, text, tls_transport)
from running import DEADLINE

MEDIA_TYPES = {"http/protobuf": "application/x-protobuf", "http/json": "application/json", "grpc": "application/grpc"}
METRICS = "<source>\n@type prometheus\nbind 127.0.0.1\nport 0\n</source>\n"
DROPPED = "lagline_plugin_records_dropped_total"
HELLO = request_of({"body": text("hello")})
Answer = collections.namedtuple("Answer", "status headers body")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def curl(port, path, body, *arguments, scheme="http"):
    result = subprocess.run(["curl", "--silent", "--dump-header", "/dev/stderr", "--header", "Expect:", "--data-binary",
                             "@-", *map(str, arguments), f"{scheme}://127.0.0.1:{port}{path}"],
                            input=body, capture_output=True, timeout=DEADLINE)
    first, *lines = result.stderr.decode().splitlines() or ["none 0"]
    headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
    return Answer(int(first.split()[1]), headers, result.stdout)


def post(port, protocol, request, *arguments, packed=False, scheme="http"):
    """`request` is a message, or else its bytes."""
    if isinstance(request, dict):
        request = json.dumps(request).encode() if protocol == "http/json" else encode(request)
    body = gzip.compress(request) if packed else request
    arguments += ("--header", f"Content-Type: {MEDIA_TYPES[protocol]}")
    arguments += ("--header", f"{'grpc' if protocol == 'grpc' else 'Content'}-encoding: gzip") if packed else ()
    if protocol != "grpc":
        return curl(port, "/v1/logs", body, *arguments, scheme=scheme)
    version = "--http2" if scheme == "https" else "--http2-prior-knowledge"
    return curl(port, GRPC_PATH, grpc_frame(body, packed), version, *arguments, scheme=scheme)


def outcome(answer):
    return int(answer.headers.get("grpc-status", answer.status))


class Collecting(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        is_json = self.headers["Content-Type"] == "application/json"
        status, headers, reply = self.server.answers.pop(0) if self.server.answers else self.server.judge(body)
        self.server.tries.append({"at": time.monotonic(), "path": self.path, "headers": self.headers, "body": body})
        if status == 200:
            self.server.accepted.append(json.loads(body) if is_json else decode(body))
        reply = json.dumps(reply).encode() if is_json else encode(reply, "Response" if status == 200 else "Status")
        self.send_response(status)
        headers = {"Content-Type": self.headers["Content-Type"], "Content-Length": len(reply), **headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with LoopbackServer(Collecting) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.answers, server.tries, server.accepted = [], [], []
        server.judge = lambda body: (200, {}, {})
        server.records = lambda: [record for _, _, record in flattened(server.accepted)]
        yield server


@pytest.fixture
def listen(start, tmp_path):
    """Starts a daemon with an otlp source, in a folder of its own."""
    def launch(options="", rest=PRINT, name="receiver"):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "lagline.conf").write_text(f"{source(options)}{METRICS}{rest}\n<system>\nroot_dir data\n</system>\n")
        daemon = start(folder=folder).ready()
        return daemon, daemon.port()
    return launch


def match(*arguments, **options):
    return f"<match **>\n@id out\n{output(*arguments, **options)}\n</match>"


@PROTOCOLS
def test_a_log_record_is_one_record(listen, protocol):
    daemon, port = listen("source_address_key from")
    full = {"timeUnixNano": "1700000000123456789", "observedTimeUnixNano": "1700000001000000002", "severityNumber": 17,
            "severityText": "ERROR", "body": text("failed"), "traceId": "0a" * 16, "spanId": "b1" * 8, "flags": 1,
            "attributes": pairs(big={"intValue": "9007199254740993"}, raw={"bytesValue": "AP8="}), "eventName": "e"}
    request = request_of(full, {"observedTimeUnixNano": "1700000002000000000"}, {},
                         resource={"attributes": pairs(**{"service.name": text("shop")})})
    request["resourceLogs"][0]["scopeLogs"][0]["scope"] = {"name": "cart", "version": "2"}
    before = time.time_ns()
    answer = post(port, protocol, request, packed=True)
    assert (answer.status, answer.headers["content-type"]) == (200, MEDIA_TYPES[protocol])
    assert answer.body == {"http/protobuf": b"", "http/json": b"{}", "grpc": grpc_frame(b"")}[protocol]
    assert answer.headers.get("grpc-status") == ("0" if protocol == "grpc" else None)
    shared = {"resource": {"service.name": "shop"}, "scope": {"name": "cart", "version": "2"}, "from": "127.0.0.1"}
    first, second, third = daemon.until(lambda: len(rows := daemon.rows()) == 3 and rows)
    assert first == {"severity_number": 17, "severity_text": "ERROR", "body": "failed", "trace_flags": 1,
                     "attributes": {"big": 9007199254740993, "raw": {"$bytes": "AP8="}}, "trace_id": "0a" * 16,
                     "span_id": "b1" * 8, "observed_time": "2023-11-14T22:13:21.000000002Z", "event_name": "e",
                     "at": 1700000000123456789, **shared}
    assert second == {"observed_time": "2023-11-14T22:13:22.000000000Z", "at": 1700000002000000000, **shared}
    assert third.pop("at") >= before and third == shared
    assert daemon.metric("lagline_sender_last_seen_seconds", sender="127.0.0.1") > 0


@pytest.mark.parametrize("seed, way_in, between, way_out", [(1, "http/protobuf", "grpc", "http/json"),
                                                            (2, "http/json", "http/protobuf", "http/protobuf"),
                                                            (3, "grpc", "http/json", "http/protobuf")])
def test_in_and_out_again_changes_nothing(listen, collector, seed, way_in, between, way_out):
    _, last_port = listen(rest=match(collector.url, way_out), name="last")
    daemon, port = listen(rest=match(f"http://127.0.0.1:{last_port}", between, "compress gzip\nrequest_size_limit 16k"))
    choices = random.Random(seed)
    requests = [random_request(choices) for _ in range(24)]
    for i in range(0, 24, 6):
        joined = {"resourceLogs": [each for request in requests[i:i + 6] for each in request["resourceLogs"]]}
        assert outcome(post(port, way_in, joined)) in (0, 200)
    daemon.until(lambda: len(collector.records()) >= len(flattened(requests)))
    assert exactly(collector.accepted) == exactly(requests)


def test_json_as_senders_really_write_it(listen):
    daemon, port = listen()
    body = rb"""{"new": {"a": [{"resourceLogs": 1}]}, "resource_logs": [{"scopeLogs": [{"scope": null, "log_records": [
      {"timeUnixNano": 1.7e18, "severityNumber": "SEVERITY_NUMBER_WARN2", "traceId": "5B8EFFF798038103D269B633813FC60C",
       "spanId": "AAECAwQFBgc=", "body": {"stringValue": "cut \ud83d"}, "attributes": [
         {"value": {"intValue": 7}, "key": "n"}, {"key": "huge", "value": {"intValue": 1e+300}},
         {"key": "raw", "value": {"bytesValue": "-_8"}}, {"key": "none"}]}]}]}]}"""
    assert post(port, "http/json", b"\xef\xbb\xbf" + body.replace(b"\n", b"\r\n\t")).status == 200
    assert daemon.until(daemon.rows) == [{
        "severity_number": 14, "body": "cut \ufffd", "trace_id": "5b8efff798038103d269b633813fc60c",
        "attributes": {"n": 7, "huge": 1e300, "raw": {"$bytes": "+/8="}, "none": None}, "span_id": "0001020304050607",
        "resource": {}, "scope": {}, "at": 17 * 10 ** 17}]


def nested(depth):
    return {"arrayValue": {"values": [nested(depth - 1)]}} if depth else text("core")


@PROTOCOLS
def test_a_refused_request_gives_no_record(listen, protocol):
    daemon, port = listen("body_size_limit 16k")
    bad, large = (3, 8) if protocol == "grpc" else (400, 413)
    whole = json.dumps(HELLO).encode() if protocol == "http/json" else encode(HELLO) * 2
    too_long = request_of({"body": text("x" * 20000)})
    many_copies = request_of(*[{}] * 1000, resource={"attributes": pairs(pad=text("x" * 1000))})
    assert [outcome(each) for each in (
        post(port, protocol, whole[:-1]),
        post(port, protocol, request_of({}, {"body": nested(125)})),
        post(port, protocol, too_long),
        post(port, protocol, too_long, packed=True),
        post(port, protocol, many_copies))] == [bad, bad, large, large, large]
    assert outcome(post(port, protocol, {})) == outcome(post(port, protocol, HELLO)) in (0, 200)
    assert [row["body"] for row in daemon.until(daemon.rows)] == ["hello"]
    assert [daemon.metric(DROPPED, reason=reason) for reason in ("bad_message", "message_too_large")] == [2, 3]


def test_refusals_say_why(listen):
    daemon, port = listen("body_size_limit 16k")
    as_json, as_grpc = ("--header", "Content-Type: application/json"), ("--header", "Content-Type: application/grpc")
    http2 = "--http2-prior-knowledge"
    assert json.loads(post(port, "http/json", request_of({"traceId": "xyz"})).body)["message"].startswith(
        "bad body: traceId must be hex digits, at byte ")
    assert "logRecords must be an array" in post(
        port, "http/json", b'{"resourceLogs":[{"scopeLogs":[{"logRecords":{}}]}]}').body.decode()
    assert decode(post(port, "http/protobuf", b"\x08\x01").body, "Status") == {
        "code": 3, "message": "bad body: the field resourceLogs has the wrong protobuf type"}
    assert [each.status for each in (
        curl(port, "/v1/traces", b"{}", *as_json),
        curl(port, "/v1/logs", b"{}", *as_json, "--request", "PUT"),
        curl(port, "/v1/logs", b"{}"),
        curl(port, "/v1/logs", b"{}", *as_json, "--header", "Content-Encoding: br"),
        curl(port, "/v1/logs", b"{}", *as_json, "--header", "Content-Encoding: gzip"),
        curl(port, "/v1/logs", b"{}", *as_json, http2),
        curl(port, "/v1/logs", b" " * 20000, *as_json, http2, "--header", "Content-Length:"),
        curl(port, "/v1/logs", b"{}", *as_json, http2, "--header", "Pad: " + "x" * 40000),
    )] == [404, 405, 415, 415, 400, 200, 413, 431]
    assert [outcome(each) for each in (
        curl(port, "/other.Service/Export", grpc_frame(b""), *as_grpc, http2),
        curl(port, GRPC_PATH, grpc_frame(b"x", True), *as_grpc, http2, "--header", "grpc-encoding: snappy"),
        curl(port, GRPC_PATH, grpc_frame(b"x", True), *as_grpc, http2),
        curl(port, GRPC_PATH, grpc_frame(b"") * 2, *as_grpc, http2))] == [12, 12, 3, 3]
    assert daemon.metric("lagline_plugin_events_total", event="not_for_logs") == 3


class Frames:
    """Just enough of an HTTP/2 client to leave requests unfinished."""
    DATA, HEADERS, RESET, SETTINGS, PING = 0, 1, 3, 4, 6

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), DEADLINE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.send(self.SETTINGS, 0, 0, b"")

    def send(self, kind, flags, stream, payload):
        self.socket.sendall(struct.pack(">IBBI", len(payload), kind, flags, stream)[1:] + payload)

    def begin(self, stream, body):
        headers = {":method": "POST", ":scheme": "http", ":authority": "test", ":path": GRPC_PATH,
                   "content-type": "application/grpc"}
        self.send(self.HEADERS, 4, stream, "".join(f"\0{chr(len(name))}{name}{chr(len(value))}{value}"
                                                   for name, value in headers.items()).encode())
        self.send(self.DATA, 0, stream, body)

    def wait_for(self, wanted):
        while True:
            size, kind, _, stream = struct.unpack(">IBBI", b"\0" + self.file.read(9))
            payload = self.file.read(size)
            if kind == wanted:
                return stream, payload

    def ping(self):
        self.send(self.PING, 0, 0, bytes(8))
        self.wait_for(self.PING)


def test_requests_interleave_and_outlast_a_reload_and_a_stop(listen):
    daemon, port = listen()
    client = Frames(port)
    bodies = {stream: grpc_frame(encode(request_of({"body": text(str(stream))}))) for stream in (1, 3, 5, 7)}
    for stream, body in bodies.items():
        client.begin(stream, body[:9])
    client.send(Frames.RESET, 0, 3, struct.pack(">I", 8))
    client.send(Frames.DATA, 1, 5, bodies[5][9:])
    assert client.wait_for(Frames.DATA) == (5, grpc_frame(b""))
    assert daemon.metric(DROPPED, reason="incomplete_message") == 1
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: daemon.log().count("running lagline.conf") == 2)
    client.send(Frames.DATA, 1, 1, bodies[1][9:])
    assert client.wait_for(Frames.DATA) == (1, grpc_frame(b""))
    client.ping()
    client.send(Frames.DATA, 1, 7, bodies[7][9:])
    daemon.stop()
    assert client.wait_for(Frames.DATA) == (7, grpc_frame(b""))
    assert [row["body"] for row in daemon.rows()] == ["5", "1", "7"]


@PROTOCOLS
def test_what_was_answered_outlasts_a_kill(listen, collector, protocol):
    collector.judge = lambda body: (503, {}, {})
    daemon, port = listen(rest=match(collector.url, "http/protobuf"))
    assert outcome(post(port, protocol, HELLO)) in (0, 200)
    daemon.kill()
    daemon, _ = listen(rest=match(collector.url, "http/protobuf"))
    collector.judge = lambda body: (200, {}, {})
    assert daemon.until(collector.records)[0] == {"body": text("hello")}


def test_the_observed_time_is_a_stamp_of_the_path(listen):
    daemon, port = listen(rest="""
        <stream logs>
        </stream>
        <match otlp>
          @type stream
          stream logs
        </match>
        <source>
          @type latency
          stream logs
          window 0.2s
          tag report
        </source>
    """ + PRINT)
    now = time.time_ns()
    post(port, "grpc", request_of({"timeUnixNano": now - 500 * 10 ** 9, "observedTimeUnixNano": now - 400 * 10 ** 9}))
    row, = daemon.until(lambda: [row for row in daemon.rows() if row["count"]])
    assert row["hops"]["event_to_read"]["max_ms"] == 100_000
    assert row["hops"]["read_to_received"]["max_ms"] >= 400_000
    assert (row["status"], row["blame"]) == ("late", "read_to_received")


@PROTOCOLS
def test_tls_with_a_client_certificate(listen, deliver, certificates, protocol):
    daemon, port = listen(tls_transport(certificates))
    trust = ("--cacert", certificates / "ca.crt")
    shown = ("--cert", certificates / "client.crt", "--key", certificates / "client.key")
    assert post(port, protocol, HELLO, *trust, scheme="https").status == 0
    version = ["--http1.1"] if protocol == "http/json" else []
    assert outcome(post(port, protocol, HELLO, *trust, *shown, *version, scheme="https")) in (0, 200)

    def send(records, options, status):
        return deliver(records, output(f"https://127.0.0.1:{port}", protocol, f"""
            tls_client_cert_path {certificates}/client.crt
            tls_private_key_path {certificates}/client.key
            {options}"""), status)
    assert "certificate" in send([{"log": "a"}], f"tls_ca_cert_path {certificates}/stranger.crt", 1)
    send([], f"tls_ca_cert_path {certificates}/ca.crt", 0)
    send([{"log": "b"}], "tls_verify_mode none", 0)
    daemon.until(lambda: [row["body"] for row in daemon.rows()] == ["hello", "a", "b"])


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_other_records_become_log_records(deliver, collector, protocol):
    before = time.time_ns()
    deliver([{"time": 1700000000, "message": "m", "log": "l", "level": "Warning", "n": 1.5, "id": 2 ** 64},
             {"log": "l", "body": "b", "trace_id": "ab" * 16, "span_id": "short", "scope": {"of": "work"}},
             {"resource": {"service.name": "own"}, "attributes": {"a": 1}, "b": None},
             {"attributes": {"a": 1}, "a": 2}],
            output(f"{collector.url}/otlp/?tenant=1", protocol, 'resource service.name:shop\nheaders {"X-Key":"k"}'))
    assert (collector.tries[0]["path"], collector.tries[0]["headers"]["X-Key"]) == ("/otlp/v1/logs?tenant=1", "k")
    assert [head["resource"] for head, _, _ in flattened(collector.accepted)] == [
        {"attributes": pairs(**{"service.name": text(name)})} for name in ("shop", "shop", "own", "shop")]
    records = collector.records()
    assert all(int(record.pop("observedTimeUnixNano")) >= before for record in records)
    assert all(int(record.pop("timeUnixNano")) >= before for record in records[1:])
    assert records == [
        {"timeUnixNano": "1700000000000000000", "severityNumber": 13, "severityText": "Warning", "body": text("m"),
         "attributes": pairs(log=text("l"), level=text("Warning"), n={"doubleValue": 1.5}, id=text(str(2 ** 64)))},
        {"body": text("l"), "traceId": "ab" * 16, "attributes": pairs(
            body=text("b"), span_id=text("short"), scope={"kvlistValue": {"values": pairs(of=text("work"))}})},
        {"attributes": pairs(a={"intValue": "1"}, b={})},
        {"attributes": pairs(a={"intValue": "2"}, attributes={"kvlistValue": {"values": pairs(a={"intValue": "1"})}})}]


def test_a_filters_field_is_an_attribute_and_text_becomes_utf8(listen, collector):
    daemon, port = listen(rest="<filter **>\n@type record_transformer\n<record>\nhost new\n</record>\n</filter>\n"
                          + match(collector.url, "http/protobuf"))
    request = encode(request_of({"body": text("a?"), "attributes": pairs(host=text("old"), kept=text("yes"))}))
    post(port, "http/protobuf", request.replace(b"a?", b"a\xff"))
    assert daemon.until(collector.records) == [
        {"body": text("a\ufffd"), "attributes": pairs(host=text("new"), kept=text("yes"))}]
    assert daemon.metric("lagline_plugin_events_total", event="invalid_utf8_byte") == 1


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_requests_stay_below_4_mib(deliver, collector, protocol):
    deliver([{"log": f"{n:02}" + "x" * 100_000} for n in range(50)],
            f"@type otlp\nendpoint {collector.url}\nprotocol {protocol}")
    assert 4_000_000 < max(len(each["body"]) for each in collector.tries) < 4 << 20
    assert [int(record["body"]["stringValue"][:2]) for record in collector.records()] == list(range(50))


@PROTOCOLS
def test_only_the_record_at_fault_is_set_aside(listen, deliver, set_aside, protocol):
    daemon, port = listen("body_size_limit 16k")
    records = [{"log": "x" * 400_000 if n == 2 else str(n)} for n in range(6)]
    deliver(records, output(f"http://127.0.0.1:{port}", protocol))
    assert set_aside() == [records[2]]
    daemon.until(lambda: [row["body"] for row in daemon.rows()] == list("01345"))


@pytest.mark.parametrize("status", [400, 401, 404, 429, 500, 503])
def test_a_fault_of_the_destination_makes_records_wait(deliver, collector, set_aside, status):
    collector.judge = lambda body: (status, {}, {"message": "no use for s3cr3t-token"})
    config = output(collector.url, "http/protobuf", 'headers {"X-Team":"Token s3cr3t-token"}')
    log = deliver([{"log": "a"}, {"log": "b"}], config, status=1)
    assert f"answered {status}: no use for xxxxxx" in log and "s3cr3t" not in log
    collector.judge = lambda body: (200, {}, {})
    deliver([], config)
    assert ([record["body"] for record in collector.records()], set_aside()) == ([text("a"), text("b")], [])


def test_grpc_to_another_kind_of_server_makes_records_wait(deliver, collector, set_aside):
    assert "stay in its buffer: cannot send to" in deliver([{"log": "a"}], output(collector.url, "grpc"), status=1)
    assert set_aside() == []


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(listen, collector, as_date):
    daemon, port = listen(rest=match(collector.url, "http/json"))
    now = time.monotonic()
    wait = email.utils.formatdate(time.time() + 2, usegmt=True) if as_date else 1
    collector.answers = [(429, {"Retry-After": wait}, {})]
    post(port, "http/json", HELLO)
    daemon.until(collector.records)
    assert len(collector.tries) == 2 and collector.tries[1]["at"] - now >= 1


@pytest.mark.parametrize("protocol", ["http/protobuf", "http/json"])
def test_a_partial_success_is_counted_and_not_sent_again(listen, collector, protocol):
    collector.answers = [(200, {}, {"partialSuccess": {"rejectedLogRecords": "2", "errorMessage": "too old"}})]
    daemon, port = listen(rest=match(collector.url, protocol))
    post(port, protocol, request_of(*[{}] * 5))
    daemon.until(lambda: daemon.metric(DROPPED, reason="rejected_by_destination", plugin_id="out") == 2)
    assert daemon.metric("lagline_plugin_records_out_total", plugin_id="out") == 3
    assert daemon.metric("lagline_plugin_records_waiting", plugin_id="out") == 0
    daemon.stop()
    assert len(collector.tries) == 1 and "rejects 2 records: too old" in daemon.log()


@pytest.mark.parametrize("options, error", [
    ("endpoint 127.0.0.1:1", "it must be an address such as"),
    ("endpoint http://127.0.0.1:1/v1/logs\nprotocol grpc", "only a scheme, a host and a port"),
    ("endpoint http://127.0.0.1:1\ntls_ca_cert_path lagline.conf", "certificates need an endpoint that starts with"),
    ("endpoint https://127.0.0.1:1\nprotocol grpc\ntls_ca_cert_path lagline.conf", "cannot load the certificate"),
    ("endpoint http://127.0.0.1:1\nheaders Content-Type:text/plain", "follows from protocol and compress")])
def test_config_errors(lagline, configure, options, error):
    configure(f"{TAIL}<match app>\n@type otlp\n{options}\n</match>")
    result = lagline("-c", "lagline.conf", "--dry-run", status=None)
    assert result.returncode != 0 and error in result.stderr


def test_the_example(start, collector, root, tmp_path):
    (tmp_path / "lagline.conf").write_text((root / "conf/opentelemetry/lagline.conf").read_text())
    daemon = start(environment={"OTLP_PORT": "0", "OTLP_ENDPOINT": collector.url}).ready()
    post(daemon.port(), "grpc", request_of({"severityNumber": 5}, {"severityNumber": 9}, {"body": text("unranked")}))
    assert daemon.until(collector.records) == [{"severityNumber": 9}, {"body": text("unranked")}]
