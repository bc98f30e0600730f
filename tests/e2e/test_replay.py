"""lagline replay"""
import json
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import msgpack
import pytest

import manual
from configs import TAIL
from fleet import listen
from running import DEADLINE, json_lines, wait_for
from search_stand_in import SearchServer

REPLAY = ("replay", "out", "-c", "lagline.conf")
METRICS = "<source>\n@type prometheus\nbind 127.0.0.1\nport 0\n</source>\n"
KILLS = int(os.environ.get("SOAK_REPLAY_KILLS", 4))


def to_http(server, buffer="", name="@id out", pattern="app"):
    return (f"<match {pattern}>\n@type http\n{name}\nendpoint {server.url}\n"
            f"<buffer>\nretry_wait 0.05\nretry_max_interval 0.1\n{buffer}\n</buffer>\n</match>\n")


def refusing(numbers):
    return lambda body: 400 if any(row.get("n") in numbers for row in json_lines(body.decode())) else None


def line(n, **more):
    return json.dumps({"time": "2026-03-05T10:02:03Z", "tag": "app", "record": {"n": n, **more}}) + "\n"


@pytest.fixture
def ingest(configure, lagline, tmp_path):
    """Runs numbered records through an output, once."""
    def run(numbers, output, status=0):
        with (tmp_path / "app.log").open("a") as log:
            log.writelines(json.dumps({"n": n}) + "\n" for n in numbers)
        configure(TAIL + output)
        return lagline("-c", "lagline.conf", "--once", status=status).stderr
    return run


@pytest.fixture
def backup(tmp_path):
    folder = tmp_path / "data/backup/out"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture(params=["running", "stopped"])
def either_way(request, start):
    """Starts the daemon, or leaves it stopped."""
    return lambda: start().ready() if request.param == "running" else None


def test_the_examples_in_the_manual(server, ingest, lagline, start, tmp_path):
    output = manual.examples("replay.md", "apache")[0].replace("http://127.0.0.1:8080", server.url)
    server.judge = refusing({1, 2, 3})
    assert "lagline replay collector sends it again" in ingest(range(5), output)
    server.judge, server.usual_status = refusing({}), 503
    (tmp_path / "other.log").write_text('{"n":5}\n{"n":6}\n')
    other = TAIL.replace("app", "other") + to_http(server, name="@id old_collector", pattern="other")
    ingest([], output + other, status=1)
    server.usual_status = 200
    ingest([], output)
    start().ready()
    assert len(manual.commands("replay.md")) == 3
    for arguments, shown in manual.commands("replay.md"):
        result = lagline(*arguments)
        without_progress = re.sub(r".* to go\b.*\n", "", result.stderr)
        assert without_progress + result.stdout == shown
    assert sorted(server.numbers()) == list(range(7))

    (tmp_path / "data/backup/collector/mine.jsonl").write_text(manual.examples("replay.md", "json")[0])
    lagline("replay", "collector", "-c", "lagline.conf")
    assert json.loads(server.requests[-1].body) == {"status": "-"}


def test_what_is_refused_again_is_set_aside_again(server, ingest, lagline, either_way, set_aside, tmp_path):
    def lines():
        return sorted(each for path in tmp_path.glob("data/backup/out/*") for each in path.read_text().splitlines())
    server.judge = refusing({1, 2, 3})
    ingest(range(5), to_http(server, "flush_interval 1h"))
    before = lines()
    either_way()
    assert "Delivered 0 records to out.\nRefused, and set aside in " in lagline(*REPLAY, status=3).stdout
    assert lines() == before

    server.judge = refusing({2})
    result = lagline(*REPLAY, status=3).stdout
    assert "Delivered 2 records to out." in result and "backup/out: 1 record." in result and "answered 400" in result
    assert set_aside() == [{"n": 2}] and lines()[0] in before

    server.judge = refusing({})
    assert lagline(*REPLAY).stdout == "Delivered 1 record to out.\n"
    assert lagline(*REPLAY).stdout == "There is nothing to replay to out.\n"
    assert server.numbers() == [0, 4, 1, 3, 2] and lines() == []


