"""The limits of docs/limits.md: what is just within one is taken, and what is past it is refused with the cause."""
import contextlib
import gzip
import socket
import time

import msgpack
import pytest

from running import DEADLINE

KIB, MIB = 1 << 10, 1 << 20
PRINT = "<match **>\n@type stdout\n</match>"


def nested(depth, opening, closing, core=""):
    return opening * depth + core + closing * depth


class Attempts:
    """Ways to give lagline something. Each returns its complaint, or nothing if it took what it was given."""

    def __init__(self, lagline, configure, start, folder):
        self.lagline, self.configure, self.start, self.folder = lagline, configure, start, folder

    def command(self, *arguments, stdin=""):
        run = self.lagline(*arguments, stdin=stdin, status=None)
        assert run.returncode in (0, 1), run.stderr
        return run.stderr if run.returncode else ""

    def config(self, text, files=None):
        for name, content in (files or {}).items():
            (self.folder / name).write_text(content)
        self.configure(text)
        return self.command("-c", "lagline.conf", "--dry-run")

    def ruby(self, code):
        return self.config(f"""
            <match **>
              @type null
              unused "#{{{code}; 0}}"
            </match>
        """)

    def sql(self, code):
        (self.folder / "q.sql").write_text(f"CREATE STREAM S (I INTEGER);\n{code}")
        return self.command("query", "q.sql", stdin='{"i":1}\n')

    def select(self, query, before=""):
        return self.sql(f"{before} CREATE PUMP P AS INSERT INTO O SELECT STREAM {query}")

    def line(self, text, parser="json", rules=""):
        (self.folder / "app.log").write_text(text + "\n")
        self.configure(f"<source>\n@type tail\npath app.log\nread_from_head true\ntag t\nformat {parser}\n</source>\n"
                       f"{rules}\n{PRINT}")
        run = self.lagline("-c", "lagline.conf", "--once")
        return "" if run.stdout else run.stderr

    def groups(self, count):
        lines = "".join(f'{{"a":1700000000,"b":1700000001,"g":{number}}}\n' for number in range(count))
        report = self.lagline("latency", "--stamp", "a=a", "--stamp", "b=b", "--group-by", "g", stdin=lines).stdout
        return "(other)" if "(other)" in report else ""

    def listen(self, source):
        self.configure(f"<source>\n@type {source}\nbind 127.0.0.1\nport 0\n</source>\n{PRINT}")
        daemon = self.start().ready()
        return daemon, lambda: socket.create_connection(("127.0.0.1", daemon.port()), DEADLINE)

    def send(self, source, message):
        daemon, connect = self.listen(source)
        with connect() as connection:
            with contextlib.suppress(ConnectionError):
                connection.sendall(message)
            daemon.until(lambda: daemon.output_path.stat().st_size or "[warn]" in daemon.log())
        return daemon.log() if "[warn]" in daemon.log() else ""

    def connections(self, count):
        daemon, connect = self.listen("tcp\ntag t\nformat none\nmax_connections 3")
        with contextlib.ExitStack() as stack:
            for _ in range(count):
                stack.enter_context(connect()).sendall(b"line\n")
            daemon.until(lambda: daemon.output_path.read_text().count("line") >= 3)
            time.sleep(0.1)
            return "" if daemon.output_path.read_text().count("line") == count else daemon.log()

    def forward(self, record, tag="t"):
        return self.send("forward", b"\x93" + msgpack.packb(tag) + b"\x01" + record)

    def post(self, body, headers="", options="body_size_limit 1m"):
        head = f"POST /t HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
        return self.send(f"http\n{options}", head.encode() + body)


def json_of_size(size):
    return '{"k":"' + "x" * (size - 8) + '"}'


def map_of_size(size):
    return b"\x81\xa1k\xdb" + (size - 8).to_bytes(4, "big") + b"x" * (size - 8)


def gzipped_entry(size):
    return msgpack.packb(["t", gzip.compress(b"\x92\x01" + map_of_size(size - 2)), {"compressed": "gzip"}])


