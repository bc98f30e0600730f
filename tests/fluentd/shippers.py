"""Runs a config through fluentd or lagline, with the same input, and collects what comes out."""
import gzip
import http.client
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import msgpack

HERE = Path(__file__).resolve().parent
DEADLINE = 90  # seconds; only a failing test waits this long
STARTED = time.time()
LOOPBACK = "127.0.0.1"
PORTS = re.compile(r"ENV\['(PORT_\w+)'\]")


def samples():
    """The lines of records.jsonl, as (time, record)."""
    records = [json.loads(line) for line in (HERE / "shared" / "records.jsonl").read_text("utf-8").splitlines()]
    return [(record.pop("at"), record) for record in records]


def free_ports(config):
    """A port for each ENV['PORT_...'] in the config."""
    held = {name: socket.create_server((LOOPBACK, 0)) for name in PORTS.findall(config.read_text("utf-8"))}
    ports = {name: each.getsockname()[1] for name, each in held.items()}
    for each in held.values():
        each.close()
    return ports


def sections(path):
    """Splits a file at its lines of `== WORD...` into (words, text)."""
    text = path.read_text("utf-8").replace("{TODAY}", time.strftime("%b %d", time.localtime(STARTED)))
    parts = re.split(r"^== (.*)\n", text, flags=re.MULTILINE)
    return [(heading.split(), body.encode()) for heading, body in zip(parts[1::2], parts[2::2])]


class Shipper:
    """One run of `program` on a config, in a folder of its own."""

    def __init__(self, program, config, folder, ports):
        self.is_fluentd = Path(program).name == "fluentd"
        self.program, self.folder, self.ports = program, folder, ports
        self.text = config.read_text("utf-8")
        self.process = None
        shutil.copytree(HERE / "shared", folder, dirs_exist_ok=True)
        (folder / "test.conf").write_text(self.text, "utf-8")
        self.environment = {
            "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TZ": "Asia/Tokyo", "STAGE": "prod",
            "STATE_DIRECTORY": str(folder / "state"), "LOG_DIR": str(folder),
            **{name: str(port) for name, port in ports.items()},
            **{name: value for name, value in os.environ.items() if re.match("HOME$|GEM_|RUBY|.*SAN_OPTIONS", name)}}

    def check(self):
        """What --dry-run says."""
        result = subprocess.run([self.program, "-c", "test.conf", "--dry-run"], cwd=self.folder, env=self.environment,
                                capture_output=True, text=True, timeout=DEADLINE)
        assert result.returncode == 0, result.stderr
        return result.stderr

    def start(self):
        workers = re.search(r"^\s*workers (\d+)", self.text, re.MULTILINE)
        flags = ["--no-supervisor"] if self.is_fluentd and not workers else []
        with (self.folder / "printed").open("wb") as printed, (self.folder / "logged").open("wb") as logged:
            self.process = subprocess.Popen([self.program, "-c", "test.conf", *flags], cwd=self.folder,
                                            env=self.environment, stdin=subprocess.DEVNULL, stdout=printed,
                                            stderr=logged, start_new_session=True)
        if self.is_fluentd:
            self.until(lambda: self.output().count("worker is now running") >= (int(workers[1]) if workers else 1))
        else:
            self.until(lambda: "running test.conf" in self.output())

    def output(self):
        return "".join((self.folder / name).read_text("utf-8", "replace") for name in ("logged", "printed"))

    def until(self, condition, patience=DEADLINE):
        end = time.monotonic() + patience
        while not condition():
            assert self.process.poll() is None and time.monotonic() < end, self.output()[-6000:]
            time.sleep(0.02)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(DEADLINE) == 0, self.output()[-6000:]

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)  # fluentd's workers are in its group
            self.process.wait(DEADLINE)

    def forward_samples(self, tag):
        """Sends records.jsonl to PORT_FORWARD, and waits for the ack."""
        entries = [[msgpack.ExtType(0, struct.pack(">II", *map(int, at.split(".")))), record]
                   for at, record in samples()]
        with socket.create_connection((LOOPBACK, self.ports["PORT_FORWARD"]), DEADLINE) as connection:
            connection.sendall(msgpack.packb([tag, entries, {"chunk": "c"}]))
            assert msgpack.unpackb(connection.recv(100)) == {"ack": "c"}

    def send(self, words, body):
        """Takes `tcp PORT`, `udp PORT` or `http PORT PATH HEADER:VALUE...`. For tcp, \\ cancels a line break."""
        address = (LOOPBACK, self.ports[words[1]])
        if words[0] == "tcp":
            with socket.create_connection(address, DEADLINE) as connection:
                connection.sendall(body.replace(b"\\\n", b""))
        elif words[0] == "udp":
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                for line in body.splitlines(keepends=True):
                    sender.sendto(line, address)
        else:
            headers = {"Host": "test", **dict(word.split(":", 1) for word in words[3:])}
            body = body.removesuffix(b"\n")
            if headers.get("Content-Type") == "application/msgpack":
                body = msgpack.packb(json.loads(body))
            if "Content-Encoding" in headers:
                body = gzip.compress(body, mtime=0)
            connection = http.client.HTTPConnection(*address, timeout=DEADLINE)
            connection.request("POST", words[2], body, headers)
            assert connection.getresponse().status == 200, words
            connection.close()

    def events(self):
        """What print.conf printed: for each tag, its (time, JSON) in order. A time of arrival is "now"."""
        by_tag = {}
        for at, tag, text in re.findall(r"^event (\S+)\t(\S+)\t(.*)\n", self.output(), re.MULTILINE):
            is_now = STARTED - 1 <= float(at) <= time.time()
            by_tag.setdefault(tag, []).append(("now" if is_now else at, json.dumps(json.loads(text))))
        return by_tag

    def count(self):
        return sum(map(len, self.events().values()))

    def files(self):
        """What lies under out/, by name."""
        found = {str(path.relative_to(self.folder)): path.read_bytes()
                 for path in (self.folder / "out").rglob("*") if path.is_file()}
        return {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in found.items()}