def test_a_record_keeps_its_id(ingest, lagline, set_aside):
    with SearchServer() as search:
        # The documents arrive, but the output never hears so, and gives up.
        search.judge_call = lambda call: setattr(search, "lost_replies", 1) if "_bulk" in call.path else None
        ingest(range(3), f"<match app>\n@type elasticsearch\n@id out\nhost 127.0.0.1\nport {search.server_port}\n"
                         "<buffer>\nretry_max_times 0\n</buffer>\n</match>")
        assert search.numbers() == [0, 1, 2] and len(set_aside()) == 3
        search.judge_call, search.lost_replies = lambda call: None, 0
        assert lagline(*REPLAY).stdout == "Delivered 3 records to out.\n"
        assert search.numbers() == [0, 1, 2]


def test_what_json_cannot_hold_comes_back_as_it_was_unless_it_is_edited(server, configure, lagline, start, backup):
    def pack(value):
        return msgpack.packb(value, unicode_errors="surrogateescape")
    record = {"caf\udce9": ["\udcff\0", {"ratio": float("inf")}], "caf\udce8": 1.0, "note": "\udc80", "gone": "\udc81"}
    edited = {"list": record["caf\udce9"], "note": "\udc80", "gone": "\udc81"}
    configure(listen() + to_http(server, "flush_interval 0.1\nretry_max_times 0",
                                 name="@id out\n<format>\n@type msgpack\n</format>"))
    server.usual_status = 503
    daemon = start().ready()
    with socket.create_connection(("127.0.0.1", daemon.port())) as connection:
        connection.sendall(pack(["app", [[1, record], [1, edited], [1, {"plain": "é"}]]]))
    lines = daemon.until(lambda: [each for path in backup.glob("*.jsonl") for each in path.read_text().splitlines()])
    assert ["exact" in json.loads(each) for each in lines] == [True, True, False]
    second = json.loads(lines[1])
    second["record"]["note"] = "mended"
    del second["record"]["gone"]
    next(backup.glob("*.jsonl")).write_text("\n".join([lines[0], json.dumps(second), lines[2]]))
    server.usual_status = 200
    lagline(*REPLAY)
    assert server.requests[-1].body == pack(record) + pack({"list": edited["list"], "note": "mended"}) + pack(
        {"plain": "é"})


def test_while_the_destination_is_down_they_wait_in_the_buffer(server, ingest, lagline, either_way, backup):
    ingest([], to_http(server))
    (backup / "a.jsonl").write_text(line(1) + line(2))
    server.usual_status = 503
    either_way()
    result = lagline(*REPLAY, "--wait", "0.1", status=3).stdout
    assert "Still in the buffer, from which the daemon sends them: 2 records." in result
    assert list(backup.iterdir()) == []
    server.usual_status = 200
    lagline(*REPLAY, "--wait", DEADLINE)
    assert server.numbers() == [1, 2]


def test_records_follow_an_output_that_is_renamed(server, ingest, lagline):
    server.judge = refusing({1})
    ingest(range(3), to_http(server, name=""))
    server.judge = refusing({})
    ingest([], to_http(server))
    assert lagline(*REPLAY).stdout == "Delivered 1 record to out.\n"


