"""lagline latency, over exported lines and over a retained stream."""
import json
import random
from datetime import datetime, timedelta, timezone

from main_job import append
from running import json_lines

STAMPS = ("--stamp", "event=ts", "--stamp", "stored=$.at.stored")
MIDNIGHT = 1609459200


def line(stored, delay, **fields):
    millis = (MIDNIGHT + stored) * 1000
    return json.dumps({"ts": millis - delay * 1000, "at": {"stored": millis}, **fields}) + "\n"


def summary(output):
    return [(row["window_start"][14:19], row["window_end"][14:19], *row["group"].values(), row["count"], row["status"])
            for row in json_lines(output)]


def test_records_in_any_order_give_one_row_a_window_and_one_for_a_run_of_idle_ones(lagline, tmp_path):
    lines = [line(1, 1, s="a"), line(2, 1, s="b"), line(15, 30, s="a"), line(605, 1, s="a"), line(606, -60, s="b")]
    random.Random(3).shuffle(lines)
    (tmp_path / "export.jsonl").write_text("".join(lines))
    output = lagline("latency", *STAMPS, "export.jsonl").stdout
    assert summary(output) == [("00:00", "00:10", 2, "ok"), ("00:10", "00:20", 1, "late"),
                               ("00:20", "10:00", 0, "idle"), ("10:00", "10:10", 2, "ok")]
    late = json_lines(output)[1]
    assert (late["blame"], late["total"]["max_ms"]) == ("event_to_stored", 30000)
    assert late["oldest"] == {"file": "export.jsonl", "line": lines.index(line(15, 30, s="a")) + 1}

    grouped = lagline("latency", *STAMPS, "--group-by", "s", "--window", "1m", "--threshold", "40s", "export.jsonl")
    assert summary(grouped.stdout) == [
        ("00:00", "01:00", "a", 2, "ok"), ("00:00", "01:00", "b", 1, "ok"), ("01:00", "10:00", "a", 0, "idle"),
        ("01:00", "10:00", "b", 0, "idle"), ("10:00", "11:00", "a", 1, "ok"), ("10:00", "11:00", "b", 1, "skewed")]


def test_a_late_reason_cites_the_slowest_record_and_not_the_oldest(lagline):
    row, = json_lines(lagline("latency", *STAMPS, stdin=line(1, 20) + line(9, 25)).stdout)
    assert row["oldest"]["line"] == 1 and row["reason"].endswith("the slowest is in line 2 of (standard input).")


def test_bad_lines_and_stamps_are_named_and_counted(lagline):
    result = lagline("latency", *STAMPS, stdin='{"ts": 1609459200}\n{"ts\n' + line(1, 1) + line(2, 1, ts="soon"))
    assert [(row["count"], row["missing_stamp"]) for row in json_lines(result.stdout)] == [(3, 2)]
    assert "(standard input):2: " in result.stderr and ':4: no stamp event in ts = "soon"' in result.stderr

    result = lagline("latency", "--stamp", "event=tss", *STAMPS[2:], stdin=line(1, 1), status=1)
    assert "did you mean ts?" in result.stderr and "no record has a readable stamp event" in result.stderr
    assert "--window: it must be at least 10ms" in lagline("latency", *STAMPS, "--window", "0", status=1).stderr
    assert "no record has the field zz" in lagline("latency", *STAMPS, "--group-by", "zz", stdin=line(1, 1)).stderr
    assert "at least two --stamp" in lagline("latency", *STAMPS[:2], status=2).stderr


def test_stamps_take_a_form_and_a_zone(lagline):
    record = '{"ts": "01/01/2021 09:00:00", "at": {"stored": "2021-01-01T00:00:01Z"}}'
    form = ("--time-format", "event=%d/%m/%Y %T")
    for zone, status, cause in (("event=Asia/Tokyo", "ok", None), ("UTC", "skewed", "zone")):
        row, = json_lines(lagline("latency", *STAMPS, *form, "--timezone", zone, stdin=record).stdout)
        assert (row["status"], row["cause"]) == (status, cause)


