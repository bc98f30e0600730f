"""Outages and accidents, under default settings."""
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from pathlib import Path

import pytest

from main_job import append, append_noise
from running import DEADLINE, json_lines

MIB = 1 << 20
SANITIZED = os.environ.get("LAGLINE_SANITIZED") == "1"
METRICS = """
<source>
  @type prometheus
  bind 127.0.0.1
  port 0
</source>
"""
TAIL = """
<source>
  @type tail
  path *.log
  read_from_head true
  tag app.*
  format json
</source>
""" + METRICS
TO_STREAM = """
<stream logs>
</stream>
<match app.**>
  @type stream
  stream logs
</match>
"""


def to_http(server, pattern="app.**", buffer="flush_interval 0.1s"):
    return f"""
        <match {pattern}>
          @type http
          endpoint {server.url}
          <buffer>
            {buffer}
          </buffer>
        </match>
    """


def to_forward(port):
    return f"""
        <match app.**>
          @type forward
          <server>
            host 127.0.0.1
            port {port}
          </server>
        </match>
    """


def network_source(kind, options=""):
    return f"""
        <source>
          @type {kind}
          bind 127.0.0.1
          port 0
          {options}
        </source>
    """


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def reload(daemon):
    before = daemon.log().count("running lagline.conf")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: daemon.log().count("running lagline.conf") > before)


def status(lagline):
    return json.loads(lagline("status", "--json", "-c", "lagline.conf", status=None).stdout)


def set_aside(folder):
    return [row["record"]["n"] for path in folder.glob("data/backup/*/*.jsonl")
            for row in json_lines(path.read_text())]


def test_a_killed_aggregator_loses_nothing(receiver, configure, start, tmp_path):
    aggregator = receiver("aggregator")
    port = aggregator.port()
    aggregator.process.send_signal(signal.SIGSTOP)
    append(tmp_path / "a.log", range(8000))
    configure(TAIL + to_forward(port))
    sender = start().ready()
    sender.until(lambda: sender.metric("lagline_buffer_records") == 8000)
    sender.process.send_signal(signal.SIGUSR1)
    time.sleep(1.5)  # longer than a send without acknowledgements waits
    aggregator.kill()
    aggregator = receiver("aggregator", port=port)
    sender.until(lambda: sender.metric("lagline_buffer_records") == 0)
    assert [row["n"] for row in aggregator.rows()] == list(range(8000))


def test_records_are_sent_once_a_wrong_port_is_corrected(receiver, configure, start, lagline, tmp_path):
    append(tmp_path / "a.log", range(1000))
    configure(TAIL + to_forward(closed_port()))
    lagline("-c", "lagline.conf", "--once", status=1)

    aggregator = receiver("aggregator")
    stores = [to_forward(port).replace("match app.**", "store").replace("match", "store") for port in (1, 2)]
    configure(f"{TAIL}<match app.**>\n@type copy\n{''.join(stores)}</match>")
    assert "holds 1000 unsent records, and it is not clear" in lagline("-c", "lagline.conf", "--dry-run").stderr
    configure(TAIL + to_forward(aggregator.port()))
    assert "would take over 1000 unsent records" in lagline("-c", "lagline.conf", "--dry-run").stderr
    lagline("-c", "lagline.conf", "--once")
    assert [row["n"] for row in aggregator.rows()] == list(range(1000))


@pytest.mark.parametrize("refusal", [401, 403, 404, 301, 400])
def test_records_wait_while_the_endpoint_refuses_everything(refusal, server, configure, start, tmp_path):
    count = 50000 if refusal == 401 else 100
    server.usual_status = refusal
    append(tmp_path / "a.log", range(count))
    configure(TAIL + to_http(server, buffer="flush_interval 0.5s"))
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_buffer_retries_total") >= 1)
    assert daemon.metric("lagline_health_problems") == 1
    server.usual_status = 200
    daemon.until(lambda: daemon.metric("lagline_plugin_records_out_total", type="http") == count)
    assert sorted(server.numbers()) == list(range(count)) and set_aside(tmp_path) == []


