"""The network sources, driven by real clients."""
import gzip
import hashlib
import json
import socket
import ssl
import subprocess

import msgpack
import pytest
from fluent import sender

from running import DEADLINE

PRINT = """
<match **>
  @type stdout
  <inject>
    tag_key tag
    time_key at
    time_type unixtime_nanos
  </inject>
  <format>
    @type json
  </format>
</match>
"""


def source(kind, options=""):
    return f"""
        <source>
          @type {kind}
          bind 127.0.0.1
          port 0
          {options}
        </source>
    """


def rows(daemon, count):
    return daemon.until(lambda: len(found := daemon.rows()) >= count and found)


def curl(*arguments):
    command = ["curl", "--silent", "--noproxy", "*", "--write-out", "%{http_code}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE).stdout


@pytest.fixture
def listen(configure, start):
    def launch(kind, options="", rest=PRINT):
        configure(source(kind, options) + rest)
        daemon = start().ready()
        return daemon, daemon.port()
    return launch


def test_fluent_logger_keeps_nanoseconds_and_loses_nothing_at_a_stop(listen):
    daemon, port = listen("forward")
    logger = sender.FluentSender("app", host="127.0.0.1", port=port, nanosecond_precision=True)
    for number in range(500):
        assert logger.emit_with_time("web", sender.EventTime(1700000000.001953125), {"n": -number, "raw": b"\xc3\xa9"})
    logger.close()
    daemon.stop()
    assert daemon.rows() == [{"n": -n, "raw": "é", "tag": "app.web", "at": 1700000000001953125} for n in range(500)]


def test_the_handshake_is_the_documented_one(listen):
    daemon, port = listen("forward", """
        <security>
          self_hostname server
          shared_key s3cret
          user_auth true
          <user>
            username ann
            password pw
          </user>
        </security>
    """)

    def digest(*parts):
        return hashlib.sha512(b"".join(parts)).hexdigest()

    with socket.create_connection(("127.0.0.1", port), DEADLINE) as connection:
        replies = msgpack.Unpacker(connection.makefile("rb", buffering=0))
        name, helo = next(replies)
        assert name == "HELO"
        connection.sendall(msgpack.packb(["PING", "me", b"salt", digest(b"salt", b"me", helo["nonce"], b"s3cret"),
                                          "ann", digest(helo["auth"], b"ann", b"pw")]))
        assert next(replies) == ["PONG", True, "", "server", digest(b"salt", b"server", helo["nonce"], b"s3cret")]
        connection.sendall(msgpack.packb(["t", 1, {}, {"chunk": "c"}]))
        assert next(replies) == {"ack": "c"}
    assert "s3cret" not in daemon.log()


def test_curl(listen, tmp_path):
    daemon, port = listen("http", "body_size_limit 2m")
    url = f"http://127.0.0.1:{port}/a/b?time=1.5"
    (tmp_path / "large").write_text(json.dumps({"pad": "x" * 1_500_000}))
    (tmp_path / "huge").write_text(json.dumps({"pad": "x" * 3_000_000}))
    assert curl(url, "-d", 'json={"k":1}') == "200"
    assert curl(url, "--json", '[{"k":2}]', "--http1.0") == "200"
    assert curl(url, "--json", f"@{tmp_path}/large", "-H", "Transfer-Encoding: chunked") == "200"
    assert curl(url, "--json", f"@{tmp_path}/huge", "-H", "Expect:") == "the body is larger than 2.0 MiB\n413"
    # A reply means that the records are out already.
    assert daemon.rows() == [{**record, "tag": "a.b", "at": 1_500_000_000}
                             for record in ({"k": 1}, {"k": 2}, {"pad": "x" * 1_500_000})]


@pytest.mark.parametrize("options, flags", [
    ("", ["--udp"]),
    ("<transport tcp>\n</transport>", ["--tcp"]),
    ("protocol_type tcp\nframe_type octet_count", ["--tcp", "--octet-count"])])
def test_logger(listen, options, flags):
    daemon, port = listen("syslog", "tag sys\n" + options)
    for count, rfc in enumerate(["--rfc3164", "--rfc5424"], 1):
        subprocess.run(["logger", "--server", "127.0.0.1", "--port", str(port), *flags, rfc, "--id=42",
                        "--tag", "shop", "--priority", "local3.err", "disk: full"], check=True, timeout=DEADLINE)
        row = rows(daemon, count)[-1]
        assert (row["tag"], row["ident"], row["pid"], row["message"]) == ("sys.local3.err", "shop", "42", "disk: full")
    assert row["extradata"].startswith("[timeQuality")


def test_tls_with_client_certificates(listen, certificates):
    daemon, port = listen("http", f"""<transport tls>
      cert_path {certificates}/server.crt
      private_key_path {certificates}/server.locked
      private_key_passphrase open
      ca_path {certificates}/ca.crt
      client_cert_auth true
      min_version TLS1_3
    </transport>""")
    post = [f"https://127.0.0.1:{port}/t", "--cacert", certificates / "ca.crt", "--json", "{}"]

    def identity(name):
        return ["--cert", certificates / f"{name}.crt", "--key", certificates / f"{name}.key"]

    assert curl(*post) == "000"
    assert curl(*post, *identity("stranger")) == "000"
    assert curl(*post, *identity("client"), "--tls-max", "1.2") == "000"
    assert curl(f"http://127.0.0.1:{port}/t", "--json", "{}") == "000"
    assert curl(*post, *identity("client")) == "200"
    assert len(daemon.rows()) == 1
    assert daemon.log().count("TLS with 127.0.0.1") == 4


def test_a_tls_sender_that_never_reads_loses_nothing(listen):
    daemon, port = listen("tcp", "tag t\n<parse>\n@type none\n</parse>\n<transport tls>\ninsecure true\n</transport>")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    lines = [f"{number:0100}" for number in range(5000)]
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), DEADLINE)) as connection:
        connection.sendall("\n".join(lines).encode())
    assert [row["message"] for row in rows(daemon, len(lines))] == lines


