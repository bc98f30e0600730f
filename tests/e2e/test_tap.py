"""lagline tap"""
import json
import os
import re
import signal
import subprocess

import pytest

import manual
from configs import TAIL
from running import DEADLINE, json_lines, wait_for

TO_NULL = TAIL + """<match app>
  @type null
  @id out
</match>
<source>
  @type prometheus
  bind 127.0.0.1
  port 0
</source>
"""


@pytest.fixture
def tap(start):
    """Starts a tap, and waits until it collects records."""
    def launch(*arguments, **options):
        running = start("tap", *arguments, **options)
        running.until(lambda: "Tapping" in running.log())
        return running
    return launch


@pytest.fixture
def write(tmp_path):
    (tmp_path / "app.log").touch()

    def append(records):
        with (tmp_path / "app.log").open("a") as log:
            log.write("".join(json.dumps(record) + "\n" for record in records))
    return append


def ended(running, status=0):
    assert running.process.wait(DEADLINE) == status, running.log()
    return [(row["tag"], row["record"]) for row in running.rows()]


def test_the_example_in_the_manual(lagline, start, tap, write, tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "data"))
    (tmp_path / "lagline.conf").write_text(manual.examples("tap.md", "apache")[0])
    (listing, plugins), (tapping, shown) = manual.commands("tap.md")
    start().ready()
    assert lagline(*listing).stdout == plugins
    running = tap(*tapping[1:])
    write({"time": "2026-03-05T10:02:03Z", "level": level, "message": "disk is full"}
          for level in ["info", "error", "error"])
    ended(running)
    first, last = running.log().splitlines(keepends=True)
    assert first + running.output_path.read_text() + last == shown


def test_each_kind_of_plugin(configure, start, tap, write, tmp_path):
    (tmp_path / "q.sql").write_text('CREATE STREAM SOURCE_SQL_STREAM_001 ("m" VARCHAR(9));'
                                    'CREATE STREAM OUT (M VARCHAR(9)); CREATE PUMP P AS INSERT INTO OUT '
                                    'SELECT STREAM UPPER("m") FROM SOURCE_SQL_STREAM_001;')
    configure(TAIL + """
        <stream logs>
        </stream>
        <source>
          @type stream_sql
          stream logs
          files q.sql
          tag rows
        </source>
        <filter app>
          @type grep
          exclude1 m noise
        </filter>
        <filter app>
          @type concat
          key m
          n_lines 2
          separator +
          flush_interval 1h
        </filter>
        <match app>
          @type rewrite_tag_filter
          <rule>
            key m
            pattern /^(.)/
            tag by.$1
          </rule>
        </match>
        <match by.*>
          @type copy
          <store>
            @type stream
            stream logs
          </store>
          <store>
            @type null
            <buffer>
              flush_interval 1h
            </buffer>
          </store>
        </match>
        <match rows.**>
          @type null
        </match>
    """)
    start().ready()
    joined = [("by.a", {"m": "a+b"})]
    wanted = {"tail": [("app", {"m": m}) for m in ["a", "noise", "b"]], "grep": [("app", {"m": m}) for m in "ab"],
              "concat": [("app", {"m": "a+b"})], "rewrite_tag_filter": joined, "copy": joined, "null": joined}
    taps = {name: tap(name, "--count", str(len(records))) for name, records in wanted.items()}
    rows = [tap(name, "-n", "1") for name in ["stream_sql", "null#2"]]
    write({"m": m} for m in ["a", "noise", "b"])
    assert {name: ended(running) for name, running in taps.items()} == wanted
    assert [record for running in rows for _, record in ended(running)] == [{"M": "A+B"}] * 2


def test_a_secondary_and_a_group_that_times_out(configure, start, tap, write, server):
    server.usual_status = 503
    configure(TAIL + f"""
        <filter app>
          @type concat
          key m
          n_lines 9
          flush_interval 0.05
        </filter>
        <match app>
          @type http
          endpoint {server.url}
          <buffer>
            flush_mode immediate
            retry_max_times 0
          </buffer>
          <secondary>
            @type null
          </secondary>
        </match>
    """)
    start().ready()
    taps = [tap(name, "-n", "1") for name in ["concat", "null"]]
    write([{"m": "alone"}])
    assert [ended(running) for running in taps] == [[("app", {"m": "alone"})]] * 2


