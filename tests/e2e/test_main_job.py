"""The job in conf/latency, on files that grow, rotate and hold bad lines."""
import subprocess

from main_job import append, latency_rows, line, sql_rows, totals

ERROR_LABEL = """
<label @ERROR>
  <match **>
    @type stdout
    <format>
      @type json
    </format>
  </match>
</label>
"""


def test_each_window_gets_both_rows_through_rotations_and_silence(main_job, start, stored):
    log = main_job()
    log.touch()
    daemon = start().ready()
    for turn in range(3):
        append(log, range(turn * 200, turn * 200 + 100))
        daemon.until(lambda: daemon.metric("lagline_plugin_records_in_total", type="tail") == turn * 200 + 100)
        rotated = log.rename(log.with_suffix(f".log.{turn}"))
        append(rotated, range(turn * 200 + 100, turn * 200 + 200))
        daemon.until(lambda: totals(daemon.rows()) == (turn * 200 + 200,) * 2)
    daemon.until(lambda: latency_rows(daemon.rows())[-1]["status"] == "idle")
    daemon.stop()

    assert [record["n"] for record in stored()] == list(range(600))
    report = latency_rows(daemon.rows())
    assert [row["window_start"] for row in report[1:]] == [row["window_end"] for row in report[:-1]]
    ends = [row["window_end"] for row in sql_rows(daemon.rows())]
    assert len(ends) >= 3 and ends == sorted(set(ends))
    first = stored("--metadata")[0]
    busy = next(row for row in report if row["count"])
    assert busy["group"] == {"service": "cart"}
    assert busy["oldest"] == {"shard": first["shard"], "sequence_number": first["sequence_number"]}
    assert busy["min_ts"]["event"] == first["data"]["ts"].replace("+0000", "Z")
    assert sql_rows(daemon.rows())[0]["written"] == first["data"]["ts"][:23].replace("T", " ")
    assert "[warn]" not in daemon.log() and "[error]" not in daemon.log()


def test_the_report_blames_the_slow_hop_and_promtool_accepts_the_metrics(main_job, start):
    append(main_job(), range(50), ts="2021-01-01T00:00:00.000+0900", service='a "b"\\\n')
    daemon = start()
    row = daemon.until(lambda: next((row for row in latency_rows(daemon.rows()) if row["count"]), None))
    assert (row["status"], row["blame"], row["late"]) == ("late", "event_to_aggregator", 50)
    assert row["min_ts"]["event"] == "2020-12-31T15:00:00.000Z"

    assert daemon.metric("lagline_hop_latency_seconds_count", hop="event_to_aggregator", monitor="latency") == 50
    assert daemon.metric("lagline_window_status") == 1
    assert 'shard="shardId-000000000003"' in daemon.metrics()
    check = subprocess.run(["promtool", "check", "metrics"], input=daemon.metrics(), capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr


def test_a_broken_line_or_stamp_costs_that_record_only(main_job, start):
    log = main_job(more=ERROR_LABEL)
    log.write_text(line(0) + '{"n": 1, "ts\n' + line(2, ts="yesterday") + line(3, time="never") + line(4))
    daemon = start()
    daemon.until(lambda: totals(daemon.rows()) == (2, 3))

    rows = daemon.rows()
    rejected = [row["unmatched_line"] for row in rows if "unmatched_line" in row]
    assert len(rejected) == 2 and rejected[0] == '{"n": 1, "ts' and '"never"' in rejected[1]
    assert sum("yesterday" in row.get("MESSAGE", "") for row in rows) == 1
    assert sum(row["missing_stamp"] for row in latency_rows(rows)) == 1

    assert daemon.metric("lagline_plugin_records_dropped_total", type="tail") == 2
    assert daemon.metric("lagline_plugin_records_dropped_total", type="stream_sql") == 1
    assert daemon.metric("lagline_plugin_events_total", event="missing_stamp") == 1
    daemon.stop()
    for told in ("app.log:2: ", "app.log:4: ", 'no stamp event in ts = "yesterday"', "a row went to error_stream"):
        assert told in daemon.log()