# Enough for several stretches, with one record that is larger than a stretch.
MANY = [{"n": n, "pad": '"]}\\' * (700_000 if n == 9000 else n % 40)} for n in range(20_000)]


def forward_message(form, records):
    entries = [[1, each] for each in records]
    if form == "array":
        return msgpack.packb(["t", entries, {"chunk": "c"}])
    packed = b"".join(map(msgpack.packb, entries))
    packed = gzip.compress(packed, 1) if form == "gzip" else packed
    return msgpack.packb(["t", packed, {"chunk": "c", "compressed": form}])


def http_request(form, records):
    kind, _, encoding = form.partition("+")
    body = {"json": lambda: json.dumps(records, indent=0).encode(), "msgpack": lambda: msgpack.packb(records),
            "x-ndjson": lambda: "\r\n\n".join(map(json.dumps, records)).encode()}[kind]()
    body = gzip.compress(body, 1) if encoding else body
    return (f"POST /t HTTP/1.1\r\nContent-Type: application/{kind}\r\nContent-Encoding: {encoding}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n").encode() + body


@pytest.mark.parametrize("kind, form", [
    ("forward", "array"), ("forward", "text"), ("forward", "gzip"),
    ("http", "json"), ("http", "json+gzip"), ("http", "x-ndjson+gzip"), ("http", "msgpack+gzip")])
def test_a_large_message_is_taken_whole_or_not_at_all(listen, kind, form):
    daemon, port = listen(kind)
    encode, success = (forward_message, b"ack") if kind == "forward" else (http_request, b"200 OK")
    for records in ([*MANY, "no record"], MANY):
        with socket.create_connection(("127.0.0.1", port), DEADLINE) as connection:
            connection.sendall(encode(form, records))
            assert (success in connection.recv(1000)) == (records is MANY)
    assert [{"n": row["n"], "pad": row["pad"]} for row in daemon.rows()] == MANY
