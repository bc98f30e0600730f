"""Records of millions of values, and large files, take bounded memory. With -s, each test prints its peak."""
import json
import os
import re
import socket
import subprocess
from pathlib import Path

import msgpack
import pytest

from running import DEADLINE, json_lines

MIB = 1 << 20
SANITIZED = os.environ.get("LAGLINE_SANITIZED") == "1"
ITEMS = 7_500_000
LONG_ARRAY = b'{"a":[' + b"1," * (ITEMS - 1) + b'1],"n":1}'
# Two are enough to show whether one is still held while the next is read.
COPIES = 2
# Only the field n is printed, and a refused record as {"refused":1}.
OUTPUTS = """
    <filter big>
      @type record_transformer
      remove_keys a, log
    </filter>
    <match big>
      @type stdout
      format json
    </match>
    <label @ERROR>
      <filter **>
        @type record_transformer
        renew_record true
        <record>
          refused 1
        </record>
      </filter>
      <match **>
        @type stdout
        format json
      </match>
    </label>
    <source>
      @type prometheus
      bind 127.0.0.1
      port 0
    </source>
"""
TAIL = "@type tail\npath app.log\nread_from_head true\ntag big"
NETWORK = "bind 127.0.0.1\nport 0"


def packed_array(items):
    return b"\x82\xa1a\xdd" + items.to_bytes(4, "big") + b"\x01" * items + b"\xa1n\x01"


def forwarded(record):
    return b"\x93" + msgpack.packb("big") + b"\x01" + record


def posted(kind, body):
    head = f"POST /big HTTP/1.1\r\nContent-Type: application/{kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def check_peak(kib, most_mib):
    print(f"peak {kib >> 10} MiB")
    assert SANITIZED or kib >> 10 <= most_mib


@pytest.fixture
def deliver(configure, start, tmp_path):
    """Gives a source some bytes, and returns its daemon once that has printed so many rows."""
    def run(source, data, rows, filters=""):
        configure(f"<source>\n{source}\n</source>\n{filters}\n{OUTPUTS}")
        if source.startswith(TAIL):
            (tmp_path / "app.log").write_bytes(data)
        daemon = start().ready()
        with socket.socket() as client:
            if not source.startswith(TAIL):
                client.connect(("127.0.0.1", daemon.port()))
                client.sendall(data)
            daemon.until(lambda: len(daemon.rows()) == rows)
        check_peak(int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]), 256)
        return daemon
    return run


WAYS = {
    "tail": lambda: (f"{TAIL}\nformat json", LONG_ARRAY + b"\n", ""),
    "tcp": lambda: (f"@type tcp\n{NETWORK}\ntag big\nmessage_length_limit 16m\nformat json", LONG_ARRAY + b"\n", ""),
    "http json": lambda: (f"@type http\n{NETWORK}", posted("json", LONG_ARRAY), ""),
    "http msgpack": lambda: (f"@type http\n{NETWORK}", posted("msgpack", packed_array(ITEMS)), ""),
    "forward json": lambda: (f"@type forward\n{NETWORK}", b'["big",1,' + LONG_ARRAY + b"]", ""),
    "forward msgpack": lambda: (f"@type forward\n{NETWORK}", forwarded(packed_array(ITEMS)), ""),
    "parser filter": lambda: (f"@type forward\n{NETWORK}", forwarded(msgpack.packb({"log": LONG_ARRAY.decode()})),
                              """
        <filter big>
          @type parser
          key_name log
          format json
        </filter>
    """),
}


@pytest.mark.parametrize("way", WAYS)
def test_long_arrays_are_delivered(way, deliver):
    source, data, filters = WAYS[way]()
    assert deliver(source, data * COPIES, COPIES, filters).rows() == [{"n": 1}] * COPIES