def test_more_windows_than_memory_holds_wait_in_a_file_and_give_the_same_rows(lagline, tmp_path):
    def stored(shard):
        return [line(second, 7 if second % 100 == 0 else 1, s="ab"[second % 3 == 0]) for second in range(9000)
                if second % 1000 < 990 and (shard == 0 or second % 2)]
    (tmp_path / "by_shard").write_text(line(0, 1, s="once") + "".join(stored(0) + stored(1)))
    command = ("latency", *STAMPS, "--group-by", "s", "--window", "1s", "by_shard")
    rows = json_lines(lagline(*command, env={"TMPDIR": str(tmp_path)}).stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["by_shard"]

    def second_of(text):
        return int(datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()) - MIDNIGHT
    got = [(second_of(row["window_start"]), second_of(row["window_end"]), row["group"]["s"], row["count"], row["late"])
           for row in rows]
    seconds = [second for second in range(9000) if second % 1000 < 990]
    expected = []
    for group, own in ("a", [n for n in seconds if n % 3]), ("b", [n for n in seconds if n % 3 == 0]), ("once", [0]):
        expected += [(n, n + 1, group, 1 + n % 2, int(n % 100 == 0 and group != "once")) for n in own]
        expected += [(n + 1, end, group, 0, 0) for n, end in zip(own, [*own[1:], seconds[-1] + 1]) if n + 1 < end]
    assert got == sorted(expected)
    assert "a temporary file in /no/such" in lagline(*command, env={"TMPDIR": "/no/such"}, status=1).stderr


def test_records_are_those_that_the_report_counts_as_late(lagline):
    chance = random.Random(5)

    def stamp(earliest):
        millis = MIDNIGHT * 1000 + chance.randrange(earliest, earliest + 6000)
        return chance.choice([millis, millis, millis // 1000, None])
    records = "".join(json.dumps({"a": stamp(0), "b": stamp(2000), "c": stamp(4000)}) + "\n" for _ in range(1000))
    command = ("latency", "--stamp", "a=a", "--stamp", "b=b", "--stamp", "c=c")
    rows = json_lines(lagline(*command, stdin=records).stdout)
    late = json_lines(lagline(*command, "--records", "--limit", 1000, stdin=records).stdout)
    assert 50 < len(late) == sum(row["late"] for row in rows)
    assert late[0]["total_ms"] == max(row["total"]["max_ms"] or 0 for row in rows)
    in_time = lagline(*command, "--records", "--threshold", "1m", stdin=records)
    assert in_time.stdout == "" and "none of the 1000 records took over" in in_time.stderr


def test_a_time_range_of_a_stream_is_read_as_its_latency_source_says(main_job, lagline):
    log = main_job(window=86400)
    between = []
    for count in (3, 5, 7):
        append(log, range(count), ts="2021-01-01T00:00:00.000+0000")
        lagline("-c", "lagline.conf", "--once")
        between.append(datetime.now(timezone.utc).isoformat())

    def rows(*flags):
        return [row for row in json_lines(lagline("latency", "-c", "lagline.conf", *flags).stdout) if row["count"]]
    row, = rows("--from", between[0], "--to", between[1])
    assert (row["count"], row["group"], row["blame"]) == (5, {"service": "cart"}, "event_to_aggregator")
    assert list(row["hops"]) == ["event_to_aggregator", "aggregator_to_stream"] and "shard" in row["oldest"]
    assert sum(row["count"] for row in rows("--from", "1h")) == 15
    assert rows("--to", "1h") == []
    zoneless = datetime.fromisoformat(between[1]).astimezone(timezone(timedelta(hours=-7))).replace(tzinfo=None)
    assert sum(row["count"] for row in rows("--from", zoneless.isoformat(), "--timezone=-07:00")) == 7
    assert list(rows("--stamp", "written=ts", "--group-by", "n")[0]["hops"]) == ["written_to_stream"]
    assert "did you mean logs?" in lagline("latency", "-c", "lagline.conf", "--stream", "log", status=1).stderr


def test_records_shows_the_late_ones_with_the_slowest_first(lagline, tmp_path):
    start = 1_700_000_000_000
    records = [{"n": n, "a": start, "b": start + first, "c": start + total}
               for n, (first, total) in enumerate([(1, 2), (6000, 7000), (1, 9000), (-9000, 20000), (1, 8000)])]
    del records[2]["b"]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    command = ("latency", "in.jsonl", "--stamp", "a=a", "--stamp", "b=b", "--stamp", "c=c", "--records")
    rows = json_lines(lagline(*command).stdout)
    assert [row["record"]["n"] for row in rows] == [2, 4, 1]
    assert rows[0]["hops"] == {"a_to_c": 9000}
    assert rows[2] == {"total_ms": 7000, "hops": {"a_to_b": 6000, "b_to_c": 1000},
                       "place": {"file": "in.jsonl", "line": 2}, "record": records[1]}
    limited = lagline(*command, "--limit", 2)
    assert json_lines(limited.stdout) == rows[:2]
    assert "1 more records are late" in limited.stderr


def test_records_of_a_stream_are_whole_and_name_their_place(main_job, lagline, stored):
    main_job().write_text(json.dumps({"ts": "2024-03-05T10:00:00.000+0000", "user_id": "u", "text": "old"}) + "\n")
    lagline("-c", "lagline.conf", "--once")
    row, = json_lines(lagline("latency", "-c", "lagline.conf", "--stamp", "event=ts", "--records").stdout)
    assert row["record"]["text"] == "old"
    assert stored("--sequence", row["place"]["sequence_number"]) == [row["record"]]
