"""lagline stream list, describe, cat and verify."""
import hashlib
import os
import re
import subprocess

import pytest

from main_job import append, append_noise, totals
from running import DEADLINE, json_lines

PREAMBLE = 16
FRAME_HEADER = 40


@pytest.fixture
def stream(lagline):
    return lambda *arguments, status=0: lagline("stream", *arguments, "-c", "lagline.conf", status=status)


@pytest.fixture
def fill(main_job, lagline, tmp_path):
    """Stores ten records for each frame, and returns the segment that holds them."""
    def run(frames):
        log = main_job()
        for frame in range(frames):
            append(log, range(frame * 10, frame * 10 + 10))
            lagline("-c", "lagline.conf", "--once")
        (segment,) = (tmp_path / "data" / "streams" / "logs").iterdir()
        return segment
    return run


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def test_every_action_works_with_and_without_the_daemon(main_job, start, stream, stored):
    def check():
        assert re.search(r"^logs +4 +300 ", stream("list").stdout, re.MULTILINE)
        assert stream("verify", "logs").stdout == "logs: 300 records are intact\n"
        records = stored("logs", "--metadata")
        assert [record["data"]["n"] for record in records] == list(range(300))
        # Four shards divide the keys by the top two bits of their MD5.
        shards = [hashlib.md5(record["data"]["user_id"].encode()).digest()[0] >> 6 for record in records]
        assert [record["shard"] for record in records] == [f"shardId-{shard:012}" for shard in shards]
        assert len(stored("--shard", 2)) == shards.count(2)
        counts = re.findall(r"^shardId-\d+ +open +(\d+)", stream("describe").stdout, re.MULTILINE)
        assert counts == [str(shards.count(shard)) for shard in range(4)]

    append(main_job(), range(300))
    daemon = start()
    daemon.until(lambda: totals(daemon.rows()) == (300, 300))
    check()
    daemon.stop()
    check()
    assert re.search(r"^stream_sql:sql +0$", stream("describe").stdout, re.MULTILINE)


@pytest.mark.parametrize("offset", [PREAMBLE + 9, PREAMBLE + FRAME_HEADER + 60], ids=["header", "record"])
def test_a_flipped_byte_costs_its_block_and_is_reported(fill, stream, offset):
    segment = fill(2)
    flip(segment, offset)
    for action in ("verify", "describe", "cat"):
        result = stream(action, status=1)
        assert re.search(rf"{segment.name}: \d+ bytes at offset {PREAMBLE}: ", result.stderr)
    assert "10 records of stream logs are damaged" in result.stderr
    assert [record["n"] for record in json_lines(result.stdout)] == list(range(10, 20))


@pytest.mark.parametrize("removed, status, told", [(slice(0, 3), 0, "expired while"), (slice(2, 3), 1, "or missing")],
                         ids=["as retention does", "from the middle"])
