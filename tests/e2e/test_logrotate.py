"""The real logrotate rotates a file while it is written and tailed."""
import contextlib
import subprocess
import threading
import time

import pytest

from running import LOGROTATE

ROTATIONS = 6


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


@pytest.mark.parametrize("method", ["create", "copytruncate"])
def test_every_record_arrives_once_and_whole(method, tmp_path, configure, start, stored):
    log, rules = tmp_path / "app.log", tmp_path / "logrotate.conf"
    rules.write_text(f'"{log}" {{\n  rotate {ROTATIONS}\n  {method}\n}}\n')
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
