"""lagline stream list, describe, cat and verify."""
import hashlib
import re
import subprocess

import pytest

from main_job import append, totals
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


@pytest.mark.parametrize("frames", [1, 3])
@pytest.mark.parametrize("offset", [PREAMBLE + 9, PREAMBLE + FRAME_HEADER + 30], ids=["header", "payload"])
def test_a_flipped_byte_costs_one_frame_and_is_reported(fill, stream, frames, offset):
    segment = fill(frames)
    flip(segment, offset)
    for action in ("verify", "describe", "cat"):
        result = stream(action, status=1)
        assert segment.name in result.stderr and f"at offset {PREAMBLE}" in result.stderr
        assert "10 records are damaged" in result.stderr
    assert [record["n"] for record in json_lines(result.stdout)] == list(range(10, frames * 10))


@pytest.mark.parametrize("removed, status, told", [(slice(0, 3), 0, "expired while"), (slice(2, 3), 1, "are missing")],
                         ids=["as retention does", "from the middle"])
def test_segments_that_go_while_they_are_read(main_job, lagline, binary, tmp_path, removed, status, told):
    append(main_job(), range(20_000))
    config = tmp_path / "lagline.conf"
    config.write_text(config.read_text().replace("retention 24h", "retention_size 5m"))
    lagline("-c", "lagline.conf", "--once")
    segments = sorted((tmp_path / "data" / "streams" / "logs").iterdir())
    assert len(segments) > 3

    # The pipe holds less than a segment, so cat waits inside the first one.
    with subprocess.Popen([binary, "stream", "cat", "-c", config], cwd=tmp_path, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as cat:
        cat.stdout.readline()
        for segment in segments[removed]:
            segment.unlink()
        message = cat.communicate(timeout=DEADLINE)[1]
    assert cat.returncode == status and told in message


def test_a_new_reader_skips_damage_and_says_so(fill, lagline, tmp_path):
    flip(fill(2), PREAMBLE + 9)
    config = tmp_path / "lagline.conf"
    config.write_text(config.read_text().replace("tag latency", "tag latency\n  @id fresh"))
    result = lagline("-c", "lagline.conf", "--once")
    assert totals(json_lines(result.stdout)) == (0, 10)
    assert "10 records of stream logs are damaged" in result.stderr


def test_a_damaged_journal_is_reported_and_loses_no_stored_record(fill, stream, stored, lagline, tmp_path):
    fill(2)
    flip(tmp_path / "data" / "journal", PREAMBLE + FRAME_HEADER + 3)
    for action in ("list", "verify"):
        assert "journal" in stream(action, status=1).stderr
    assert "the journal is damaged" in lagline("-c", "lagline.conf", "--once").stderr
    assert {record["n"] for record in stored()} == set(range(20))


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
    assert "go with cat" in stream("list", "--metadata", status=2).stderr
    assert "has no shard 4" in stream("cat", "--shard", 4, status=1).stderr


def test_looking_creates_nothing(main_job, stream, tmp_path):
    main_job()
    assert f"nothing is stored in {tmp_path}/data" in stream("list").stderr
    assert not (tmp_path / "data").exists()
