"""The gelf output, against sockets that read what GELF 1.1 describes."""
import json
import random
import re
import socket
import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from destination import tls_with_client_check
from running import DEADLINE, wait_for


@pytest.fixture
def udp():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(DEADLINE)
        yield server


def to(server, options=""):
    return f"@type gelf\nhost 127.0.0.1\nport {server.getsockname()[1]}\n{options}"


def receive(udp):
    data = udp.recv(65536)
    if data.startswith(b"\x1e\x0f"):
        parts = [data] + [udp.recv(65536) for _ in range(data[11] - 1)]
        assert all(part[:12] == data[:10] + bytes([n, len(parts)]) for n, part in enumerate(parts))
        assert max(map(len, parts)) <= 1432
        data = b"".join(part[12:] for part in parts)
    return json.loads(data if data.startswith(b"{") else zlib.decompress(data))


@pytest.mark.parametrize("options, record, fields", [
    ("", {}, {"short_message": "(no message)"}),
    ("include_tag_key true", {"message": " ", "log": "a\0b", "level": "WARN", "host": "h", "id": 1, "a b": {"c": True},
                              "_own": 1.5, "none": None, "full_message": 7, "version": 2},
     {"short_message": "a\0b", "_message": " ", "level": 4, "_host": "h", "_id_": 1, "_a_b": '{"c":true}', "_own": 1.5,
      "full_message": "7", "_version": 2}),
    ("", {"_user": "b", "user": "a", "user_2": "e", "名前": "c", "住所": "d", "a b": 1, "a/b": 2, "a_b": 3, "id": 4,
          "_id": 5, "tag": "own", "_tag": 6, "facility": "f"},
     {"short_message": "(no message)", "_user": "a", "_user_2": "e", "_user_3": "b", "_______": "c", "________2": "d",
      "_a_b": 3, "_a_b_2": 1, "_a_b_3": 2, "_id_": 4, "_id__2": 5, "_tag": "own", "_tag_2": 6, "facility": "f"}),
    ("use_record_host true\nadd_msec_time true", {"short_message": "a", "host": "h", "msec": 7, "level": 30},
     {"short_message": "a", "host": "h", "timestamp": 1600000000.007, "_level": 30})])
def test_what_a_record_becomes(deliver, udp, options, record, fields):
    deliver([{"time": 1600000000.25, **record}], to(udp, options))
    assert receive(udp) == {"version": "1.1", "host": socket.gethostname(), "facility": "fluentd", "_tag": "app",
                            "timestamp": 1600000000.25, **fields}


def test_a_long_message_goes_in_parts_and_one_that_is_too_long_is_set_aside(deliver, udp, set_aside):
    texts = [random.Random(5).randbytes(size).hex() for size in (300_000, 10_000, 1000)]
    assert "GELF allows 128" in deliver([{"message": text} for text in texts], to(udp))
    assert [receive(udp)["short_message"] for _ in texts[1:]] == texts[1:] and set_aside() == [{"message": texts[0]}]


def test_records_wait_while_nothing_listens(deliver, udp):
    output = to(udp)
    # It keeps the port, but now takes datagrams only from itself.
    udp.connect(udp.getsockname())
    # On a busy machine, word of the refusal may come too late for one run.
    wait_for(lambda: re.search("which stay in its buffer: .*Connection refused",
                               deliver([{"message": "a"}], output, status=None)), lambda: "no run saw the refusal")


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_chunk_is_sent_again_after_a_reset(deliver, certificates, has_tls):
    received = []

    def serve():
        for is_first in (True, False):
            connection = server.accept()[0]
            if has_tls:
                connection = tls_with_client_check(certificates).wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as stream:
                received.append(stream.read(1 if is_first else -1))
                if is_first:
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    files = {"ca": f"{certificates}/ca.crt", "cert": f"{certificates}/client.crt", "key": f"{certificates}/client.key"}
    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        deliver([{"n": n} for n in range(100)],
                to(server, f"protocol tcp\ntls {json.dumps(has_tls)}\ntls_options {json.dumps(files)}"))
        thread.join(DEADLINE)
    assert [json.loads(text)["_n"] for text in received[1].split(b"\0")[:-1]] == list(range(100))


@pytest.fixture
def tcp():
    """A server, and what its first client will have sent."""
    def receive_all():
        with server.accept()[0] as connection, connection.makefile("rb") as stream:
            return stream.read()

    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(DEADLINE)
        yield server, pool.submit(receive_all)


def test_a_very_wide_record_keeps_every_value(deliver, tcp):
    server, received = tcp
    names = [f"k{n}" for n in range(30_000)] + [chr(0x4E00 + n) for n in range(20_000)]
    deliver([{name: n for n, name in enumerate(names)}], to(server, "protocol tcp"))
    message = json.loads(received.result().removesuffix(b"\0"))
    assert [value for value in message.values() if isinstance(value, int)] == list(range(len(names)))


def test_the_example(run_example, tcp):
    server, received = tcp
    run_example("gelf", [{"message": "paid"}], GELF_PORT=str(server.getsockname()[1]))
    assert json.loads(received.result().removesuffix(b"\0"))["short_message"] == "paid"
