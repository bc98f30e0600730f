"""What scripts and monitors that were written for fluentd rely on: signals, flags, RPC and its metric names."""
import json
import os
import re
import signal
import socket
import threading

from fluent import sender

from configs import TAIL
from main_job import append
from running import json_lines, wait_for
from watched import get

ONCE = ("-c", "lagline.conf", "--once")
PRINT = """
<match **>
  @type stdout
  format json
  {}
</match>
"""
HOLD = """
<buffer>
  @type memory
  flush_interval 1h
  flush_at_shutdown false
</buffer>
"""
METRICS = """
<source>
  @type prometheus
  port 0
</source>
"""


def marked(version):
    return f"""
        <filter **>
          @type record_modifier
          <record>
            version {version}
          </record>
        </filter>
    """


def reload(daemon, how=signal.SIGHUP):
    before = daemon.log().count("running lagline.conf")
    daemon.process.send_signal(how)
    daemon.until(lambda: daemon.log().count("running lagline.conf") > before)


def test_reloads_under_load_lose_no_line_and_no_unacknowledged_message(configure, start, stored, tmp_path):
    def config(version):
        configure(f"""
            <stream s>
            </stream>
            <source>
              @type forward
              bind 127.0.0.1
              port 0
            </source>
            {TAIL}{marked(version)}<match **>
            @type stream
            stream s
            {HOLD}
            </match>
        """)
    config(0)
    daemon = start().ready()
    client = sender.FluentSender("net", host="127.0.0.1", port=daemon.port())
    sent, done = [], threading.Event()

    def produce():
        while not done.wait(0.001):
            append(tmp_path / "app.log", [len(sent)])
            sent.append(client.emit("x", {"m": len(sent)}))
    producer = threading.Thread(target=produce)
    producer.start()
    try:
        for version in range(1, 7):
            count = len(sent)
            daemon.until(lambda: len(sent) > count + 50)
            config(version)
            reload(daemon, (signal.SIGHUP, signal.SIGUSR2)[version % 2])
    finally:
        done.set()
        producer.join()
    assert all(sent)

    def flushed():
        daemon.process.send_signal(signal.SIGUSR1)
        return len(records := stored()) >= 2 * len(sent) and records
    records = daemon.until(flushed)
    for key in ("n", "m"):
        assert [record[key] for record in records if key in record] == list(range(len(sent)))
    assert {record["version"] for record in records} >= set("012345")
    daemon.stop()


def test_a_config_that_is_wrong_or_cannot_start_leaves_the_old_one_running(configure, start, tmp_path):
    listener = "<source>\n@type tcp\nbind 127.0.0.1\nport 0\ntag t\nformat json\n</source>\n"
    configure(listener + marked("old") + PRINT.format(""))
    daemon = start().ready()
    client = socket.create_connection(("127.0.0.1", daemon.port()))
    with client, socket.create_server(("127.0.0.1", 0)) as taken:
        client.sendall(b'{"n":0}\n')
        daemon.until(daemon.rows)
        configure("<match **>\n@type stdot\n</match>")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.until(lambda: "old config runs on: lagline.conf:2:7: there is no output plugin stdot" in daemon.log())

        configure(f"<source>\n@type prometheus\nport {taken.getsockname()[1]}\n</source>\n{listener}")
        reload(daemon)
        assert "the new config cannot start, so the old one runs on: lagline.conf:3:6: cannot listen" in daemon.log()
        client.sendall(b'{"n":1}\n')
        daemon.until(lambda: daemon.rows()[-1] == {"n": 1, "version": "old"})
    daemon.stop()


def test_usr1_reopens_the_log_and_system_shapes_it(start, tmp_path):
    (tmp_path / "lagline.conf").write_text(
        """
            <system>
              root_dir data
              process_name shipper
              suppress_config_dump
              <log>
                path own.log
                format json
                time_format %s
              </log>
            </system>
        """)
    daemon = start()
    own = tmp_path / "own.log"
    daemon.until(lambda: own.exists() and "running" in own.read_text())
    own.rename(tmp_path / "own.log.1")
    daemon.process.send_signal(signal.SIGUSR1)
    line, = daemon.until(lambda: own.exists() and json_lines(own.read_text()))
    assert (line["level"], line["message"], line["time"].isdigit()) == ("info", "flushing every buffer", True)
    assert open(f"/proc/{daemon.process.pid}/comm").read() == "shipper\n" and daemon.log() == ""


