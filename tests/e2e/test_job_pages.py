"""The steps of the manual's pages for a first job, run as they are written."""
import json
import re
import shlex
import shutil

import pytest

from manual import ROOT, example_lines, examples
from running import json_lines
from services import kinesis_client
from watched import dashboard_of, get

WITHOUT_A_REPORT = """
<system>
  late_after 3s
</system>
<source>
  @type tail
  path app.log
  tag app
  <parse>
    @type json
    time_key ts
  </parse>
</source>
<match app>
  @type null
</match>
"""
APPLICATION = {"ApplicationDetail": {
    "ApplicationCode": 'CREATE PUMP P AS INSERT INTO DESTINATION_SQL_STREAM SELECT STREAM c."name" '
                       'FROM SOURCE_SQL_STREAM_001 AS s JOIN COMPANIES AS c ON s.TICKER = c."ticker"',
    "InputDescriptions": [{"NamePrefix": "SOURCE_SQL_STREAM", "InputSchema": {
        "RecordFormat": {"RecordFormatType": "JSON"},
        "RecordColumns": [{"Name": "TICKER", "Mapping": "$.ticker", "SqlType": "VARCHAR(4)"}]}}]}}


@pytest.fixture(autouse=True)
def state_in_the_tests_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "data"))


def test_from_the_verdict_to_the_records_without_a_report(application, start, shell, tmp_path):
    page = "investigating.md"
    (tmp_path / "lagline.conf").write_text(WITHOUT_A_REPORT)
    application.delays = {"cart": 0, "checkout": 3600}
    daemon = start("--dashboard", "0").ready()
    status, = example_lines(page, "status")
    daemon.until(lambda: "tail: late in event_to_read" in shell(status + " || true"))

    route, = re.findall(r"curl -s 'http://127\.0\.0\.1:24280/(.*)'", "".join(examples(page, "sh")))
    slowest = daemon.until(lambda: json.loads(get(dashboard_of(daemon) + route)[1])["records"])
    assert slowest[0]["record"]["service"] == "checkout"
    tapped = json_lines(shell(*example_lines(page, "tap")))
    assert (len(tapped), {each["record"]["service"] for each in tapped}) == (5, {"cart", "checkout"})

    for line in [*example_lines(page, "latency"), *example_lines(page, "query"), *example_lines(page, "stream")]:
        assert "lagline tap prints those that pass now" in shell(line + " 2>&1", status=1)


def test_by_service_and_in_the_past(lagline, shell, tmp_path, monkeypatch):
    page = "investigating.md"
    shutil.copy(ROOT / "conf/slow-hop/lagline.conf", tmp_path)
    monkeypatch.setenv("LOGS", "app.log")
    monkeypatch.setenv("DASHBOARD_PORT", "0")
    (tmp_path / "app.log").touch()
    lagline("-c", "lagline.conf", "--once")
    line = json.dumps({"time": "2024-03-05T10:00:00.123Z", "service": "checkout", "level": "info"})
    (tmp_path / "app.log").write_text(f"{line}\n" * 8)
    lagline("-c", "lagline.conf", "--once")

    rows, records = (json_lines(shell(line)) for line in example_lines(page, "latency"))
    assert {(row["group"]["service"], row["status"]) for row in rows if row["count"]} == {("checkout", "late")}
    assert [each["record"]["service"] for each in records] == ["checkout"] * 5
    assert json_lines(shell(*example_lines(page, "query"))) == [{"level": "info", "count(*)": 8}]
    assert len(json_lines(shell(*example_lines(page, "stream cat")))) == 8


def test_without_a_daemon(start, tmp_path):
    log = tmp_path / "app/a.log"
    log.parent.mkdir()
    log.touch()
    example, = example_lines("investigating.md", "watch")
    daemon = start(*shlex.split(example.replace("/var/log/", ""))[1:], "--port", "0", "--window", "0.2s", config=None,
                   environment={"TMPDIR": str(tmp_path)}).ready()

    def is_reported():
        with log.open("a") as file:
            file.write('{"time":"2024-03-05T10:00:00.123Z","service":"checkout"}\n')
        return re.search(r"checkout .*late .*event_to_read", daemon.output_path.read_text())
    daemon.until(is_reported)


def test_an_exported_application_runs_on_a_sample_and_on_what_a_producer_puts(start, shell, tmp_path):
    page = "from-kinesis-analytics.md"
    (tmp_path / "app.json").write_text(json.dumps(APPLICATION))
    (tmp_path / "companies.csv").write_text("ticker,name\nABC,Example\n")
    (tmp_path / "sample.json").write_text('{"ticker":"ABC"}\n')
    assert json_lines(shell(example_lines(page, "query")[0])) == [{"name": "Example"}]

    config, = examples(page, "apache")
    (tmp_path / "lagline.conf").write_text(config.replace("@type kinesis_api", "@type kinesis_api\nport 0"))
    daemon = start().ready()
    stream, = re.findall(r"--stream-name (\w+)", "".join(examples(page, "sh")))
    kinesis_client(f"http://127.0.0.1:{daemon.port()}").put_record(
        StreamName=stream, PartitionKey="a", Data=(tmp_path / "sample.json").read_bytes())
    daemon.until(lambda: 'sql.DESTINATION_SQL_STREAM: {"name":"Example"}' in daemon.output_path.read_text())
