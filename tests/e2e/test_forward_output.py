"""One daemon forwarding to others, and to a receiver of the test's own."""
import gzip
import io
import json
import socket
import struct

import msgpack
import pytest

from main_job import append, latency_rows
from running import DEADLINE, Daemon, json_lines

PRINT = "<match **>\n@type stdout\n<format>\n@type json\n</format>\n</match>\n"
TAIL = "<source>\n@type tail\npath app.log\nread_from_head true\ntag app\n<parse>\n@type json\n</parse>\n</source>\n"
ACKS = "require_ack_response true\n"


def server(port, options=""):
    return f"<server>\nhost 127.0.0.1\nport {port}\n{options}\n</server>\n"


def output(options, buffer=""):
    return (f"<match app>\n@type forward\n{options}\n<buffer>\nflush_mode immediate\nretry_type periodic\n"
            f"retry_wait 0.05s\n{buffer}\n</buffer>\n</match>\n")


def security(name, key, more=""):
    return f"<security>\nself_hostname {name}\nshared_key {key}\n{more}\n</security>\n"


def stamp(key):
    return (f"<filter app>\n@type record_modifier\n<record>\n{key} ${{Time.now.strftime('%Y-%m-%dT%H:%M:%S.%L%z')}}\n"
            "</record>\n</filter>\n")


def numbers(daemon):
    return [row["n"] for row in daemon.rows()]


@pytest.fixture
def receiver(binary, tmp_path):
    """Starts a daemon with a forward source, in a folder of its own."""
    started = []

    def launch(name, options="", rest=PRINT, port=0):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "lagline.conf").write_text(
            f"<source>\n@type forward\nbind 127.0.0.1\nport {port}\n{options}\n</source>\n{rest}\n"
            f"<system>\nroot_dir {folder}/data\n</system>\n")
        started.append(Daemon(binary, folder, len(started), ()))
        return started[-1].ready()
    yield launch
    for daemon in started:
        daemon.kill()


def test_two_tiers_show_a_hop_each_and_lose_nothing_to_a_kill(receiver, configure, start, lagline, tmp_path):
    job = stamp("ts_aggr") + """
    <stream logs>
    </stream>
    <match app>
      @type stream
      stream logs
    </match>
    <source>
      @type latency
      stream logs
      window 1s
      tag latency
      <stamp event>
        key ts
      </stamp>
      <stamp forwarder>
        key ts_fwd
      </stamp>
      <stamp aggregator>
        key ts_aggr
      </stamp>
    </source>
    """ + PRINT

    def stored():
        text = lagline("stream", "cat", "logs", "-c", "aggregator/lagline.conf").stdout
        return {record["n"] for record in json_lines(text)}

    aggregator = receiver("aggregator", rest=job)
    port = aggregator.port()
    configure(TAIL + stamp("ts_fwd") + output(ACKS + "keepalive true\n" + server(port), "chunk_limit_records 50"))
    append(tmp_path / "app.log", range(2000))
    forwarder = start().ready()
    for first in (2000, 4000):
        forwarder.until(lambda: first - 2000 in stored())
        append(tmp_path / "app.log", range(first, first + 1000))
        aggregator.kill()
        append(tmp_path / "app.log", range(first + 1000, first + 2000))
        aggregator = receiver("aggregator", rest=job, port=port)
    forwarder.until(lambda: stored() == set(range(6000)))

    row = aggregator.until(lambda: [row for row in latency_rows(aggregator.rows()) if row["count"]])[0]
    assert list(row["hops"]) == ["event_to_forwarder", "forwarder_to_aggregator", "aggregator_to_stream",
                                 "stream_to_query"]
    assert row["missing_stamp"] == 0
    forwarder.stop()