def test_edited_files(server, ingest, lagline, backup):
    ingest([], to_http(server))
    (backup / "windows.jsonl").write_bytes(("\ufeff" + line(1) + "\n" + line(2)).replace("\n", "\r\n").encode()[:-2])
    (backup / "windows.jsonl~").write_text(line(9))
    faults = {"cut": (line(3) + line(4)[:30], ":2: each line must be one JSON object"),
              "bare": ('{"n":5}\n', ':1: it needs an object in "record"'),
              "time": (line(6).replace("2026-03-05T", ""), ':1: it needs a "time"'),
              "id": (line(7).replace("{", '{"id":"7",', 1), ':1: "id" must be 32 hex digits'),
              "exact": (line(8).replace("{", '{"exact":"CQ==",', 1), ':1: "exact" must stay as it was written')}
    for name, (text, _) in faults.items():
        (backup / f"{name}.jsonl").write_text(text)
    result = lagline(*REPLAY, status=3).stdout
    assert server.numbers() == [1, 2] and not (backup / "windows.jsonl").exists()
    for name, (text, message) in faults.items():
        assert f"{name}.jsonl{message}" in result and (backup / f"{name}.jsonl").read_text() == text


def test_a_file_that_is_edited_half_way_is_taken_from_its_start(server, ingest, lagline, backup):
    ingest([], to_http(server, "total_limit_size 4k"))
    (backup / "a.jsonl").write_text("".join(line(n, text="x" * 100) for n in range(50)))
    (backup / ".left-by-a-crash.unfinished").write_text(line(99)[:30])
    server.usual_status = 503
    assert "Left for the next replay" in lagline(*REPLAY, "--wait", "0.1", status=3).stdout
    (backup / "a.jsonl").write_text("".join(line(n, text="x" * 100) for n in range(50, 0, -1)))
    server.usual_status = 200
    lagline(*REPLAY)
    assert set(server.numbers()) == set(range(51)) and list(backup.iterdir()) == []


def test_a_buffer_without_an_output(server, ingest, configure, lagline, start, tmp_path):
    other = "<match other>\n@type file\n@id out\npath out\nappend true\nadd_path_suffix false\nformat json\n</match>\n"
    server.judge = refusing({1})
    ingest(range(3), other + to_http(server, name="@id old"))
    server.judge, server.usual_status = refusing({}), 503
    ingest(range(3, 3000), other + to_http(server, "chunk_limit_records 100", name="@id old"), status=1)
    configure(METRICS + other)
    assert "lagline replay OUTPUT_ID --from-buffer old" in lagline("-c", "lagline.conf", "--dry-run").stderr
    daemon = start().ready()

    def open_causes():
        status = json.loads(daemon.until(lambda: lagline("status", "-c", "lagline.conf", "--json", status=None).stdout))
        return [incident["cause"] for incident in status["incidents"] if incident["until"] is None]
    daemon.until(lambda: "stranded_records" in open_causes())
    assert "--from-buffer old sends its records" in lagline(*REPLAY).stdout
    for name in ["out", "../buffers/old"]:
        assert "the names are old" in lagline(*REPLAY, "--from-buffer", name, status=1).stderr
    assert lagline(*REPLAY, "--from-buffer", "old").stdout == "Delivered 2998 records to out.\n"
    written = [row["n"] for path in tmp_path.glob("out.*") for row in json_lines(path.read_text())]
    assert sorted(written) == [1, *range(3, 3000)]
    daemon.until(lambda: "stranded_records" not in open_causes())
    for counter in ["records_in", "records_out"]:
        assert daemon.metric(f"lagline_plugin_{counter}_total", plugin_id="out") == 2998
    assert daemon.metric("lagline_plugin_events_total", event="replayed") == 2998
    assert "there is none" in lagline(*REPLAY, "--from-buffer", "old", status=1).stderr
    daemon.stop()
    assert not (tmp_path / "data/buffers/old").exists()
    assert "unsent" not in lagline("-c", "lagline.conf", "--dry-run").stderr