@pytest.mark.parametrize("refusal", [400, 413])
def test_small_chunks_wait_too_and_requests_grow_again(refusal, server, configure, start, tmp_path):
    server.usual_status = refusal
    append(tmp_path / "a.log", range(12))
    configure(TAIL + to_http(server, buffer="flush_interval 0.1s\nchunk_limit_records 3\nretry_max_interval 0.1s"))
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_buffer_retries_total") >= 8)
    server.usual_status = 200
    daemon.until(lambda: daemon.metric("lagline_buffer_records") == 0)
    assert sorted(server.numbers()) == list(range(12)) and set_aside(tmp_path) == []
    assert sum(each.status == 200 for each in server.requests) <= 6


def test_records_wait_when_the_endpoint_begins_to_refuse_within_a_chunk(server, configure, start, tmp_path):
    server.statuses, server.usual_status = [413, 200], 400
    append(tmp_path / "a.log", range(200))
    configure(TAIL + to_http(server, buffer="flush_interval 0.5s\nretry_max_interval 0.1s"))
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_buffer_retries_total") >= 3)
    server.usual_status = 200
    daemon.until(lambda: daemon.metric("lagline_buffer_records") == 0)
    assert sorted(server.numbers()) == list(range(200)) and set_aside(tmp_path) == []


def test_one_endpoint_that_works_says_nothing_of_another(server, configure, start, tmp_path):
    server.judge = lambda body: 400 if b"no index" in body else None
    append(tmp_path / "a.log", range(100), text="no index")
    output = to_http(server, buffer="flush_interval 0.1s\nretry_max_interval 0.1s")
    configure(TAIL + output.replace(server.url, server.url + "/${tag}").replace("<buffer>", "<buffer tag>"))
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_buffer_retries_total") >= 1)
    append(tmp_path / "b.log", range(100, 200))
    daemon.until(lambda: len(server.numbers()) == 100)
    tries = daemon.metric("lagline_buffer_retries_total")
    daemon.until(lambda: daemon.metric("lagline_buffer_retries_total") > tries)
    server.judge = lambda body: None
    daemon.until(lambda: daemon.metric("lagline_buffer_records") == 0)
    assert sorted(server.numbers()) == list(range(200)) and set_aside(tmp_path) == []


@pytest.mark.parametrize("size, tag", [(17 * MIB, "app.x"), (1, "app." + "x" * 1100)], ids=["record", "tag"])
def test_what_the_aggregator_cannot_take_holds_up_nothing_else(size, tag, receiver, configure, start, tmp_path):
    aggregator = receiver("aggregator")
    retag = f"""
        <match in.bad>
          @type record_modifier
          tag {tag}
        </match>
    """
    output = to_forward(aggregator.port()).replace("</match>", """
        <buffer>
          flush_interval 0.1s
        </buffer>
        </match>
    """)
    source = TAIL.replace("*.log", "bad.log").replace("app.*", "in.bad\nmax_line_size 32m").replace(METRICS, "")
    append(tmp_path / "bad.log", [1000], text="x" * size)
    configure(source + TAIL.replace("*.log", "a.log") + retag + output)
    sender = start().ready()
    sender.until(lambda: sender.metric("lagline_buffer_retries_total") >= 1)
    append(tmp_path / "a.log", range(100))
    sender.until(lambda: set_aside(tmp_path) == [1000] and sender.metric("lagline_buffer_records") == 0)
    aggregator.until(lambda: len(aggregator.rows()) == 100)


def test_only_the_records_at_fault_are_set_aside(server, configure, lagline, tmp_path):
    server.judge = lambda body: 413 if len(body) > 10000 else 400 if b"poison" in body else None
    for numbers, text in ((range(300), ""), ([300], "poison"), (range(301, 700), ""), ([700], "x" * 20000)):
        append(tmp_path / "a.log", numbers, text=text)
    configure(TAIL + to_http(server, buffer=""))
    lagline("-c", "lagline.conf", "--once")
    assert server.numbers() == [n for n in range(700) if n != 300] and set_aside(tmp_path) == [300, 700]


