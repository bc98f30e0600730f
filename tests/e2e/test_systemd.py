"""The source systemd, on journals that systemd-journal-remote writes in the test's folder."""
import json
import random
import shutil
import signal
import struct
import subprocess
import time

import pytest

from running import DEADLINE, json_lines

PRINT = "<match **>\n@type stdout\nformat json\n</match>"
STORAGE = "<storage>\n@type local\npersistent true\npath cursor.json\n</storage>"


def source(options="read_from_head true", tag="journal"):
    return f"<source>\n@type systemd\npath journal\ntag {tag}\n{options}\n</source>\n"


class Journal:
    """Entries are numbered in their field N."""

    def __init__(self, folder):
        self.folder = folder
        self.count = 0
        self.start = (int(time.time()) - 600) * 10**6

    def exported(self, fields):
        """An entry in the export format, in which any value may be given with its length."""
        self.count += 1
        head = (f"__REALTIME_TIMESTAMP={self.start + self.count}\n__MONOTONIC_TIMESTAMP={self.count}\n"
                f"_BOOT_ID={'b' * 32}\nN={self.count}\n")
        pairs = fields.items() if isinstance(fields, dict) else fields
        values = [(name, value if isinstance(value, bytes) else value.encode()) for name, value in pairs]
        return head.encode() + b"".join(b"%s\n%s%s\n" % (name.encode(), struct.pack("<Q", len(value)), value)
                                        for name, value in values) + b"\n"

    def write(self, *entries):
        machine = self.folder / ("a" * 32)
        machine.mkdir(parents=True, exist_ok=True)
        subprocess.run(["/lib/systemd/systemd-journal-remote", "--output", machine / "system.journal", "-"], check=True,
                       input=b"".join(map(self.exported, entries)), capture_output=True, timeout=DEADLINE)

    def rotate(self):
        """journald rotates a file whose table of field names is nearly full, before it adds the next entry."""
        before = len(self.archived())
        self.write({f"F{number}": "1" for number in range(300)}, {})
        assert len(self.archived()) == before + 1

    def archived(self):
        return sorted(self.folder.glob("*/*@*.journal"))

    def cursors(self):
        shown = subprocess.run(["journalctl", "--directory", self.folder, "--output", "json"], check=True,
                               capture_output=True, text=True, timeout=DEADLINE)
        return [entry["__CURSOR"] for entry in json_lines(shown.stdout)]


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def once(configure, lagline):
    def run(config):
        configure(config + PRINT)
        return lagline("-c", "lagline.conf", "--once")
    return run


def numbers(rows):
    return [int(row["N"]) for row in (rows if isinstance(rows, list) else json_lines(rows.stdout))]


def test_fields_arrive_whole_with_the_journals_time(journal, configure, lagline):
    long = "0123456789" * 30000
    journal.write([("MESSAGE", "two\nlines=é\0"), ("RAW", b"\xff\x01"), ("LONG", long), ("TAG", "a"), ("TAG", "b")])
    configure(source() + PRINT.replace("format json", "format json\n<inject>\ntime_key at\ntime_type unixtime_micros\n"
                                                      "</inject>"))
    [row] = json_lines(lagline("-c", "lagline.conf", "--once").stdout)
    assert sorted(row.pop("TAG")) == ["a", "b"]
    assert row == {"_BOOT_ID": "b" * 32, "N": "1", "MESSAGE": "two\nlines=é\0", "RAW": "\ufffd\x01", "LONG": long,
                   "at": journal.start + 1}


def test_matches_choose_entries_and_entry_renames_their_fields(journal, once):
    journal.write(*[{"_SYSTEMD_UNIT": unit, "PRIORITY": priority} for unit in "abc" for priority in "346"])
    rows = json_lines(once(source("""
        read_from_head true
        matches [{"_SYSTEMD_UNIT": "a", "priority": [3, "4"]}, {"_SYSTEMD_UNIT": "c"}]
        <entry>
          field_map {"_SYSTEMD_UNIT": "unit", "N": "N"}
          field_map_strict true
        </entry>""")).stdout)
    assert rows == [{"unit": unit, "N": number} for unit, number in zip("aaccc", "12789")]


@pytest.mark.parametrize("matches, message", [("a.service", "must be a JSON array of objects"),
                                              ('[{"A-B": "c"}]', "is not the name of a journal field"),
                                              ('[{"A": null}]', "A needs a text")])
def test_bad_matches_are_refused(configure, lagline, matches, message):
    configure(source(f"matches {matches}"))
    error = lagline("-c", "lagline.conf", "--dry-run", status=1).stderr
    assert "lagline.conf:5:9: matches" in error and message in error