def chain_of_includes(length):
    return {f"{n}.conf": f"@include {n + 1}.conf" if n < length else "" for n in range(1, length + 1)}


def chain_of_views(length):
    return "".join(f"CREATE VIEW V{n + 1} AS SELECT STREAM I FROM {f'V{n}' if n else 'S'};" for n in range(length))


def rerouting(times):
    return "".join(f"""
        <match t{n or ''}>
          @type record_modifier
          tag t{n + 1}
        </match>
    """ for n in range(times))


# Name: the largest that is taken, or that and one that is not; the refusal; the attempt for a size.
LIMITS = {
    "line": (16 * MIB, "max_line_size", lambda to, n: to.line("x" * (n - 1), "none")),
    "JSON nesting": (128, "nested more than 128", lambda to, n: to.line(nested(n, '{"k":', "}", "1"))),
    "regex work": ((15, 80), "backtracks too much", lambda to, n: to.line("a" * n + "c-b", "/^(?<k>(a|aa)+b|a+c)/")),
    "rerouting": (32, "going round in a circle", lambda to, n: to.line("{}", rules=rerouting(n))),
    "groups": (1000, "(other)", lambda to, n: to.groups(n)),

    "connections": (3, "new ones must wait", lambda to, n: to.connections(n)),
    "tag": (1024, "longer than 1024", lambda to, n: to.forward(b"\x80", "t" * n)),
    "MessagePack nesting": (128, "nested more than 128", lambda to, n: to.forward(b"\x81\xa1k" * n + b"\x01")),
    "forward record": (16 * MIB, "larger than 16 MiB", lambda to, n: to.forward(map_of_size(n))),
    "forward message": (MIB, "larger than the limit", lambda to, n: to.send(
        "forward\nchunk_size_limit 1m", b"\x93\xa1t\x01" + map_of_size(n - 4))),
    "forward message unpacked": (3 * MIB, "unpacks to more", lambda to, n: to.send(
        "forward\nchunk_size_limit 3m", gzipped_entry(n))),
    "forward message as JSON": (16 * MIB, "larger than the limit", lambda to, n: to.send(
        "forward", f'["t",1,{json_of_size(n - 8)}]'.encode())),
    "http body": (MIB, "body is larger", lambda to, n: to.post(json_of_size(n).encode())),
    "http body unpacked": (3 * MIB, "unpacks to more", lambda to, n: to.post(
        gzip.compress(json_of_size(n).encode()), "Content-Encoding: gzip\r\n", "body_size_limit 3m")),
    "http headers": (32 * KIB, "headers are larger", lambda to, n: to.post(b"{}", f"X: {'x' * (n - 76)}\r\n")),
    "tcp line": (8 * MIB, "message_length_limit", lambda to, n: to.send("tcp\ntag t\nformat none", b"x" * n + b"\n")),
    "syslog line": (MIB, "message_length_limit", lambda to, n: to.send(
        "syslog\ntag t\nprotocol_type tcp\nformat none", b"<1>" + b"x" * (n - 3) + b"\n")),

    "sections": (64, "nest more than 64", lambda to, n: to.config(
        f"<match **>\n@type null\n{nested(n - 1, '<a>' + chr(10), '</a>' + chr(10))}</match>")),
    "includes in includes": (64, "nest more than 64", lambda to, n: to.config("@include 1.conf", chain_of_includes(n))),
    "includes": (10_000, "more than 10000 files", lambda to, n: to.config("@include e.conf\n" * n, {"e.conf": ""})),
    "options": (10_000, "at most 10000 options", lambda to, n: to.config(
        "<match **>\n@type null\n<unused>\n" + "".join(f"k{i} v\n" for i in range(n)) + "</unused>\n</match>")),

    "Ruby nesting": ((30, 101), "nested too deeply", lambda to, n: to.ruby(nested(n, "(", ")", "1"))),
    "Ruby chain": ((95, 101), "nested too deeply", lambda to, n: to.ruby("1" + " + 1" * n)),
    "Ruby variables": (1000, "more than 1000", lambda to, n: to.ruby(";".join(f"v{i} = 1" for i in range(n)))),
    "Ruby string": (64 * MIB, "longer than 64 MiB", lambda to, n: to.ruby(
        f"'x' * 1024 * 65535 + 'x' * {n - 65535 * KIB}")),
    "Ruby array": (63, "more than 64 MiB", lambda to, n: to.ruby(f"s = 'x' * 1024 * 1024; [(1..{n}).map {{ s }}]")),
    "Ruby value nesting": (256, "nest more than 256", lambda to, n: to.ruby(f"(1..{n}).inject([]) {{ |a, _| [a] }}")),
    "Ruby range": (1_000_000, "more than 1000000", lambda to, n: to.ruby(f"(1..{n}).to_a")),
    "Ruby block": ((60, 70), "uses more than 64 MiB", lambda to, n: to.ruby(f"{n}.times {{ 'x' * 1024 * 1024 }}")),
    "Ruby steps": (254, "too many steps", lambda to, n: to.ruby("s = 'x' * 1024 * 1024" + "; s + ''" * n)),

    "SQL nesting": ((95, 101), "nests more than 100", lambda to, n: to.select(f"{nested(n, '(', ')', 'I')} FROM S")),
    "SQL chain": (400, "more than 400 operators", lambda to, n: to.select(" + ".join("I" * n) + " FROM S")),
    "SQL union": (100, "at most 100 operands", lambda to, n: to.select(
        " UNION ALL SELECT STREAM ".join(["I FROM S"] * n))),
    "SQL views": ((55, 121), "nest more than 120", lambda to, n: to.select(f"I FROM V{n}", chain_of_views(n))),
    "SQL steps": ((1000, 5001), "more than 5000 steps", lambda to, n: to.sql(
        "".join(f"CREATE PUMP P{i} AS INSERT INTO O SELECT STREAM I + 1 AS I FROM S;" for i in range(n)))),
    "SQL columns": (5000, "at most 5000 columns", lambda to, n: to.select(
        ",".join(f"I AS C{i}" for i in range(n)) + " FROM S")),
    "SQL name": (128, "1 to 128 characters", lambda to, n: to.select(f"I AS {'N' * n} FROM S")),
    "SQL string": (65535, "65535", lambda to, n: to.select(f"CAST(I AS VARCHAR({n})) FROM S")),
}


