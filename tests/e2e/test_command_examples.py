"""The manual's examples of the commands that look at logs, run by a shell just as they are written."""
import json
import re
import shlex

import pytest

from main_job import append, totals
from manual import ROOT, commands, example_lines
from running import json_lines
from watched import dashboard_of, get

OLD = "2024-03-05T10:00:00.000+0000"


@pytest.mark.parametrize("arguments, shown", commands("query.md") + commands("commands.md"))
def test_a_command_prints_what_is_shown(lagline, tmp_path, arguments, shown):
    (tmp_path / "conf").symlink_to(ROOT / "conf")
    assert lagline(*arguments).stdout == shown


def test_looking_at_a_stream(main_job, lagline, shell, start, tmp_path):
    log = main_job()
    append(log, range(40), ts=OLD)
    lagline("-c", "lagline.conf", "--once")

    ad_hoc, = example_lines("query.md", "query")
    assert sum(row["count(*)"] for row in json_lines(shell(ad_hoc))) == 40
    from_file, = example_lines("sql.md", "query")
    assert totals(json_lines(shell(from_file))) == (40, 0)

    (tmp_path / "export.jsonl").write_text(json.dumps({"ts": OLD, "ts_aggr": OLD, "arrival": OLD, "service": "a"}))
    exported, long_ago, records = (json_lines(shell(line)) for line in example_lines("latency.md", "latency"))
    assert ([row["status"] for row in exported], long_ago, len(records)) == (["ok"], [], 40)

    *ending, follow = example_lines("streams.md", "stream cat")
    place = records[0]["place"]
    recent, of_shard, one = (json_lines(shell(line, NUMBER=place["sequence_number"])) for line in ending)
    assert [row["n"] for row in recent] == list(range(40))
    assert {row["shard"] for row in of_shard} == {"shardId-000000000002"}
    assert one == [records[0]["record"]]
    follower = start(*shlex.split(follow)[1:], config=None)
    start().ready()
    follower.until(lambda: append(log, [99]) or follower.rows())
    assert {row["n"] for row in follower.rows()} == {99}


def test_status_and_forget(main_job, start, shell, tmp_path):
    append(main_job(), range(5), service="checkout")
    config = tmp_path / "lagline.conf"
    config.write_text(config.read_text().replace("threshold 5s", "threshold 1h\n  expect_every 1s"))
    daemon = start().ready()

    def open_incidents():
        incidents = json.loads(get(dashboard_of(daemon) + "api/status")[1])["incidents"]
        return [each["subject"] for each in incidents if each["until"] is None]
    daemon.until(lambda: "checkout" in open_incidents())
    screen, as_json = (shell(line, status=3) for line in example_lines("commands.md", "status"))
    assert re.search("silent.*checkout|checkout.*silent", screen)
    assert "checkout" in [each["subject"] for each in json.loads(as_json)["incidents"]]
    shell(*example_lines("commands.md", "forget"))
    daemon.until(lambda: "checkout" not in open_incidents())


@pytest.mark.parametrize("number, name, line, group", [
    (0, "app/a.log", json.dumps({"timestamp": OLD, "service": {"name": "cart"}}), "cart"),
    (1, "nginx/access.log", '127.0.0.1 - - [28/Feb/2021:12:00:00 +0900] "GET / HTTP/1.1" 503 777 "-" "curl"', "503"),
], ids=["json", "nginx"])
def test_watch(start, tmp_path, number, name, line, group):
    log = tmp_path / name
    log.parent.mkdir()
    log.touch()
    example = example_lines("latency.md", "watch")[number].replace("/var/log/", "")
    daemon = start(*shlex.split(example)[1:], "--port", "0", "--window", "0.2s", config=None,
                   environment={"TMPDIR": str(tmp_path)}).ready()

    def is_reported():
        with log.open("a") as file:
            file.write(line + "\n")
        return re.search(rf"{group} .*late .*event_to_read", daemon.output_path.read_text())
    daemon.until(is_reported)