def test_each_entry_is_stored_once_through_kills_and_rotations(journal, configure, start, lagline, stored):
    configure(source() + "<stream logs>\n</stream>\n<match **>\n@type stream\nstream logs\n</match>")
    chance = random.Random(1)
    journal.write({})
    for turn in range(6):
        daemon = start().ready()
        journal.write(*[{"MESSAGE": "x" * 200}] * 1000)
        if turn % 2:
            journal.rotate()
        time.sleep(chance.random() / 30)
        daemon.kill()
        if turn % 3 == 0:
            journal.rotate()
    assert "cursor" not in lagline("-c", "lagline.conf", "--once").stderr
    assert numbers(stored("logs")) == list(range(1, journal.count + 1))


def test_it_follows_a_folder_that_appears_rotates_and_is_replaced(journal, configure, start, lagline):
    configure(source("") + PRINT)
    assert "[warn]" not in lagline("-c", "lagline.conf", "--dry-run").stderr
    daemon = start().ready()
    daemon.until(lambda: "waiting for the folder journal" in daemon.log())

    def has_read_all():
        daemon.until(lambda: len(daemon.rows()) >= journal.count)
        return numbers(daemon.rows()) == list(range(1, journal.count + 1))
    journal.write({}, {})
    assert has_read_all()
    journal.rotate()
    journal.rotate()
    assert has_read_all()
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: "reloaded" in daemon.log())
    journal.write({})
    assert has_read_all()
    shutil.rmtree(journal.folder)
    journal.write({})
    assert has_read_all()
    daemon.stop()


def test_the_first_start_fixes_where_the_tail_is(journal, configure, start, once):
    journal.write({"A": "1"}, {})
    config = source('matches [{"A": "1"}]')
    configure(config + PRINT)
    start().ready().kill()
    journal.write({"A": "1"}, {})
    assert numbers(once(config)) == [3]
    assert numbers(once(config)) == []


def test_fluentds_cursor_is_taken_over_and_kept_up_to_date(journal, once, configure, start, tmp_path):
    journal.write({}, {}, {})
    file = tmp_path / "cursor.json"
    first = json.dumps({"journal": journal.cursors()[0]})
    file.write_text(first)
    assert numbers(once(source(STORAGE))) == [2, 3]
    assert json.loads(file.read_text()) == {"journal": journal.cursors()[2]}
    file.write_text(first)
    daemon = start().ready()
    journal.write({})
    last = journal.cursors()[3]
    daemon.until(lambda: last in file.read_text())
    daemon.stop()
    assert numbers(daemon.rows()) == [4]

    shutil.rmtree(tmp_path / "data")
    file.write_text('{"journal":')
    result = once(source("read_from_head true\n" + STORAGE))
    assert numbers(result) == [1, 2, 3, 4] and "cursor.json is not like" in result.stderr


def test_the_cursor_follows_its_source_through_config_edits(journal, once):
    journal.write({})
    assert numbers(once(source())) == [1]
    for edited in (source(tag="renamed"), source("read_from_head true\n@id named", tag="renamed")):
        journal.write({})
        assert numbers(once(edited)) == [journal.count]
    assert numbers(once(edited + source(tag="added"))) == [1, 2, 3]


def test_a_cursor_whose_entry_is_gone_is_reported(journal, once):
    journal.write({})
    once(source())
    journal.rotate()
    journal.archived()[0].unlink()
    result = once(source())
    assert numbers(result) == [3] and "may have been deleted unread" in result.stderr

    shutil.rmtree(journal.folder)
    journal.count, journal.start = 0, journal.start - 10**9
    journal.write({})
    result = once(source())
    assert numbers(result) == [1] and "starts again at the oldest" in result.stderr


def test_what_cannot_be_read_is_reported(journal, once):
    journal.folder.write_text("")
    assert "cannot read the journal in journal: Not a directory" in once(source()).stderr
    journal.folder.unlink()
    journal.write({})
    (journal.folder / "user-7.journal").write_text("no journal" * 1000)
    result = once(source())
    assert numbers(result) == [1] and "cannot read journal/user-7.journal" in result.stderr


def test_unread_entries_show_as_waiting(journal, configure, start, lagline):
    journal.write(*[{"MESSAGE": "x" * 4000}] * 3000)
    configure(source() + PRINT)
    daemon = start(stdout=subprocess.PIPE).ready()
    with daemon.process.stdout:
        daemon.until(lambda: "journal journal" in lagline("status", "-c", "lagline.conf", "--json", status=None).stdout)
