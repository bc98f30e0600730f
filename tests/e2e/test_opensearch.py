"""The opensearch output against a real server. ./dev soak runs the first test at full size."""
import collections
import json
import os
import random
import time

import pytest

from configs import TAIL
from destination import JsonServer

RECORDS = int(os.environ.get("SOAK_SEARCH_RECORDS", 6000))
KILLS = int(os.environ.get("SOAK_SEARCH_KILLS", 4))
RESTARTS = "SOAK_SEARCH_KILLS" in os.environ  # the server takes too long over it for every run of the tests
# The server is slow to start, and test_search.py runs the same code under the sanitizers.
pytestmark = [pytest.mark.services, pytest.mark.skipif("LAGLINE_SANITIZED" in os.environ, reason="too slow")]


class FaultyProxy(JsonServer):
    """Stands before the server. It loses replies, and throttles requests and single items."""

    def __init__(self, opensearch):
        super().__init__()
        self.opensearch, self.random, self.counts = opensearch, random.Random(3), collections.Counter()

    def answer(self, method, path, headers, body):
        self.counts["requests"] += 1
        if self.counts["requests"] % 11 == 0:
            self.counts["throttled requests"] += 1
            return 429, b"Too Many Requests"
        lines = body.splitlines(keepends=True)
        is_throttled = [n > 0 and self.random.random() < 0.02 for n in range(len(lines) // 2)]
        body = b"".join(line for n, line in enumerate(lines) if not is_throttled[n // 2])
        try:
            status, reply = self.opensearch.request(method, path, body, {"Content-Type": headers["Content-Type"]})
        except OSError:
            self.counts["outages"] += 1
            return None
        self.counts["items"] += is_throttled.count(False)
        if self.counts["requests"] % 7 == 0:
            self.counts["lost replies"] += 1
            return None
        if status != 200 or not any(is_throttled):
            return status, reply
        self.counts["throttled items"] += sum(is_throttled)
        results = iter(json.loads(reply)["items"])
        busy = {"index": {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "queue is full"}}}
        return 200, {"errors": True, "items": [busy if each else next(results) for each in is_throttled]}

    def handle_error(self, *_):
        """A killed daemon breaks its connections."""


def to(opensearch, options, kind="opensearch"):
    return f"@type {kind}\nhost 127.0.0.1\nport {opensearch.port}\n{options}"


def numbers_in(opensearch, index):
    return sorted(document["n"] for document in opensearch.documents_in(index))


def test_each_record_is_stored_once(opensearch, configure, start, deliver, tmp_path, set_aside):
    opensearch.call("PUT", "/once", {"mappings": {"properties": {"user": {"type": "long"}}}})
    conflict = {"n": RECORDS, "user": {"name": "not a number"}}
    rng = random.Random(4)
    with FaultyProxy(opensearch) as proxy, (tmp_path / "app.log").open("w") as log:
        configure(f"""{TAIL}
            <match app>
              @type opensearch
              @id out
              hosts {proxy.url}
              index_name once
              bulk_message_request_threshold 32k
              <buffer>
                flush_interval 0.1
                flush_thread_count 2
                chunk_limit_records 1000
                retry_wait 0.05
                retry_max_interval 0.5
              </buffer>
            </match>""")

        def write(records):
            log.writelines(json.dumps(record) + "\n" for record in records)
            log.flush()

        for kill in range(KILLS):
            records = [{"n": n, "user": n % 100} for n in range(RECORDS * kill // KILLS, RECORDS * (kill + 1) // KILLS)]
            half = len(records) // 2
            goal = proxy.counts["items"] + half * rng.uniform(0.2, 0.9)
            write(records[:half] + [conflict] * (kill == 1))
            daemon = start()
            daemon.until(lambda: proxy.counts["items"] > goal)
            is_restarted = RESTARTS and kill == KILLS // 2
            if is_restarted:
                opensearch.kill()
            write(records[half:])
            if is_restarted:
                daemon.until(lambda: proxy.counts["outages"] > 0)
                opensearch.start()
            daemon.until(lambda: proxy.counts["items"] > goal + half)
            time.sleep(rng.uniform(0, 0.05))
            daemon.kill()

        def count():
            time.sleep(0.2)
            opensearch.call("POST", "/once/_refresh")
            return opensearch.call("GET", "/once/_count")["count"]

        daemon = start().ready()
        while (stored := count()) < RECORDS:
            daemon.until(lambda: count() > stored)
        daemon.kill()
    # Whatever is still in the buffer is a repeat.
    last_log = deliver([], to(opensearch, "index_name once"))
    print(dict(proxy.counts))
    assert all(proxy.counts[fault] > 0 for fault in ("throttled requests", "throttled items", "lost replies"))
    assert numbers_in(opensearch, "once") == list(range(RECORDS))
    # A kill just after a record is set aside may have it set aside again.
    assert set_aside() and all(record == conflict for record in set_aside())
    logs = last_log + "".join(each.read_text() for each in tmp_path.glob("run*.err"))
    assert "mapper_parsing_exception: failed to parse field [user]" in logs


def test_faults_of_the_index_or_the_config_make_records_wait(opensearch, deliver, set_aside):
    opensearch.call("PUT", "/blocked", {"settings": {"index.blocks.write": True}})
    opensearch.call("PUT", "/closed")
    opensearch.call("POST", "/closed/_close")
    deliver([{"n": 0}], to(opensearch, "index_name open"))
    opensearch.call("PUT", "/_cluster/settings", {"transient": {"cluster.max_shards_per_node": 1}})
    try:
        for options, reason in {"index_name blocked": "cluster_block_exception", "index_name closed": "index_closed",
                                "index_name new": "this action would add", "index_name _bad": "Invalid index name",
                                "index_name open\npipeline none": "pipeline with id [none] does not exist"}.items():
            records = [{"n": 1}, {"n": 2}] if "blocked" in options else []
            assert reason in deliver(records, to(opensearch, options), status=1)
    finally:
        opensearch.call("PUT", "/_cluster/settings", {"transient": {"cluster.max_shards_per_node": None}})
    deliver([], to(opensearch, "index_name open\ncompression_level best_speed", "elasticsearch"))
    assert numbers_in(opensearch, "open") == [0, 1, 2] and set_aside() == []


def test_faults_of_a_record_set_it_aside_even_when_it_is_alone(opensearch, deliver, set_aside):
    opensearch.call("PUT", "/strict", {"settings": {"index.mapping.total_fields.limit": 5},
                                       "mappings": {"properties": {"word": {"type": "keyword"}}}})
    bad = [{"word": "x" * 40_000}, {name: 1 for name in "abcdef"}, {"_id": 1}, {"mixed": [1, "a"]}, {"": 1}]
    for record in bad:
        deliver([record], to(opensearch, "index_name strict"))
    assert set_aside() == bad


def test_a_template_and_a_rollover_alias(opensearch, deliver, tmp_path):
    (tmp_path / "t.json").write_text('{"index_patterns": ["rolled-*"], "template": {"mappings": {"dynamic": false}}}')
    deliver([{"n": 0}], to(opensearch, """index_name rolled\ntemplate_name rolled\ntemplate_file t.json
                                          use_legacy_template false\nrollover_index true""", "elasticsearch"))
    (name, index), = opensearch.call("GET", "/rolled").items()
    assert name.startswith("rolled-default-20") and index["mappings"] == {"dynamic": "false"}
    assert numbers_in(opensearch, "rolled") == [0]


def test_data_streams_whose_names_overlap(opensearch, deliver):
    records = [{"n": n, "to": ["Web2", "web"][n % 2], "@timestamp": 1600000000} for n in range(6)]
    deliver(records, to(opensearch, "data_stream_name s-${to}\n<buffer to>\nflush_thread_count 2\n</buffer>",
                        "opensearch_data_stream"))
    streams = opensearch.call("GET", "/_data_stream/s-*")["data_streams"]
    assert sorted(each["name"] for each in streams) == ["s-web", "s-web2"]
    assert numbers_in(opensearch, "s-web") == [1, 3, 5]
    stamps = {each["@timestamp"] for each in opensearch.documents_in("s-web2")}
    assert stamps == {"2020-09-13T12:26:40.000000000+00:00"}