@pytest.fixture
def to(lagline, configure, start, tmp_path):
    return Attempts(lagline, configure, start, tmp_path)


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.parametrize("is_past", [False, True], ids=["within", "past"])
def test_limit(to, name, is_past):
    sizes, refusal, attempt = LIMITS[name]
    within, past = sizes if isinstance(sizes, tuple) else (sizes, sizes + 1)
    if is_past:
        assert refusal in attempt(to, past)
    else:
        assert attempt(to, within) == ""


WIDE = 200_000
WIDE_JSON = "{" + ",".join(f'"k{n}":{n}' for n in range(WIDE)) + "}"


def computing(code):
    return f"""
        <filter **>
          @type record_transformer
          enable_ruby
          <record>
            result ${{{code}}}
          </record>
        </filter>
    """


@pytest.mark.parametrize("line, parser, rules", [
    (" ".join(f"k{n}:é" for n in range(WIDE)), "ltsv\ndelimiter_pattern / +/", ""),
    ("é " * 5 * WIDE, "none", computing("record['message'].gsub(/ /, '').size")),
    (WIDE_JSON, "json", computing("record.transform_keys { |k| k.upcase }.merge(record).to_a.to_h.size")),
    (WIDE_JSON, "none", "<filter **>\n@type parser\nkey_name message\nreserve_data true\nformat json\n</filter>"),
], ids=["ltsv", "gsub", "hashes", "parser filter"])
def test_a_very_wide_record_goes_through(to, line, parser, rules):
    """Work that grows with the square of the width would not end within the command's timeout."""
    assert to.line(line, parser, rules) == ""