def test_refusals(configure, lagline, start, tap):
    configure(TO_NULL + "\n<stream logs>\n</stream>")
    assert "no lagline is running" in lagline("tap", "out", "-c", "lagline.conf", status=4).stderr
    daemon = start().ready()
    unknown = lagline("tap", "tial", "-c", "lagline.conf", status=1)
    assert "no plugin tial; did you mean tail?" in unknown.stderr and unknown.stdout == ""
    assert re.search(r"^out +output +null +lagline.conf:9$", unknown.stderr, re.MULTILINE)
    assert "lagline stream cat" in lagline("tap", "stream:logs", "--root-dir", "data", status=1).stderr
    lagline("tap", "out", "-c", "lagline.conf", "--count", "0", status=2)

    taps = [tap("out") for _ in range(8)]
    assert "8 taps at most" in lagline("tap", "out", "-c", "lagline.conf", status=1).stderr
    assert lagline("status", "-c", "lagline.conf", status=None).returncode in (0, 3)
    taps[0].kill()

    def has_room():
        running = start("tap", "out")
        return "Tapping" in wait_for(running.log, daemon.log)
    daemon.until(has_room)


def test_a_reader_that_has_stopped_loses_only_tapped_records(configure, start, tap, write):
    count = 12_000
    configure(TO_NULL)
    daemon = start().ready()
    read_end, write_end = os.pipe()
    stuck = tap("out", stdout=write_end)
    os.close(write_end)
    write({"n": n, "text": "x" * 1000} for n in range(count))
    daemon.until(lambda: daemon.metric("lagline_plugin_records_out_total", plugin_id="out") == count)

    copy = stuck.output_path
    with copy.open("wb") as output, subprocess.Popen(["cat"], stdin=read_end, stdout=output):
        os.close(read_end)
        try:
            def skipped():
                return sum(map(int, re.findall(r"Skipped (\d+) records", stuck.log())))
            stuck.until(lambda: copy.read_bytes().count(b"\n") + skipped() == count)
            stuck.stop(signal.SIGINT)
        finally:
            stuck.kill()
    printed = {row["record"]["n"] for row in json_lines(copy.read_text())}
    assert 0 < len(printed) < 9_000
    assert stuck.log().endswith(f"Printed {len(printed)} records, and skipped {count - len(printed)}.\n")


def test_a_reader_that_has_stopped_does_not_hold_up_a_stop(configure, start, tap, write):
    configure(TO_NULL)
    daemon = start().ready()
    frozen = tap("out")
    frozen.process.send_signal(signal.SIGSTOP)
    write({"text": "x" * 1000} for _ in range(2000))
    daemon.until(lambda: daemon.metric("lagline_plugin_records_out_total", plugin_id="out") == 2000)
    daemon.stop()
    frozen.process.send_signal(signal.SIGCONT)
    assert f"Printed {len(ended(frozen, 4))} records, and skipped at least 0." in frozen.log()


def test_a_reload_and_a_stop(configure, start, tap, write):
    configure(TO_NULL)
    daemon = start().ready()
    staying, leaving = tap("tail"), tap("out")
    write([{"n": 1}])
    leaving.until(leaving.rows)
    configure(TO_NULL.replace("@id out", "@id other"))
    daemon.process.send_signal(signal.SIGHUP)
    assert ended(leaving, 1) == [("app", {"n": 1})]
    assert "after a reload, the running daemon has no plugin out" in leaving.log()
    staying.until(lambda: "The daemon has reloaded" in staying.log())
    write([{"n": 2}])
    staying.until(lambda: len(staying.rows()) == 2)
    daemon.stop()
    assert ended(staying, 4) == [("app", {"n": 1}), ("app", {"n": 2})]
    assert staying.log().endswith("the daemon has stopped\nPrinted 2 records, and skipped 0.\n")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another user")
def test_another_user_gets_no_records(binary, configure, start, tmp_path):
    configure(TO_NULL)
    start().ready()
    (tmp_path / "data").chmod(0o755)
    with open(binary, "rb") as program:
        result = subprocess.run([f"/proc/self/fd/{program.fileno()}", "tap", "out", "--root-dir", "."], user=65534,
                                cwd=tmp_path / "data", pass_fds=[program.fileno()], capture_output=True, text=True,
                                timeout=DEADLINE, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
    assert (result.returncode, result.stdout) == (4, "") and "answers only root and its own user" in result.stderr
