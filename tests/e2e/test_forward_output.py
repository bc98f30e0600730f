"""One daemon forwarding to others, and to a receiver of the test's own."""
import gzip
import io
import json
import socket
import struct
import subprocess

import msgpack
import pytest

from main_job import append, latency_rows
from running import DEADLINE, json_lines

PRINT = """
<match **>
  @type stdout
  <format>
    @type json
  </format>
</match>
"""
TAIL = """
<source>
  @type tail
  path app.log
  read_from_head true
  tag app
  <parse>
    @type json
  </parse>
</source>
"""
ACKS = "require_ack_response true\n"


def server(port, options=""):
    return f"""
        <server>
          host 127.0.0.1
          port {port}
          {options}
        </server>
    """


def output(options, buffer=""):
    return f"""
        <match app>
          @type forward
          {options}
          <buffer>
            flush_mode immediate
            retry_type periodic
            retry_wait 0.05s
            {buffer}
          </buffer>
        </match>
    """


def security(name, key, more=""):
    return f"""
        <security>
          self_hostname {name}
          shared_key {key}
          {more}
        </security>
    """


def stamp(key):
    return f"""
        <filter app>
          @type record_modifier
          <record>
            {key} ${{Time.now.strftime('%Y-%m-%dT%H:%M:%S.%L%z')}}
          </record>
        </filter>
    """


def numbers(daemon):
    return [row["n"] for row in daemon.rows()]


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
    assert len({options.pop("lagline") for _, _, options in messages}) == 3
    assert messages[0] == messages[1] == messages[2]
    tag, entries, options = messages[0]
    assert (tag, options["size"], options["compressed"]) == ("app", 1, "gzip")
    assert list(msgpack.Unpacker(io.BytesIO(gzip.decompress(entries)))) == [
        [msgpack.ExtType(0, struct.pack(">II", 1709600523, 45678912)), {"k": -129}]]
    assert "no reply within 500 ms" in forwarder.log()


def test_zstd_comes_from_its_own_tool_and_goes_through_a_forwarder_into_a_file(receiver, tmp_path):
    def zstd(*arguments, data):
        return subprocess.run(["zstd", *arguments], input=data, capture_output=True).stdout

    last = receiver("last", rest="""
        <match app>
          @type file
          path out
          append true
          compress zstd
          format json
          <buffer []>
            flush_mode immediate
          </buffer>
        </match>
    """)
    first = receiver("first", rest=output("compress zstd\n" + server(last.port())))
    records = [{"n": n, "text": "x" * 100} for n in range(30000)]
    with socket.create_connection(("127.0.0.1", first.port())) as connection:
        frames = [zstd(data=b"".join(msgpack.packb([1, each]) for each in part)) for part in (records[:9], records[9:])]
        connection.sendall(msgpack.packb(["app", b"".join(frames), {"compressed": "zstd", "chunk": "c"}]))
        assert msgpack.unpackb(connection.recv(100)) == {"ack": "c"}
    written = tmp_path / "last" / "out.log.zstd"
    last.until(lambda: written.exists() and json_lines(zstd("-d", data=written.read_bytes()).decode()) == records)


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


@pytest.mark.parametrize("retains", [True, False])
def test_metadata_travels_through_filters_streams_and_buffers(retains, configure, start, lagline):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = f"heartbeat_type none\ntime_as_integer true\nretain_metadata_in_forward_mode {str(retains).lower()}\n"
        configure("""
            <stream logs>
            </stream>
            <source>
              @type forward
              bind 127.0.0.1
              port 0
            </source>
            <source>
              @type stream
              stream logs
              tag app
            </source>
            <filter in>
              @type parser
              key_name log
              format json
            </filter>
            <filter in>
              @type record_transformer
              renew_record true
              keep_keys n
            </filter>
            <match in>
              @type copy
              <store>
                @type stream
                stream logs
              </store>
            </match>
        """ + output(options + server(listener.getsockname()[1])))
        daemon = start()
        with socket.create_connection(("127.0.0.1", daemon.port())) as sender:
            sent = [[[7, {"span": "a"}], {"log": '{"n":1}'}], [[8, {}], {"log": '{"n":2}'}]]
            sender.sendall(msgpack.packb(["in", sent]))
        listener.settimeout(DEADLINE)
        with listener.accept()[0] as connection:
            _, entries, _ = next(msgpack.Unpacker(connection.makefile("rb", buffering=0)))
    (first, fields), (second, _) = msgpack.Unpacker(io.BytesIO(entries))
    assert fields == {"n": 1} and isinstance(second, int)
    assert first[1] == {"span": "a"} if retains else isinstance(first, int)
    stored = json_lines(lagline("stream", "cat", "logs", "--metadata", "-c", "lagline.conf").stdout)
    assert [row.get("metadata") for row in stored] == [{"span": "a"}, None]


def test_verify_connection_at_startup(configure, lagline):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        configure(output("verify_connection_at_startup true\n" + server(unused.getsockname()[1])))
        assert "Connection refused" in lagline("-c", "lagline.conf", status=1).stderr