@pytest.mark.parametrize("buffer", ["", "chunk_limit_records 1"])
def test_bad_records_at_the_front_hold_up_no_others(buffer, server, configure, lagline, tmp_path):
    server.judge = lambda body: 400 if b"poison" in body else None
    append(tmp_path / "a.log", range(20), text="poison")
    append(tmp_path / "a.log", range(20, 120))
    configure(TAIL + to_http(server, buffer=buffer))
    lagline("-c", "lagline.conf", "--once")
    assert sorted(server.numbers()) == list(range(20, 120)) and sorted(set_aside(tmp_path)) == list(range(20))


def test_a_part_of_a_chunk_keeps_its_id_on_a_retry(server, configure, lagline, tmp_path):
    server.statuses = [200, 503]
    append(tmp_path / "a.log", range(2), text="\x01" * 200)
    configure(TAIL + to_http(server, buffer="chunk_limit_size 2k").replace(server.url, server.url + "/${chunk_id}"))
    lagline("-c", "lagline.conf", "--once")
    first, failed, retried = (each.path for each in server.requests)
    assert first != failed == retried and server.numbers() == [0, 1]


def test_once_sends_what_one_buffer_passes_to_another(server, configure, lagline, tmp_path):
    append(tmp_path / "a.log", range(5))
    configure(TAIL + to_http(server, "rescued", buffer="") + f"""
        <match app.**>
          @type http
          endpoint http://127.0.0.1:{closed_port()}
          <buffer>
            retry_max_times 0
          </buffer>
          <secondary>
            @type record_modifier
            tag rescued
          </secondary>
        </match>
    """)
    lagline("-c", "lagline.conf", "--once")
    assert server.numbers() == list(range(5))


def test_a_chunk_of_nothing_but_bad_records_holds_up_no_other(server, configure, start, tmp_path):
    server.judge = lambda body: 400 if b"poison" in body else None
    append(tmp_path / "a.log", range(40), text="poison")
    configure(TAIL + to_http(server))
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_buffer_retries_total") >= 1)
    append(tmp_path / "a.log", [40])
    daemon.until(lambda: daemon.metric("lagline_plugin_records_dropped_total") == 40)
    assert server.numbers() == [40] and set_aside(tmp_path) == list(range(40))


