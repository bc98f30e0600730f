"""Network sources that are short of memory or of file descriptors. With -s, each test prints its peak memory."""
import collections
import gzip
import json
import os
import re
import resource
import selectors
import socket
import subprocess
import threading
import time
from pathlib import Path

import msgpack
import pytest

from running import DEADLINE

MIB = 1 << 20
SANITIZED = os.environ.get("LAGLINE_SANITIZED") == "1"
METRICS = """
<source>
  @type prometheus
  bind 127.0.0.1
  port 0
</source>
"""
BUFFER = """
<buffer []>
  total_limit_size 8m
  chunk_limit_size 1m
  flush_mode immediate
</buffer>
"""


def record(size):
    return {"pad": "x" * size}


class Forward:
    """A message is a list of parts, so that all can share one body. Its name is its tag."""
    source = "@type forward"
    reply = b"\x81\xa3ack"

    def __init__(self, count, size, packed=False):
        self.count, self.size = count, size
        entries = msgpack.packb([1, record(size)]) * count
        self.body = msgpack.packb(gzip.compress(entries, 1) if packed else entries)
        self.options = msgpack.packb({"chunk": "c", "compressed": "gzip" if packed else "text"})

    def message(self, name):
        return [b"\x93" + msgpack.packb(name), self.body, self.options]


class Http:
    source = "@type http\nkeepalive_timeout 0"
    reply = b"HTTP/1.1 200"

    def __init__(self, count, size, packed=False):
        self.count, self.size = count, size
        text = json.dumps([record(size)] * count).encode()
        self.body = gzip.compress(text, 1) if packed else text
        self.headers = (f"Content-Type: application/json\r\nContent-Length: {len(self.body)}\r\n"
                        f"Content-Encoding: {'gzip' if packed else 'identity'}\r\n")

    def message(self, name):
        return [f"POST /{name} HTTP/1.1\r\n{self.headers}\r\n".encode(), self.body]


class Tcp:
    """It has no replies, so a line counts as acknowledged once it is sent."""
    source = "@type tcp\ntag t\n<parse>\n@type json\n</parse>\n<extract>\ntag_key to\n</extract>"
    reply = None
    count = 1

    def __init__(self, size):
        self.size = size
        self.body = json.dumps(record(size))[1:].encode() + b"\n"

    def message(self, name):
        return [f'{{"to":"{name}",'.encode(), self.body]


class Sender:
    """Sends one message after another, without waiting for the replies."""

    def __init__(self, port, protocol, number):
        self.protocol, self.number = protocol, number
        self.socket = socket.socket()
        # The system's buffers would take gigabytes. Small ones need small segments, or each waits for a delayed ACK.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 64 << 10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 8 << 10)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.connect(("127.0.0.1", port))
        self.socket.setblocking(False)
        self.parts, self.sent, self.heard = [], 0, b""

    def push(self):
        self.parts = self.parts or [memoryview(part) for part in self.protocol.message(f"{self.number}.{self.sent}")]
        self.parts[0] = self.parts[0][self.socket.send(self.parts[0]):]
        self.parts = [part for part in self.parts if part]
        self.sent += not self.parts

    def acknowledged(self):
        count = self.heard.count(self.protocol.reply) if self.protocol.reply else self.sent
        return [f"{self.number}.{each}".encode() for each in range(count)]


class Crowd:
    def __init__(self, port, protocol, size, messages_each=10 ** 9):
        self.senders = [Sender(port, protocol, number) for number in range(size)]
        self.messages_each = messages_each
        self.selector = selectors.DefaultSelector()
        for sender in self.senders:
            self.selector.register(sender.socket, selectors.EVENT_READ | selectors.EVENT_WRITE, sender)

    def push(self, patience):
        """Returns whether anything moved."""
        ready = self.selector.select(patience)
        for key, events in ready:
            sender = key.data
            if events & selectors.EVENT_READ:
                sender.heard += (reply := sender.socket.recv(1 << 16))
                assert reply, "the connection was closed"
            if events & selectors.EVENT_WRITE:
                sender.push()
            if sender.sent == self.messages_each:
                self.selector.modify(sender.socket, selectors.EVENT_READ, sender)
        return bool(ready)

    def push_until(self, condition):
        end = time.monotonic() + DEADLINE
        while not condition():
            assert time.monotonic() < end
            for _ in range(10):
                self.push(0.01)

    def acknowledged(self):
        return [name for sender in self.senders for name in sender.acknowledged()]

    def close(self):
        self.selector.close()
        for sender in self.senders:
            sender.socket.close()


class Printed:
    """Reads the daemon's output, and counts the records of each message."""

    def __init__(self, daemon):
        self.counts = collections.Counter()
        threading.Thread(target=self.read, args=[daemon.process.stdout], daemon=True).start()

    def read(self, output):
        while text := output.read1(MIB):
            self.counts.update(re.findall(rb'"tag":"([\d.]+)"', text + (b"" if text[-1] == 10 else output.readline())))

    def has(self, names, count):
        return all(self.counts[name] == count for name in names)


