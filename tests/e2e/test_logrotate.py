"""Real programs rotate and compress a file that is tailed."""
import contextlib
import gzip
import json
import logging.handlers
import os
import subprocess
import threading
import time
import zipfile

import pytest

from running import LOGROTATE, json_lines

ROTATIONS = 6
TAIL = """
    <source>
      @type tail
      path logs/app.log
      tag app
      format json
    </source>"""
INTO_A_STREAM = TAIL + """
    <stream logs>
    </stream>
    <match app>
      @type stream
      stream logs
    </match>"""


class Writer(threading.Thread):
    """Appends numbered records of two lines, and opens the path again when told to, as on HUP."""

    def __init__(self, path):
        super().__init__()
        self.path, self.count, self.lock = path, 0, threading.Lock()
        self.file = path.open("ab", buffering=0)
        self.done = threading.Event()

    def run(self):
        while not self.done.wait(0.002):
            with self.lock:
                numbers = range(self.count, self.count + 50)
                self.file.write("".join(f"{n} begins\n  {n} ends\n" for n in numbers).encode())
                self.count += 50

    def reopen(self):
        with self.lock:
            self.file.close()
            self.file = self.path.open("ab", buffering=0)

    def stop(self):
        self.done.set()
        self.join()
        self.file.close()


@pytest.mark.parametrize("method, more", [("create", ""), ("copytruncate", ""), ("copytruncate", "compress")])
def test_every_record_arrives_once_and_whole(method, more, tmp_path, configure, start, stored):
    log, rules = tmp_path / "app.log", tmp_path / "logrotate.conf"
    rules.write_text(f'"{log}" {{\n  rotate {ROTATIONS}\n  {method}\n  {more}\n}}\n')
    rules.chmod(0o644)
    configure(r"""
        <stream logs>
        </stream>
        <source>
          @type tail
          path app.log
          tag app
          <parse>
            @type multiline
            format_firstline /^\d/
            format1 /^(?<first>\d+) begins\n  (?<last>\d+) ends$/
            types first:integer,last:integer
          </parse>
        </source>
        <match app>
          @type stream
          stream logs
        </match>""")
    writer = Writer(log)
    daemon = start().ready()
    writer.start()
    try:
        for turn in range(ROTATIONS):
            time.sleep(0.05)
            # copytruncate itself destroys what is written while it works, which no reader could make up for.
            with writer.lock if method == "copytruncate" else contextlib.nullcontext():
                subprocess.run([LOGROTATE, "-f", "-s", tmp_path / "logrotate.state", rules], check=True)
            if method == "create":
                writer.reopen()
            if turn == 2:
                daemon.kill()
            if turn == 4:
                daemon = start().ready()
    finally:
        writer.stop()
    daemon.stop()
    assert start("--once").process.wait(90) == 0

    assert len(list(tmp_path.glob("app.log.*"))) == ROTATIONS
    assert sorted((record["first"], record["last"]) for record in stored()) == [(n, n) for n in range(writer.count)]


class Log:
    """logs/app.log, whose lines are numbered."""

    def __init__(self, folder):
        self.path, self.count = folder / "logs" / "app.log", 0
        self.path.parent.mkdir()
        self.path.touch()

    def lines(self, count):
        self.count += count
        return [json.dumps({"n": n, "text": "x" * 50}) for n in range(self.count - count, self.count)]

    def write(self, count):
        with self.path.open("a") as file:
            file.writelines(line + "\n" for line in self.lines(count))


def by_logrotate(*directives):
    def rotate(path, turn):
        rules = path.parent.parent / "logrotate.conf"
        text = "\n".join(directives).replace("TURN", str(turn))
        rules.write_text(f'"{path}" {{\nrotate 9\ncreate\n{text}\n}}\n')
        rules.chmod(0o644)
        subprocess.run([LOGROTATE, "-f", "-s", rules.with_suffix(".state"), rules], check=True)
    return rotate


def compressed_by(program, ending):
    return by_logrotate("compress", f"compresscmd /usr/bin/{program}", f"compressext {ending}", "compressoptions -1")


def by_savelog(path, _turn):
    subprocess.run(["savelog", "-q", "-t", "-c", "9", path], check=True)


def by_python(path, _turn):
    handler = logging.handlers.RotatingFileHandler(path, backupCount=9)
    handler.doRollover()
    handler.close()


def into_zip(path, turn):
    with zipfile.ZipFile(path.with_name(f"app.2026-12-0{turn + 1}.log.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path, path.name)
    path.unlink()
    path.touch()


ROTATORS = {
    "delaycompress": by_logrotate("compress", "delaycompress"),
    "copytruncate": by_logrotate("nocreate", "copytruncate", "compress"),
    "dateext": by_logrotate("compress", "dateext", "dateformat -%Y-%m-%d-TURN", "extension .log"),
    "olddir": by_logrotate("compress", "olddir attic", "createolddir"),
    "zstd": compressed_by("zstd", ".zst"),
    "xz": compressed_by("xz", ".xz"),
    "lz4": compressed_by("lz4", ".lz4"),
    "bzip2": compressed_by("bzip2", ".bz2"),
    "zip": into_zip,
    "savelog": by_savelog,
    "python": by_python,
}


@pytest.mark.parametrize("rotate", ROTATORS.values(), ids=ROTATORS)
def test_three_rotations_while_down_lose_nothing(rotate, tmp_path, configure, start, stored):
    configure(INTO_A_STREAM)
    log = Log(tmp_path)
    log.write(10)
    rotate(log.path, 0)
    assert start("--once").process.wait(90) == 0
    log.write(100)
    assert start("--once").process.wait(90) == 0
    for turn in range(1, 4):
        log.write(1000)
        rotate(log.path, turn)
    log.write(1000)
    for _ in range(2):
        daemon = start("--once")
        assert daemon.process.wait(90) == 0
        assert "[warn]" not in daemon.log()
    assert [record["n"] for record in stored()] == list(range(10, 4110))


def test_rotations_that_are_deleted_while_standard_output_is_blocked_lose_nothing(tmp_path, configure, start):
    configure(TAIL + """
        <match app>
          @type stdout
          <format>
            @type json
          </format>
        </match>""")
    log = Log(tmp_path)
    daemon = start(stdout=subprocess.PIPE).ready()
    log.write(5000)
    rotate = by_logrotate("rotate 1", "compress")
    for turn in range(1, 5):
        rotate(log.path, turn)
        log.write(1000)
        daemon.until(lambda: daemon.log().count("following logs/app.log from") > turn)
    read = b"".join(daemon.process.stdout.readline() for _ in range(log.count))
    daemon.stop()
    read += daemon.process.stdout.read()
    assert [record["n"] for record in json_lines(read.decode())] == list(range(9000))


def test_a_kill_in_the_middle_of_a_compressed_file_repeats_nothing(tmp_path, configure, start, stored):
    configure(INTO_A_STREAM.replace("tag app", "tag app\nread_bytes_limit_per_second 200k"))
    log = Log(tmp_path)
    start().ready().kill()
    os.remove(log.path)
    log.path.with_name("app.log.1.gz").write_bytes(gzip.compress("\n".join(log.lines(20000)).encode()))
    log.write(10)
    before = 0
    for _ in range(2):
        daemon = start()
        daemon.until(lambda: len(stored()) > before)
        daemon.kill()
        before = len(stored())
    assert start("--once").process.wait(90) == 0
    assert [record["n"] for record in stored()] == list(range(20010))