def test_a_chunk_is_sent_again_until_it_is_acknowledged(configure, start, tmp_path):
    (tmp_path / "app.log").write_text(json.dumps({"time": "2024-03-05T01:02:03.045678912Z", "k": -129}) + "\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(DEADLINE)
        configure(TAIL + output(ACKS + "compress gzip\nheartbeat_type none\nack_response_timeout 0.5s\n" +
                                server(listener.getsockname()[1])))
        forwarder = start()
        messages = []
        for reply in ("none", "wrong", "right"):
            with listener.accept()[0] as connection:
                messages.append(next(msgpack.Unpacker(connection.makefile("rb", buffering=0))))
                if reply != "none":
                    connection.sendall(msgpack.packb({"ack": messages[0][2]["chunk"] if reply == "right" else "x"}))
                assert connection.recv(1) == b""
    assert messages[0] == messages[1] == messages[2]
    tag, entries, options = messages[0]
    assert (tag, options["size"], options["compressed"]) == ("app", 1, "gzip")
    assert list(msgpack.Unpacker(io.BytesIO(gzip.decompress(entries)))) == [
        [msgpack.ExtType(0, struct.pack(">II", 1709600523, 45678912)), {"k": -129}]]
    assert "no reply within 500 ms" in forwarder.log()


@pytest.mark.parametrize("heartbeat", ["transport", "udp"])
def test_heartbeats_bring_in_a_standby_and_bring_back_the_server(receiver, configure, start, tmp_path, heartbeat):
    main, spare = receiver("main"), receiver("spare")
    port = main.port()
    configure(TAIL + output(ACKS + f"heartbeat_type {heartbeat}\nheartbeat_interval 20ms\nhard_timeout 0.1s\n"
                            "recover_wait 0.1s\n" + server(port) + server(spare.port(), "standby true")))
    append(tmp_path / "app.log", [1])
    forwarder = start()
    main.until(lambda: numbers(main) == [1])
    main.stop()
    forwarder.until(lambda: f"{port} is down" in forwarder.log())
    append(tmp_path / "app.log", [2])
    spare.until(lambda: numbers(spare) == [2])
    main = receiver("main", port=port)
    forwarder.until(lambda: f"{port} is in use again" in forwarder.log())
    append(tmp_path / "app.log", [3])
    main.until(lambda: numbers(main) == [3])


def test_the_handshake_over_tls(receiver, configure, start, certificates, tmp_path):
    users = "user_auth true\n<user>\nusername ann\npassword pw\n</user>"
    aggregator = receiver("aggregator", security("aggregator", "key", users) + f"""<transport tls>
      cert_path {certificates}/server.crt
      private_key_path {certificates}/server.key
      ca_path {certificates}/ca.crt
      client_cert_auth true
    </transport>""")
    append(tmp_path / "app.log", range(3))

    def forward(trusted="ca", handshake=security("me", "key"), account="username ann\npassword pw"):
        configure(TAIL + output(f"""transport tls
          tls_cert_path {certificates}/{trusted}.crt
          tls_client_cert_path {certificates}/client.crt
          tls_client_private_key_path {certificates}/client.key
          {handshake}{server(aggregator.port(), account)}"""))
        return start()

    for mistake, message in [({"trusted": "stranger"}, "certificate verify failed"),
                             ({"account": "name elsewhere.example"}, "hostname mismatch"),
                             ({"handshake": security("me", "guess")}, "shared_key mismatch"),
                             ({"handshake": security("aggregator", "key")}, "same as ours"),
                             ({"account": "username ann"}, "username/password mismatch"),
                             ({"handshake": "", "account": ""}, "it asks for a handshake")]:
        forwarder = forward(**mistake)
        forwarder.until(lambda: message in forwarder.log())
        forwarder.kill()
    assert not aggregator.rows()
    forward()
    aggregator.until(lambda: numbers(aggregator) == [0, 1, 2])


def test_verify_connection_at_startup(configure, lagline):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        configure(output("verify_connection_at_startup true\n" + server(unused.getsockname()[1])))
        assert "Connection refused" in lagline("-c", "lagline.conf", status=1).stderr