@pytest.fixture
def listen(tmp_path, start):
    def launch(protocol, limit=24, buffer=""):
        (tmp_path / "lagline.conf").write_text(
            f"""
                <system>
                  root_dir data
                  threads 8
                  memory_limit {limit}m
                </system>
                {METRICS}<source>
                {protocol.source}
                bind 127.0.0.1
                port 0
                </source>
                <match **>
                  @type stdout
                  <inject>
                    tag_key tag
                  </inject>
                  <format>
                    @type json
                  </format>
                  {buffer}
                </match>
            """)
        return start(stdout=subprocess.PIPE).ready()
    return launch


def check_peak(daemon, allowed_mib):
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) / 1024
    print(f" peak {peak:.0f} MiB of {allowed_mib:.0f} allowed")
    assert SANITIZED or peak <= allowed_mib


CROWDS = {
    "forward-1k": (lambda: Forward(1, 1000), 24, ""),
    "forward-100k-little-memory": (lambda: Forward(100, 1000), 4, ""),
    "forward-2m-full-buffer": (lambda: Forward(2000, 1000), 24, BUFFER),
    "forward-8m": (lambda: Forward(8000, 1000), 24, ""),
    "forward-gzip-32m": (lambda: Forward(8000, 4000, packed=True), 24, ""),
    "http-8m": (lambda: Http(8000, 1000), 24, ""),
    "http-gzip-30m-full-buffer": (lambda: Http(8000, 3900, packed=True), 24, BUFFER),
    "tcp-100k": (lambda: Tcp(100_000), 24, ""),
}


@pytest.mark.parametrize("case", CROWDS)
def test_500_senders_and_a_blocked_output_stay_within_the_limit(listen, case):
    make, limit, buffer = CROWDS[case]
    protocol = make()
    daemon = listen(protocol, limit, buffer)
    crowd = Crowd(daemon.port(), protocol, 500)
    # Nobody reads the daemon's output, so this ends only if it stops reading too.
    crowd.push_until(lambda: not crowd.push(0.3))
    assert daemon.metric("lagline_batch_memory_bytes") <= limit * MIB

    printed = Printed(daemon)
    wanted = len(crowd.acknowledged()) + 1 + (2 if SANITIZED else 32) * MIB // (protocol.count * protocol.size)
    crowd.push_until(lambda: len(crowd.acknowledged()) >= wanted)
    acknowledged = crowd.acknowledged()
    crowd.close()
    daemon.until(lambda: printed.has(acknowledged, protocol.count))
    check_peak(daemon, limit + 40)


@pytest.mark.skipif(SANITIZED, reason="it is about memory")
@pytest.mark.parametrize("packed", [False, True])
def test_a_largest_forward_message_is_held_once_and_only_as_it_was_sent(listen, packed):
    protocol = Forward(256 * 1024, 1000, packed)
    daemon = listen(protocol)
    printed = Printed(daemon)
    crowd = Crowd(daemon.port(), protocol, 1, messages_each=1)
    crowd.push_until(crowd.acknowledged)
    crowd.close()
    daemon.until(lambda: printed.has([b"0.0"], protocol.count))
    check_peak(daemon, 24 + 32 + len(protocol.body) / MIB)


def cpu_seconds(daemon):
    ticks = Path(f"/proc/{daemon.process.pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def limit_descriptors(daemon, more):
    """Lets the daemon open so many more."""
    pid = daemon.process.pid
    highest = resource.prlimit(pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(highest, len(os.listdir(f"/proc/{pid}/fd")) + more), highest))


def test_senders_leave_descriptors_for_the_disk_and_the_metrics(listen):
    protocol = Forward(100, 1000)
    daemon = listen(protocol, buffer=BUFFER)
    printed = Printed(daemon)
    limit_descriptors(daemon, 50)
    crowd = Crowd(daemon.port(), protocol, 100, messages_each=1)
    crowd.push_until(lambda: crowd.acknowledged() and "few file descriptors are left" in daemon.log())
    assert daemon.metric("lagline_connections") < 50

    def all_are_served():
        for sender in crowd.senders:
            if sender.acknowledged() and sender.socket.fileno() >= 0:
                crowd.selector.unregister(sender.socket)
                sender.socket.close()
        return len(crowd.acknowledged()) == 100
    crowd.push_until(all_are_served)
    daemon.until(lambda: printed.has(crowd.acknowledged(), protocol.count))


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need descriptors of their own")
def test_a_listener_with_no_descriptor_left_says_so_rests_and_recovers(listen):
    protocol = Forward(1, 10)
    daemon = listen(protocol)
    printed = Printed(daemon)
    limit_descriptors(daemon, -5)
    crowd = Crowd(daemon.port(), protocol, 5, messages_each=1)
    crowd.push_until(lambda: "new connections must wait: Too many open files" in daemon.log())
    before = cpu_seconds(daemon)
    time.sleep(0.5)
    assert cpu_seconds(daemon) - before < 0.2
    assert not crowd.acknowledged()

    limit_descriptors(daemon, 500)
    crowd.push_until(lambda: len(crowd.acknowledged()) == 5)
    crowd.close()
    daemon.until(lambda: printed.has(crowd.acknowledged(), 1))