REFUSALS = {
    "values": lambda: (f"@type forward\n{NETWORK}", forwarded(packed_array(2 * ITEMS)) + forwarded(packed_array(1))),
    "records": lambda: (f"{TAIL}\nformat json", b"[" + b"{}," * (1 << 18) + b'{}]\n{"n":1}\n'),
    "pairs": lambda: (f"{TAIL}\nformat ltsv\ntypes n:integer", b":\t" * ITEMS + b"\nn:1\n"),
}


@pytest.mark.parametrize("excess", REFUSALS)
def test_a_record_past_the_limits_is_refused_by_name(excess, deliver):
    daemon = deliver(*REFUSALS[excess](), 2)
    assert sorted(daemon.rows(), key=str) == [{"n": 1}, {"refused": "1"}]
    assert daemon.metric("lagline_plugin_records_dropped_total", reason="too_many_values") == 1


COUNT = ("CREATE PUMP P AS INSERT INTO O SELECT STREAM COUNT(*) AS C FROM S "
         "GROUP BY STEP(S.ROWTIME BY INTERVAL '1' DAY)")
COMMANDS = {"query": ["query", "q.sql", "--input"], "discover": ["discover"],
            "latency": ["latency", "--stamp", "a=t", "--stamp", "b=t"]}
ROWS = 1000
PAD = "x" * 80_000
TIME = "2024-03-05T10:00:00Z"


@pytest.fixture
def command(binary, tmp_path):
    """Runs a command on a file, and returns its status, output and log."""
    def run(name, file, text, most_mib):
        (tmp_path / "q.sql").write_text(COUNT)
        (tmp_path / file).write_text(text)
        # A child of this process would start with its peak.
        result = subprocess.run(["/usr/bin/python3", "-c", MEASURE, binary, *COMMANDS[name], file], cwd=tmp_path,
                                capture_output=True, text=True, timeout=DEADLINE)
        *log, peak = result.stderr.splitlines()
        check_peak(int(peak), most_mib)
        return result.returncode, result.stdout, "\n".join(log)
    return run


MEASURE = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)"""


@pytest.mark.parametrize("name, file", [("query", "a.csv"), ("discover", "a.csv"), ("latency", "a.csv"),
                                        ("query", "a.json")])
def test_a_file_is_not_held_whole(name, file, command):
    text = ("t,pad\n" + f'{TIME},"{PAD}\n""quoted"""\r\n' * ROWS if file == "a.csv" else
            json.dumps([{"t": TIME, "n": 1, "pad": [PAD]}] * ROWS))
    status, output, _ = command(name, file, text, 72)
    assert status == 0
    if name == "discover":
        assert "TIMESTAMP" in output
    else:
        assert [row.get("C", row.get("count")) for row in json_lines(output)] == [ROWS]


@pytest.mark.parametrize("later_row", ["2,plain\n", '2,"quoted"\n'])
def test_an_unclosed_quote_costs_one_row(later_row, command):
    status, output, log = command("query", "a.csv", 'n,text\n1,"open\n' + later_row + f'3,{"x" * 60_000}\n' * 400, 128)
    assert (status, json_lines(output)) == (1, [{"C": 401}])
    assert "a.csv:2: a double quote is not closed" in log


@pytest.mark.parametrize("file, start, size, message", [
    ("a.csv", "n,text\n1,a\n2,", 17, "a.csv:3: a row is longer than 16 MiB"),
    ("a.json", '{"n":1}\n{"text":"', 65, "a.json:2: a record is larger than 64 MiB")])
def test_an_endless_record_is_refused_with_its_place(file, start, size, message, command):
    status, _, log = command("discover", file, start + "x" * (size * MIB), 200)
    assert status == 1 and message in log


def test_lines_of_json_may_end_in_a_carriage_return(command):
    status, output, log = command("query", "a.json", '{"n":1}\rbroken\r{"n":2}\r', 72)
    assert (status, json_lines(output)) == (1, [{"C": 2}])
    assert "a.json:2: not a JSON object" in log
