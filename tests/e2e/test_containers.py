"""Containers' logs on the built binary: real stack traces, and a small node through kills and a blocked output."""
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from node import Node, cri_lines, docker_lines
from running import json_lines

SOURCE = """
    <source>
      @type tail
      path var/log/containers/*.log
      read_from_head true
      tag kubernetes.*
      <parse>
        {}
      </parse>
    </source>
"""
PATIENT = SOURCE.format("@type container\ntrace_timeout 1h\npiece_timeout 1h")
PRINT = "<match **>\n@type stdout\nformat json\n</match>"
CRASHES = {
    "crash.py": (sys.executable, "def buy(cart):\n    return cart['x']['y']\nbuy({})\n"),
    "crash.rb": ("ruby", "def buy(cart)\n  cart.fetch(:x) { raise ArgumentError, 'no x' }\nend\nbuy({})\n"),
    "Crash.java": ("java", """class Crash { public static void main(String[] a) {
        var failure = new IllegalStateException("outer", new java.io.IOException("inner"));
        failure.addSuppressed(new NullPointerException());
        throw failure; } }"""),
}


@pytest.mark.parametrize("name", CRASHES)
def test_a_real_trace_is_one_record_in_both_runtimes(configure, lagline, tmp_path, name):
    program, source = CRASHES[name]
    (tmp_path / name).write_text(source)
    trace = subprocess.run([program, name], cwd=tmp_path, capture_output=True, text=True).stderr.splitlines()
    trace = [line for line in trace if not line.startswith("Picked up ")]
    assert len(trace) > 2
    folder = tmp_path / "var/log/containers"
    folder.mkdir(parents=True)
    for encode in (cri_lines, docker_lines):
        lines = [piece for line in ["before", *trace, "after"] for piece in encode("stderr", line)]
        (folder / f"{encode.__name__}.log").write_bytes(b"".join(lines))
    configure(SOURCE.format("@type container") + PRINT)
    texts = [row["log"] for row in json_lines(lagline("-c", "lagline.conf", "--once").stdout)]
    assert sorted(texts) == sorted(["before", "\n".join(trace), "after"] * 2)


def make_node(folder, pods):
    return Node(folder, pods, lambda name: {"metadata": {"name": name, "namespace": "shop", "uid": name}},
                lambda container: None, seed=5)


def said_on(node):
    return Counter((each.pod["name"], stream, text) for each in node.all for stream, text in each.said)


def seen_in(records):
    return Counter((each["kubernetes"]["pod_name"], each["stream"], each["log"]) for each in records)


def test_kills_and_rotations_split_and_lose_nothing(configure, lagline, start, stored, tmp_path):
    node = make_node(tmp_path, 6)
    configure(PATIENT + "<stream logs>\n</stream>\n<match **>\n@type stream\nstream logs\n</match>")
    lagline("-c", "lagline.conf", "--once")
    for _ in range(4):
        node.work(10, rotating=0.3)
        daemon = start().ready()
        node.work(10, rotating=0.3)
        time.sleep(node.rng.uniform(0, 0.1))
        daemon.kill()
        assert "[warn]" not in daemon.log()
    node.finish()
    assert max(each.rotations for each in node.all) in (3, 4), "more would be deleted, and fewer not compressed"
    lagline("-c", "lagline.conf", "--once")
    assert seen_in(stored("logs")) == said_on(node)


def test_rotations_that_kubelet_deletes_while_the_output_is_blocked_are_not_lost(configure, start, tmp_path):
    node = make_node(tmp_path, 3)
    configure(PATIENT + PRINT)
    daemon = start(stdout=subprocess.PIPE).ready()
    for _ in range(7):
        node.work(100, rotating=1)
        open_files = {each.file.stat().st_ino for each in node.running}
        daemon.until(lambda: open_files <= inodes_open_in(daemon))
    for container in node.running:
        container.said += [(stream, "the end") for stream in container.unwritten]
        encode = docker_lines if container.runtime == "docker" else cri_lines
        for stream, lines in container.unwritten.items():
            lines.extend(encode(stream, "the end"))
    node.finish()
    expected = said_on(node)
    with daemon.process.stdout as output:
        records = [json_lines(output.readline().decode())[0] for _ in range(expected.total())]
    assert seen_in(records) == expected


def inodes_open_in(daemon):
    inodes = set()
    for descriptor in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            inodes.add(descriptor.stat().st_ino)
    return inodes