def test_rpc_flushes_reloads_and_stops(start, tmp_path):
    (tmp_path / "lagline.conf").write_text(
        TAIL + METRICS + PRINT.format(HOLD) + """
            <system>
              root_dir data
              rpc_endpoint 127.0.0.1:0
            </system>
        """)
    append(tmp_path / "app.log", range(3))
    daemon = start()
    daemon.until(lambda: daemon.metric("lagline_buffer_records") == 3)
    api = re.search(r"RPC is at (\S+)", daemon.log())[1]
    assert get(api + "config.gracefulReload") == (200, '{"ok":true}')
    daemon.until(lambda: "reloaded" in daemon.log())
    assert get(api + "nothing")[0] == 404 and daemon.rows() == []
    assert get(api + "processes.flushBuffersAndKillWorkers")[0] == 200
    assert daemon.process.wait(60) == 0 and len(daemon.rows()) == 3


def test_in_the_background_it_reports_its_start_and_keeps_a_pid_file(configure, lagline, tmp_path):
    configure(TAIL + PRINT.format(""))
    append(tmp_path / "app.log", range(3))
    flags = ("-c", "lagline.conf", "-o", "own.log", "-d")
    lagline(*flags, "lagline.pid")
    pid = int((tmp_path / "lagline.pid").read_text())
    try:
        assert "another lagline is using" in lagline(*flags, "second.pid", status=1).stderr
        wait_for(lambda: '{"n":2,' in (tmp_path / "own.log").read_text(), (tmp_path / "own.log").read_text)
    finally:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not list(tmp_path.glob("*.pid")), lambda: "a pid file is left")


def test_fluentds_flags(configure, lagline, tmp_path):
    configure(TAIL)
    append(tmp_path / "app.log", range(3))
    output = r"<worker 1>\n<match **>\n@type file\npath out/x\n<buffer []>\n</buffer>\n</match>\n</worker>"
    flags = ("-i", output, "--workers", "2", "--no-supervisor", "--umask", "027", "--user", os.geteuid(), "-p", "lib")
    assert "loads no Ruby, so lib is not used" in lagline(*ONCE, *flags, "--without-source").stderr
    assert not (tmp_path / "out").exists()
    lagline(*ONCE, *flags)
    written = tmp_path / "out" / "x_0.log"
    assert len(written.read_text().splitlines()) == 3 and written.stat().st_mode & 0o777 == 0o640
    assert "--workers: workers: it must be at least 1" in lagline(*ONCE, "--workers", "0", status=1).stderr


def test_monitor_agent_and_the_prometheus_monitors(configure, start, tmp_path):
    labels = "<labels>\nsite a-${worker_id}\n</labels>"
    monitors = "".join(f"""
        <source>
          @type prometheus{kind}_monitor
          {labels}
        </source>
    """
                       for kind in ("", "_output", "_tail"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        configure(TAIL + METRICS + monitors + f"""
            <source>
              @type monitor_agent
              bind 127.0.0.1
              port 0
            </source>
            <match app>
              @type http
              @id web
              endpoint http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/logs?token=hunter2
              headers {{"Authorization":"hunter2"}}
              aws_sec_key hunter2
              flush_interval 0s
              num_threads 2
            </match>""")
        append(tmp_path / "app.log", range(3))
        daemon = start()
        daemon.until(lambda: daemon.metric("fluentd_output_status_retry_count", plugin_id="web", site="a-0") > 0)
        address = re.search(r"counters are at (\S+)", daemon.log())[1]
        web, = json.loads(get(address + "?tag=app")[1])["plugins"]
        assert (web["plugin_id"], web["emit_records"], web["buffer_queue_length"]) == ("web", 3, 1)
        assert web["config"]["endpoint"].startswith("http://xxxxxx@127.0.0.1") and "next_time" in web["retry"]
        assert json.loads(get(address + "?@type=tail")[1])["plugins"][0]["opened_file_count"] == 1
        assert "plugin_id:web\tplugin_category:output\ttype:http" in get(address.removesuffix(".json"))[1]
        assert "hunter2" not in get(address)[1] + daemon.metrics() + daemon.log()

        assert daemon.metric("fluentd_status_buffer_queue_length", type="http") == 1
        assert daemon.metric("fluentd_tail_file_position", path="app.log") == (tmp_path / "app.log").stat().st_size
        series = [line.rpartition(" ")[0] for line in daemon.metrics().splitlines() if not line.startswith("#")]
        assert len(series) == len(set(series))
