"""The loki output, against a stand-in with the limits that Loki documents as its defaults."""
import collections
import gzip
import json
import re
import time

import pytest

from destination import JsonServer, tls_with_client_check

NOW = int(time.time())


class Loki(JsonServer):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.streams = collections.defaultdict(dict)  # by tenant and labels; an entry is a key, so repeats count once
        self.requests, self.answers = [], []

    def entries(self):
        """In the order of a query, with their times in milliseconds."""
        return [(tenant, dict(labels), nanos // 10**6, line) for (tenant, labels), entries in self.streams.items()
                for nanos, line in sorted(entries)]

    def lines(self):
        return [entry[3] for entry in self.entries()]

    def answer(self, method, path, headers, body):
        self.requests.append(headers)
        if (method, path, headers["Content-Type"]) != ("POST", "/loki/api/v1/push", "application/json"):
            return 404, b"404 page not found"
        body = gzip.decompress(body) if headers["Content-Encoding"] == "gzip" else body
        if len(body) > 4 << 20:
            return 429, b"ingestion rate limit exceeded"
        planned = self.answers.pop(0) if self.answers else (204, b"")
        if planned and planned[0] != 204:
            return planned
        problems = [self.add(headers["X-Scope-OrgID"], stream["stream"], *entry)
                    for stream in json.loads(body)["streams"] for entry in stream["values"]]
        return next(((400, problem.encode()) for problem in problems if problem), planned)

    def add(self, tenant, labels, nanos, line):
        if not 1 <= len(labels) <= 15:
            return f"entry for stream has {len(labels)} label names; limit 15"
        if not all(re.fullmatch(r"[a-zA-Z_]\w{0,1023}", name, re.ASCII) and len(value.encode()) <= 2048
                   for name, value in labels.items()):
            return "error parsing labels"
        if len(line.encode()) > 256 << 10:
            return "Max entry size '262144' bytes exceeded"
        if not nanos.isdigit() or not -7 * 86400 < int(nanos) / 1e9 - time.time() < 600:
            return "entry has timestamp too old or too new"
        entries = self.streams[tenant, frozenset(labels.items())]
        if entries and int(nanos) < next(reversed(entries))[0] - 3600 * 10**9:
            return "entry too far behind"
        entries[int(nanos), line] = None


@pytest.fixture
def loki():
    with Loki() as server:
        yield server


def to(loki, options=""):
    return f"@type loki\nurl {loki.url}/\n{options}"


@pytest.mark.parametrize("options, record, labels, line", [
    ("", {"a": 1, "b": 'say "x" \\', "c": {"d": None}, "e": "f=g"}, {"job": "lagline"},
     r'a=1 b="say \"x\" \\" c="{\"d\"=>nil}" e="f=g"'),
    ('line_format json\nextra_labels {"env": "prod"}\nremove_keys $.k.x\ncompress gzip\n'
     "<label>\napp.name $.k.app\nstatus\nenv\nabsent\n</label>",
     {"k": {"app": 'a"b', "x": 1, "y": 2}, "status": 200, "env": "own"},
     {"app_name": 'a"b', "status": "200", "env": "prod"}, '{"k":{"y":2}}'),
    ("extract_kubernetes_labels true\nremove_keys kubernetes\ndrop_single_key true",
     {"kubernetes": {"labels": {"app.kubernetes.io/part-of": "shop", "3d": "y", "empty": ""}}, "log": "a b"},
     {"app_kubernetes_io_part_of": "shop", "_3d": "y"}, "a b")])
def test_labels_and_lines(deliver, loki, options, record, labels, line):
    deliver([{"time": NOW + 0.25, **record}], to(loki, options))
    assert loki.entries() == [(None, labels, NOW * 1000 + 250, line)]


def test_entries_are_sorted_and_equal_ones_survive_a_lost_reply(deliver, loki):
    loki.answers = [(204, b""), None]
    deliver([{"time": NOW, "n": n} for n in (1, 1, 2, 1)] + [{"time": NOW - 7200, "n": 0}], to(loki))
    assert len(loki.requests) == 3 and loki.lines() == ["n=0", "n=1", "n=1", "n=2", "n=1"]


def test_a_large_chunk_goes_in_parts_and_a_throttled_part_is_the_first_to_be_repeated(deliver, loki):
    loki.answers = [(204, b""), (204, b""), (429, b"slow down")]
    deliver([{"time": NOW - 50 + n, "n": n, "text": "x" * 100_000} for n in range(50)], to(loki))
    assert [line.split()[0] for line in loki.lines()] == [f"n={n}" for n in range(50)] and len(loki.requests) == 6


@pytest.mark.parametrize("status", [400, 413, 429, 503])
def test_equal_entries_survive_a_failure_between_two_requests(deliver, loki, status):
    loki.answers = [(204, b""), (status, b"not now")]
    deliver([{"time": NOW, "text": "x" * 100_000}] * 40, to(loki))
    assert len(loki.entries()) == 40


@pytest.mark.parametrize("stamp", [{"time": NOW}, {"time": NOW + 0.25}, {"time": NOW + 0.123456}, {}])
def test_equal_entries_in_different_chunks_survive_in_order(deliver, loki, stamp):
    deliver([{**stamp, "n": n % 2} for n in range(10)], to(loki, "<buffer>\nchunk_limit_records 1\n</buffer>"))
    assert loki.lines() == ["n=0", "n=1"] * 5


def test_a_repeat_after_a_restart_adds_nothing(deliver, loki):
    loki.answers = [None] * 100
    deliver([{"time": NOW, "n": 1}] * 3, to(loki), status=1)
    loki.answers = []
    deliver([], to(loki))
    assert loki.lines() == ["n=1"] * 3


def test_only_the_entries_past_a_limit_are_set_aside(deliver, loki, set_aside):
    bad = [{"text": "x" * 300_000}, {"kubernetes": {"labels": {f"l{n}": "a" for n in range(16)}}}, {"old": 1}]
    records = [{"n": n} for n in range(40)]
    log = deliver([bad[0], *records[:20], bad[1], *records[20:], {**bad[2], "time": NOW - 8 * 86400}],
                  to(loki, "extract_kubernetes_labels true"))
    assert sorted(loki.lines()) == sorted(f"n={n}" for n in range(40)) and set_aside() == bad
    assert re.search("3 of a chunk's 43 records are refused: .* answered 400: .*(limit 15|exceeded)", log)


@pytest.mark.parametrize("status", [260, 400, 401, 404, 429, 503])
def test_a_refusal_of_everything_loses_nothing(deliver, loki, set_aside, status):
    loki.answers = [(status, b"not for s3cr3t-token")] * 100
    output = to(loki, 'custom_headers {"Authorization": "Bearer s3cr3t-token"}')
    log = deliver([{"n": 0}, {"n": 1}], output, status=1)
    assert f"answered {status}" in log and "s3cr3t" not in log
    loki.answers = []
    deliver([], output)
    assert loki.lines() == ["n=0", "n=1"] and set_aside() == []


def test_tenants_a_token_and_tls(deliver, certificates, tmp_path):
    (tmp_path / "token").write_text("abc\n")
    with Loki(tls_with_client_check(certificates)) as loki:
        deliver([{"team": "a"}, {"team": "b"}], to(loki, f"""tenant t-${{team}}\nbearer_token_file token
            ca_cert {certificates}/ca.crt\ncert {certificates}/client.crt\nkey {certificates}/client.key
            <buffer team>\n</buffer>"""))
    assert sorted((entry[0], entry[3]) for entry in loki.entries()) == [("t-a", "team=a"), ("t-b", "team=b")]
    assert loki.requests[0]["Authorization"] == "Bearer abc"


def test_the_example(run_example, loki):
    run_example("loki", [{"time": NOW, "service": "shop", "n": 1}], LOKI_URL=loki.url)
    assert loki.entries() == [(None, {"job": "app", "service": "shop"}, NOW * 1000, '{"n":1}')]