def test_segments_that_go_while_they_are_read(main_job, lagline, binary, tmp_path, removed, status, told):
    append_noise(main_job(), range(25_000))
    config = tmp_path / "lagline.conf"
    config.write_text(config.read_text().replace("retention 24h", "retention_size 5m"))
    lagline("-c", "lagline.conf", "--once")
    segments = sorted((tmp_path / "data" / "streams" / "logs").glob("*.log"))
    assert len(segments) > 3

    # The pipe holds less than a segment, so cat waits inside the first one.
    with subprocess.Popen([binary, "stream", "cat", "-c", config], cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        cat.stdout.readline()
        if status == 0:
            (segments[0].parent / f"expired-{int(segments[removed.stop].name[:19])}").touch()
        for segment in segments[removed]:
            segment.unlink()
        message = cat.communicate(timeout=DEADLINE)[1]
    assert cat.returncode == status and told in message


def test_verify_finds_what_the_daemon_does_in_streams_and_buffers(fill, stream, start, lagline, tmp_path):
    segment = fill(2)
    config = tmp_path / "lagline.conf"
    config.write_text(config.read_text() + """
        <source>
          @type stream
          stream logs
          tag copy
        </source>
        <match copy>
          @type file
          @id held
          path blocked/out
        </match>""")
    (tmp_path / "blocked").touch()
    daemon = start().ready()
    daemon.until(lambda: daemon.metric("lagline_buffer_records") == 20)
    daemon.stop()
    assert stream("verify").stdout == "logs: 20 records are intact\nbuffer held: 20 records are intact\n"

    for path in (segment, *(tmp_path / "data" / "buffers" / "held").iterdir()):
        path.write_bytes(path.read_bytes()[:-3] + b"???")
    found = stream("verify", status=1)
    assert found.stdout == "logs: 10 records are intact\nbuffer held: 10 records are intact\n"
    places = re.findall(r"\S+\.log: \d+ bytes at offset \d+", found.stderr)
    assert len(places) == 2
    journal = tmp_path / "data" / "journal"
    journal.rename(tmp_path / "journal")
    assert "buffer held: 10 records are intact\n" in stream("verify", status=1).stdout
    (tmp_path / "journal").rename(journal)

    (tmp_path / "blocked").unlink()
    afresh = "tag latency\n  @id fresh\n  start_from 2000-01-01T00:00:00Z"
    config.write_text(config.read_text().replace("tag latency", afresh))
    result = lagline("-c", "lagline.conf", "--once")
    assert all(place in result.stderr for place in places)
    assert totals(json_lines(result.stdout)) == (0, 10)
    assert sum(len(path.read_text().splitlines()) for path in (tmp_path / "blocked").iterdir()) == 10
    assert [path.read_bytes()[-3:] for path in (tmp_path / "data" / "damaged").iterdir()] == [b"???", b"???"]


def test_a_damaged_journal_is_reported_and_loses_no_stored_record(fill, stream, stored, lagline, tmp_path):
    fill(2)
    journal = tmp_path / "data" / "journal"
    journal.write_bytes(journal.read_bytes()[:-5])
    for action in ("list", "verify"):
        assert re.search(r"journal: \d+ bytes at offset", stream(action, status=1).stderr)
    assert "the journal is damaged" in lagline("-c", "lagline.conf", "--once").stderr
    assert {record["n"] for record in stored()} == set(range(20))
    stream("verify")


def test_state_is_private_to_its_user_whatever_the_umask(fill, lagline, tmp_path):
    umask = os.umask(0)
    try:
        fill(1)
    finally:
        os.umask(umask)
    state = [tmp_path / "data", *(tmp_path / "data").rglob("*")]
    assert len(state) > 5 and [path for path in state if path.stat().st_mode & 0o077] == []


def test_a_lost_journal_is_reported_and_loses_no_stored_record(fill, stored, lagline, tmp_path):
    fill(2)
    (tmp_path / "data" / "journal").unlink()
    (tmp_path / "app.log").unlink()
    assert "the journal does not know" in lagline("-c", "lagline.conf", "--once").stderr
    assert [record["n"] for record in stored()] == list(range(20))


def test_mistakes_are_explained(fill, stream):
    fill(1)
    assert "did you mean logs?" in stream("cat", "lgos", status=1).stderr
    assert "did you mean verify?" in stream("verfy", status=2).stderr
    assert "goes with cat" in stream("list", "--metadata", status=2).stderr
    assert "has no shard 4" in stream("cat", "--shard", 4, status=1).stderr


def test_looking_creates_nothing(main_job, stream, tmp_path):
    main_job()
    assert f"nothing is stored in {tmp_path}/data" in stream("list").stderr
    assert not (tmp_path / "data").exists()


def test_sql_runs_over_a_range_of_the_stream(fill, lagline, stored, tmp_path):
    fill(3)
    records = stored("--metadata")
    (tmp_path / "ad_hoc.sql").write_text("CREATE PUMP P AS INSERT INTO O SELECT STREAM n, SEQUENCE_NUMBER AS place, "
                                         "100 / (n - 25) AS part FROM SOURCE_SQL_STREAM_001;")
    query = ("query", "ad_hoc.sql", "-c", "lagline.conf", "--stream", "logs", "--from", records[10]["arrival"])
    rows = json_lines(lagline(*query, "--to", records[20]["arrival"]).stdout)
    assert [row["PLACE"] for row in rows] == [record["sequence_number"] for record in records[10:20]]
    assert f"sequence number {records[25]['sequence_number']}: pump P: " in lagline(*query, status=1).stderr
    assert "--rowtime does not go with a stream" in lagline(*query, "--rowtime", "ts", status=2).stderr


def test_ad_hoc_sql_runs_over_a_range_of_the_stream(fill, lagline, stored, tmp_path):
    fill(3)
    append(tmp_path / "app.log", [30], error={"code": 7})
    lagline("-c", "lagline.conf", "--once")
    records = stored("--metadata")

    def query(sql, *flags, status=0):
        return lagline("query", "-c", "lagline.conf", "-e", sql, *flags, status=status)
    within = ("--stream", "logs", "--from", records[10]["arrival"], "--to", records[20]["arrival"])
    assert json_lines(query("SELECT * FROM input", *within).stdout) == [record["data"] for record in records[10:20]]
    by_time = "SELECT ROWTIME AS at, count(*) AS n, sum(error.code) AS code FROM input GROUP BY at"
    rows = json_lines(query(by_time).stdout)
    assert rows == [{"at": records[first]["arrival"].replace("T", " ").rstrip("Z"), "n": count, "code": code}
                    for first, count, code in ((0, 10, None), (10, 10, None), (20, 10, None), (30, 1, 7))]
    assert "did you mean error.code?" in query("SELECT max(eror.code) FROM input", status=1).stderr
    assert f"sequence number {records[5]['sequence_number']}: division by zero" in query(
        "SELECT 1 / (n - 5) FROM input", status=1).stderr


def test_a_query_over_damage_says_that_it_is_not_whole_and_writes_nothing(fill, lagline, tmp_path):
    flip(fill(2), PREAMBLE + FRAME_HEADER + 60)
    for sql in (["-e", "SELECT count(*) AS records FROM input"], ["schema.sql", "latency.sql"]):
        result = lagline("query", "-c", "lagline.conf", *sql, status=1)
        assert totals(json_lines(result.stdout)) == (10, 0) and "the result is not whole" in result.stderr
    assert not (tmp_path / "data" / "damaged").exists()


def test_cat_seeks_by_time_and_sequence_number(fill, stream, stored):
    fill(3)
    records = stored("--metadata")
    assert stored("--metadata", "--from", records[10]["arrival"], "--to", records[20]["arrival"]) == records[10:20]
    assert stored("--metadata", "--from", "1h") == records
    assert stored("--metadata", "--sequence", records[17]["sequence_number"]) == [records[17]]
    shard = records[0]["shard"]
    assert stored("--metadata", "--shard", shard) == [record for record in records if record["shard"] == shard]

    later = records[17]["sequence_number"][:14] + f"{99:020}{0:06}"
    assert "does not hold the record" in stream("cat", "--sequence", later, status=1).stderr
    assert "12 is no sequence number of stream logs" in stream("cat", "--sequence", "12", status=1).stderr
    assert "neither a number nor a name" in stream("cat", "--shard", "first", status=1).stderr
    assert "give 3600 a unit" in stream("cat", "--from", 3600, status=1).stderr
    assert "--from goes with cat" in stream("list", "--from", "1h", status=2).stderr


def test_cat_follows_the_daemon_through_a_restart(main_job, start):
    log = main_job()
    follower = start("stream", "cat", "logs", "--follow", "--from", "1h")
    for first in (0, 10):
        daemon = start()
        append(log, range(first, first + 10))
        follower.until(lambda: len(follower.rows()) >= first + 10)
        daemon.stop()
    assert [row["n"] for row in follower.rows()] == list(range(20))
