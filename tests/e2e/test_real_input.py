"""Input as real clients and programs send it."""
import json
import subprocess

from running import json_lines

COUNT = """CREATE STREAM S ("n" INTEGER);
CREATE PUMP P AS INSERT INTO O SELECT STREAM COUNT(*) AS C FROM S GROUP BY FLOOR(S.ROWTIME TO MINUTE)"""
METRICS_AND_STDOUT = """
<source>
  @type prometheus
  bind 127.0.0.1
  port 0
</source>
<match **>
  @type stdout
  format json
</match>
"""


def test_curl_can_post_a_form(configure, start, tmp_path):
    configure("<source>\n@type http\nbind 127.0.0.1\nport 0\n</source>" + METRICS_AND_STDOUT)
    (tmp_path / "lines").write_text('{"a":2}\r\n{"a":"cut \\ud83d"}\r\n')
    daemon = start().ready()

    def post(*arguments):
        return subprocess.run(["curl", "-s", "--noproxy", "*", "-w", "%{http_code}", *arguments,
                               f"http://127.0.0.1:{daemon.port()}/app"], cwd=tmp_path, capture_output=True).stdout
    assert post("-F", 'json={"a":1}') == post("-F", "other=", "-F", "ndjson=@lines", "-F", "time=1") == b"200"
    assert post("-H", "Content-Type: multipart/form-data; boundary=b", "--data-binary",
                '--b\r\nContent-Disposition: form-data; name="json"\r\n\r\n{}').endswith(b"cut short\n400")
    assert post("-F", 'json={"a":3}', "-F", "json=4").endswith(b"400")
    assert post("-F", 'json={"a":5}', "-F", 'json={"a":6}') == b"200"
    assert daemon.rows() == [{"a": 1}, {"a": 2}, {"a": "cut \ufffd"}, {"a": 5}, {"a": 6}]
    assert daemon.metric("lagline_plugin_events_total", event="json_repaired") == 1


def test_bad_pieces_and_long_numbers_reach_the_output(configure, start, tmp_path):
    configure("<source>\n@type tail\npath app.log\nread_from_head true\ntag app\nformat json\n</source>" +
              METRICS_AND_STDOUT)
    numbers = '{"a":1234567890123456.78,"b":1.50,"c":1E3,"d":0.00001}\n'
    (tmp_path / "app.log").write_text('{"m":"cut \\ud83d"}\n{"agent":"\\xC3\\xA3"}\n[{"n":1},2]\n' + numbers)
    daemon = start().ready()
    daemon.until(lambda: len(daemon.rows()) == 4)
    assert daemon.output_path.read_text() == '{"m":"cut \ufffd"}\n{"agent":"ã"}\n{"n":1}\n' + numbers
    assert daemon.metric("lagline_plugin_events_total", event="json_repaired") == 3
    assert daemon.metric("lagline_plugin_records_dropped_total") == 1


def test_a_query_with_failed_rows_prints_the_rest_and_fails(lagline, tmp_path):
    (tmp_path / "q.sql").write_text(COUNT)
    records = '{"n":1}\n' + '{"n":"x"}\n' * 999
    failed = lagline("query", "q.sql", stdin=records, status=1)
    assert json_lines(failed.stdout) == [{"C": 1}] and "999 rows went to error_stream" in failed.stderr
    assert lagline("query", "q.sql", "--allow-errors", stdin=records).stdout == failed.stdout


def test_a_group_name_cannot_turn_the_report_round(lagline, tmp_path):
    record = {"service": "cart\u202e\x1b[2J", "a": "2024-03-05T10:00:00Z", "b": "2024-03-05T10:01:00Z"}
    (tmp_path / "records.json").write_text(json.dumps(record) + "\n")
    for form, escaped in (("table", "cart\\u202E\\x1B[2J"), ("json", "cart\\u202e\\u001b[2J")):
        report = lagline("latency", "records.json", "--stamp", "a=a", "--stamp", "b=b", "--group-by", "service",
                         "--format", form).stdout
        assert escaped in report and "\u202e" not in report
