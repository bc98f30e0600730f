"""The source unix, on a socket in the test's folder."""
import gzip
import signal
import socket

import msgpack
import pytest
from fluent.sender import FluentSender

from running import DEADLINE

CONFIG = """
<source>
  @type unix
  path run/in.sock
  {}
</source>
<match **>
  @type stdout
  format json
  <inject>
    tag_key tag
  </inject>
</match>
"""


@pytest.fixture
def daemon(configure, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the whole path may be too long for a socket
    configure(CONFIG.format(""))
    return start().ready()


def connect():
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(DEADLINE)
    client.connect("run/in.sock")
    return client


def test_a_logger_library_sends_to_it(daemon):
    sender = FluentSender("app", host="unix://run/in.sock", timeout=DEADLINE, nanosecond_precision=True)
    assert all(sender.emit("web", {"n": n}) for n in range(100))
    sender.close()
    daemon.stop()
    assert daemon.rows() == [{"n": n, "tag": "app.web"} for n in range(100)]


def test_every_mode_is_read_and_a_bad_message_ends_only_its_connection(daemon):
    entry = msgpack.packb([1, {"n": 4}])
    with connect() as good, connect() as bad:
        bad.sendall(b"GET / HTTP/1.1\r\n")
        assert bad.recv(1) == b""
        for byte in b'["json", 1, {"n": 1}]\n' + msgpack.packb(["many", [[1, {"n": 2}], [1, "text"], [1, {"n": 3}]]]):
            good.sendall(bytes([byte]))
        good.sendall(msgpack.packb(["packed", gzip.compress(entry), {"compressed": "gzip", "chunk": "c1"}]))
        assert msgpack.unpackb(good.recv(100)) == {"ack": "c1"}
    received = sorted((row["n"], row["tag"]) for row in daemon.rows())
    assert received == [(1, "json"), (2, "many"), (3, "many"), (4, "packed")]
    daemon.stop()
    assert "closing the connection from a local process" in daemon.log()
    assert "skipping an entry with the tag many" in daemon.log()


def test_a_message_that_claims_to_be_huge_is_refused_at_once(daemon):
    with connect() as client:
        client.sendall(b"\x92\xa1a\xc6\x7f\xff\xff\xff")
        assert client.recv(1) == b""
    daemon.until(lambda: "a message is larger than 260" in daemon.log())


def test_a_connection_outlasts_a_reload(daemon, configure):
    message = msgpack.packb(["old", 1, {"n": 1}])
    with connect() as client:
        client.sendall(message[:5])
        configure(CONFIG.format("tag new"))
        daemon.process.send_signal(signal.SIGHUP)
        daemon.until(lambda: "reloaded" in daemon.log())
        client.sendall(message[5:])
        assert daemon.until(daemon.rows) == [{"n": 1, "tag": "new"}]


def test_it_replaces_only_a_socket_that_is_left_over(daemon, start, lagline, tmp_path):
    path = tmp_path / "run/in.sock"
    (tmp_path / "other.conf").write_text(CONFIG.format("") + "<system>\nroot_dir other\n</system>")
    assert "another process does" in lagline("-c", "other.conf", "--once", status=1).stderr
    daemon.kill()
    assert path.is_socket()
    start().ready().stop()
    assert not path.exists()
    path.write_text("precious")
    assert "it exists, and is not a socket" in lagline("-c", "lagline.conf", "--once", status=1).stderr
    assert path.read_text() == "precious"


def test_a_path_that_is_too_long_is_refused_at_load(configure, lagline):
    configure(CONFIG.format("path " + "x" * 108))
    assert "at most 107 bytes" in lagline("-c", "lagline.conf", "--dry-run", status=1).stderr