def post(port, number, timeout=DEADLINE):
    request = urllib.request.Request(f"http://127.0.0.1:{port}/app.web", json.dumps({"n": number}).encode(),
                                     {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=timeout) as response:
        return response.status


@pytest.mark.parametrize("part", ["data", "data/streams", "data/journal"])
def test_what_is_acknowledged_after_root_dir_is_deleted_is_kept(part, configure, start, lagline, tmp_path):
    configure(network_source("http") + TO_STREAM)
    daemon = start().ready()
    post(daemon.port(), -1)
    (shutil.rmtree if (tmp_path / part).is_dir() else os.remove)(tmp_path / part)
    assert [post(daemon.port(), n) for n in range(100)] == [200] * 100
    assert "was deleted" in daemon.log()
    daemon.until(lambda: lagline("status", "-c", "lagline.conf", status=None).returncode == 0)
    daemon.kill()
    kept = json_lines(lagline("stream", "cat", "logs", "-c", "lagline.conf", status=None).stdout)
    assert [record["n"] for record in kept if record["n"] >= 0] == list(range(100))


def test_nothing_is_acknowledged_or_changed_while_root_dir_is_another(configure, start, stored, tmp_path):
    def files():
        return {path: path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file()}

    configure(network_source("http") + METRICS + TO_STREAM)
    daemon = start().ready()
    post(daemon.port(), 0)
    daemon.process.send_signal(signal.SIGSTOP)
    (tmp_path / "data").rename(tmp_path / "own")
    shutil.copytree(tmp_path / "own", tmp_path / "data")
    before = files()
    daemon.process.send_signal(signal.SIGCONT)
    with pytest.raises(TimeoutError):
        post(daemon.port(), 1, timeout=1.5)
    assert daemon.metric("lagline_health_problems") >= 1 and "was replaced" in daemon.log() and files() == before

    daemon.process.send_signal(signal.SIGSTOP)
    shutil.rmtree(tmp_path / "data")
    (tmp_path / "own").rename(tmp_path / "data")
    daemon.process.send_signal(signal.SIGCONT)
    assert post(daemon.port(), 2) == 200
    assert [record["n"] for record in stored("logs")] == [0, 1, 2]


@pytest.mark.parametrize("kind", ["tail", "tail and buffer", "tcp", "with the log"])
def test_a_stop_does_not_wait_for_a_blocked_stdout(kind, binary, configure, lagline, tmp_path):
    count = 1500
    source = network_source("tcp", "tag app\nformat json").replace("port 0", f"port {(port := closed_port())}")
    buffer = "<buffer>\nflush_mode immediate\n</buffer>" if "buffer" in kind else ""
    configure(f"{source if kind == 'tcp' else TAIL}<match **>\n@type stdout\nformat json\n{buffer}\n</match>")
    append(tmp_path / "a.log", range(count))
    with subprocess.Popen([binary, "-c", "lagline.conf"], cwd=tmp_path, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT if kind == "with the log" else subprocess.PIPE) as process:
        if kind == "tcp":
            next(line for line in process.stderr if b"running" in line)
            with socket.create_connection(("127.0.0.1", port)) as peer:
                peer.sendall((tmp_path / "a.log").read_bytes())
        printed = b""
        while b"{" not in printed:
            printed += os.read(process.stdout.fileno(), 100)
        process.terminate()
        assert process.wait(DEADLINE) == 0
        printed = (printed + process.stdout.read()).decode()
    assert printed.count("{") < count
    printed += lagline("-c", "lagline.conf", "--once").stdout
    assert [json.loads(line)["n"] for line in printed.splitlines() if line.startswith("{")] == list(range(count))


@pytest.mark.parametrize("route", ["tail", "tail and rewrite_tag_filter", "tcp", "stream"])
def test_reloads_do_not_add_to_a_full_buffer(route, server, configure, start, tmp_path):
    count = 40000
    server.usual_status = 503
    append(tmp_path / "a.log", range(count))
    before = {
        "tail": TAIL,
        "tail and rewrite_tag_filter": TAIL + """
            <match app.**>
              @type rewrite_tag_filter
              <rule>
                key service
                pattern /./
                tag out
              </rule>
            </match>
        """,
        "tcp": network_source("tcp", "tag out\nformat json") + METRICS,
        "stream": TAIL + TO_STREAM + """
            <source>
              @type stream
              stream logs
              tag out
            </source>
        """,
    }[route]
    configure(before + to_http(server, "**", "total_limit_size 1m\nflush_interval 0.2s"))
    daemon = start().ready()
    if route == "tcp":
        peer = socket.create_connection(("127.0.0.1", daemon.port()))
        threading.Thread(target=peer.sendall, args=[(tmp_path / "a.log").read_bytes()], daemon=True).start()
    daemon.until(lambda: "the buffer is full" in daemon.log())
    for _ in range(60 if route == "tail" else 12):
        reload(daemon)
    held = daemon.metric("lagline_buffer_bytes")
    assert MIB // 2 < held < (1.5 if route == "tail" else 3.5) * MIB
    server.usual_status = 200
    reload(daemon)
    daemon.until(lambda: sum(each.body.count(b"\n") for each in server.requests if each.status == 200) >= count)
    assert sorted(server.numbers()) == list(range(count))


def bytes_under(folder):
    sizes = subprocess.run(["find", folder, "-type", "f", "-printf", "%s "], capture_output=True, text=True).stdout
    return sum(map(int, sizes.split()))


def test_intake_waits_at_disk_limit_and_other_routes_go_on(server, start, lagline, tmp_path):
    def write_config(reader):
        (tmp_path / "lagline.conf").write_text(TAIL + to_http(server, "**.b.log out") + TO_STREAM + reader +
                                               """
            <system>
              root_dir data
              disk_limit 2m
            </system>
        """)

    append_noise(tmp_path / "a.log", range(40000))
    write_config("")
    daemon = start().ready()
    daemon.until(lambda: any("disk_limit" in problem for problem in status(lagline)["problems"]))
    assert MIB < bytes_under(tmp_path / "data") <= 2 * MIB
    shown = lagline("status", "-c", "lagline.conf", status=3).stdout
    assert re.search(r"Disk: 1\.\d MiB used of 2.0 MiB, and full", shown)
    append(tmp_path / "b.log", range(40000, 40100))
    daemon.until(lambda: len(server.numbers()) == 100)

    write_config("""
        <source>
          @type stream
          stream logs
          tag out
        </source>
    """)
    reload(daemon)

    def is_all_delivered():
        assert bytes_under(tmp_path / "data") <= 2.5 * MIB
        return sum(each.body.count(b"\n") for each in server.requests) >= 40100
    daemon.until(is_all_delivered)
    assert sorted(server.numbers()) == list(range(40100))


def test_a_renamed_stream_is_listed(configure, lagline, tmp_path):
    append(tmp_path / "a.log", range(10))
    configure(TAIL + TO_STREAM)
    lagline("-c", "lagline.conf", "--once")
    configure(TAIL + TO_STREAM.replace("logs", "events"))
    listed = lagline("stream", "list", "-c", "lagline.conf")
    assert re.search(r"logs +1 +10 ", listed.stdout) and "logs is no longer in the config" in listed.stderr


def test_a_renamed_stream_keeps_what_was_not_read(configure, start, lagline, tmp_path):
    """The consumer's state limit halts it at once."""
    (tmp_path / "q.sql").write_text(
        'CREATE STREAM S ("n" INTEGER); CREATE PUMP P AS INSERT INTO O SELECT STREAM "n", COUNT(*) AS C FROM S '
        "GROUP BY \"n\", STEP(S.ROWTIME BY INTERVAL '1' HOUR);")
    query = """
        <source>
          @type stream_sql
          stream logs
          files q.sql
          state_limit 1k
        </source>
    """
    config = TAIL + TO_STREAM.replace("</stream>", "retention 1s\n</stream>") + query
    config += "<match **>\n@type null\n</match>"
    append(tmp_path / "a.log", range(5000))
    configure(config)
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_health_problems") >= 1)
    configure(config.replace("logs", "events"))
    reload(daemon)
    time.sleep(2.5)
    [problem] = status(lagline)["problems"]
    assert "logs is no longer in the config. It keeps" in problem
    assert json_lines(lagline("stream", "cat", "logs", "-c", "lagline.conf").stdout)[-1]["n"] == 4999
    shutil.rmtree(tmp_path / "data" / "streams" / "logs")
    reload(daemon)
    assert status(lagline)["problems"] == []


@pytest.mark.skipif(SANITIZED, reason="sanitizers take memory of their own")
def test_many_chunk_keys_take_bounded_memory(configure, start, tmp_path):
    count = 200000
    (tmp_path / "a.log").write_text("".join(f'{{"key":"k{n}"}}\n' for n in range(count)))
    configure(TAIL + """
        <match **>
          @type null
          <buffer key>
          </buffer>
        </match>
    """)
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_plugin_records_out_total", type="tail") == count)
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) * 1024
    print(f"\npeak memory {peak / MIB:.0f} MiB")
    daemon.process.send_signal(signal.SIGUSR1)
    daemon.until(lambda: daemon.metric("lagline_plugin_records_out_total", type="null") == count)
    assert peak < 120 * MIB