def test_refusals(server, configure, lagline, ingest, either_way, tmp_path):
    configure(to_http(server))
    assert "no lagline has run with root_dir" in lagline(*REPLAY, status=1).stderr
    assert "give its config with -c" in lagline("replay", "out", "--root-dir", "data", status=4).stderr
    assert not (tmp_path / "data").exists()
    ingest([], to_http(server, "disable_chunk_backup true"))
    either_way()
    for name, message in {"ou": "there is no output ou; the outputs with a buffer are out",
                          "tail": "the outputs with a buffer are out", "out": "has disable_chunk_backup"}.items():
        assert message in lagline("replay", name, "-c", "lagline.conf", status=1).stderr


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGTERM])
def test_a_reload_or_a_stop_ends_it(server, configure, lagline, start, backup, how):
    configure(to_http(server, "total_limit_size 4k"))
    (backup / "a.jsonl").write_text("".join(line(n, text="x" * 100) for n in range(100)))
    server.usual_status = 503
    daemon = start().ready()
    replay = start("replay", "out", "--wait", "1h")
    daemon.until(lambda: server.requests)
    second = start("replay", "out", "--wait", "1h")
    second.until(lambda: "Waiting for another replay" in second.log())
    daemon.process.send_signal(how)
    assert (replay.process.wait(DEADLINE), second.process.wait(DEADLINE)) == (3, 1)
    assert "Left for the next replay" in replay.output_path.read_text()
    if how == signal.SIGTERM:
        assert daemon.process.wait(DEADLINE) == 0
    else:
        daemon.until(lambda: "reloaded" in daemon.log())
    server.usual_status = 200
    lagline(*REPLAY, "--wait", DEADLINE)
    assert sorted(server.numbers()) == list(range(100))


@pytest.mark.parametrize("origin", ["set aside", "other buffer"])
def test_through_kills_each_record_arrives_once(server, ingest, configure, lagline, start, stored, backup, origin):
    """A stream takes a chunk in the commit in which it leaves the buffer, so any repeat would be the replay's."""
    count, chance = 1500 * KILLS, random.Random(KILLS)
    output = ("<stream logs>\n</stream>\n<match other>\n@type stream\n@id out\nstream logs\n"
              "<buffer>\n@type file\ntotal_limit_size 4k\n</buffer>\n</match>\n")
    if origin == "set aside":
        arguments = []
        ingest([], output)
        for first in range(0, count, 500):
            (backup / f"{first}.jsonl").write_text("".join(map(line, range(first, first + 500))))
    else:
        arguments = ["--from-buffer", "old"]
        server.usual_status = 503
        ingest(range(count), output + to_http(server, "chunk_limit_records 50", name="@id old"), status=1)
    configure(output)

    def has_work():
        return not arguments or (backup.parents[1] / "buffers/old").exists()
    for kill in range(KILLS):
        if not has_work():
            break
        daemon = start().ready() if kill % 2 == 0 else None
        before = len(stored("logs"))
        replay = start("replay", "out", *arguments)
        wanted = before + chance.randrange(1, 300)
        wait_for(lambda: replay.process.poll() is not None or len(stored("logs")) >= wanted, replay.log)
        for process in chance.sample([replay, daemon], 2):
            if process:
                process.kill()
    if has_work():
        lagline(*REPLAY, *arguments, "--wait", DEADLINE, status=None)
    lagline(*REPLAY, "--wait", DEADLINE)
    assert sorted(row["n"] for row in stored("logs")) == list(range(count)) and list(backup.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs another user")
def test_root_leaves_no_files_that_the_daemon_cannot_open(binary, server):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "lagline.conf").write_text(to_http(server) + "<system>\nroot_dir data\n</system>")
        (folder / "data/backup/out").mkdir(parents=True)
        (folder / "data/backup/out/a.jsonl").write_text(line(1))
        (folder / "data/lock").touch()
        for path in [folder / "data", *(folder / "data").rglob("*")]:
            os.chown(path, 65534, 65534)
        # LeakSanitizer cannot look into a process that has changed its user.
        subprocess.run([binary, *REPLAY], cwd=folder, check=True, timeout=DEADLINE,
                       env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        assert server.numbers() == [1] and {path.stat().st_uid for path in (folder / "data").rglob("*")} == {65534}
