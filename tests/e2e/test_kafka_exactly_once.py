"""Kafka's transactions: what the config must be like, what the status says, and the sums after kills."""
import json
import os
import random
import subprocess
import threading
import time
from collections import Counter
from ctypes import c_size_t

import pytest

import kafka_admin
from fleet import having
from kafka_admin import GROUP, READ, TOPIC, WRITE
from kafka_cluster import KafkaCluster
from running import DEADLINE, json_lines

RECORDS = int(os.environ.get("SOAK_KAFKA_RECORDS", 20_000))
ROUNDS = int(os.environ.get("SOAK_KAFKA_ROUNDS", 1))
KEYS = 50
# The protocol's numbers for requests, and for errors.
PRODUCE, HEARTBEAT = 0, 12
REBALANCE_IN_PROGRESS, TOPIC_AUTHORIZATION_FAILED = 27, 29

INPUT = 'CREATE STREAM "IN" ("key" INTEGER, "n" BIGINT, "text" VARCHAR(60000));\n'
COPY = 'CREATE PUMP "COPY" AS INSERT INTO "COPIES" SELECT STREAM "n" FROM "IN";\n'


def sums(window="'1' SECOND", name="SUMS", source="IN"):
    return (f'CREATE PUMP "TO_{name}" AS INSERT INTO "{name}" SELECT STREAM "key", COUNT(*) AS "records", '
            f'SUM("n") AS "n" FROM "{source}" AS s GROUP BY "key", STEP(s.ROWTIME BY INTERVAL {window});\n')


def stream(name, options, topic=None):
    return f"<stream {name}>\n@type kafka\ntopic {topic or name}\n{options}\n</stream>\n"


def query(folder, group, sql, output="out", more="exactly_once true\npartition_key n"):
    (folder / f"{group}.sql").write_text(INPUT + sql)
    return (f"<source>\n@type stream_sql\n@id {group}\nstream in\nfiles {folder}/{group}.sql\ntag {group}\n</source>\n"
            f"<match {group}.*>\n@type stream\n@id to_{output}\nstream {output}\n{more}\n</match>\n")


def numbered(numbers):
    return "".join(f'{{"key":{n % KEYS},"n":{n}}}\n' for n in numbers)


def committed_rows(cluster, topic):
    return json_lines(cluster.kcat("-C", "-t", topic, "-e", "-X", "isolation.level=read_committed",
                                   "-X", "fetch.wait.max.ms=10", "-m", str(DEADLINE)))


def counter(node, name, **labels):
    return node.daemon.metric(f"lagline_plugin_records_{name}", plugin_id="to_out", **labels)


def is_failing_with(node, words):
    node.until(lambda now: any(words in each["reason"]
                               for each in having(now["incidents"], cause="cannot_read", until=None)), exit_status=3)


def test_a_config_that_cannot_be_exact_is_refused(configure, lagline, tmp_path):
    here = "brokers 127.0.0.1:1"

    def check(sql=COPY, source=stream("in", here), destination=stream("out", here), rest="", more="", status=1):
        configure(source + destination + rest + query(tmp_path, "q", sql, more=f"exactly_once true\n{more}"))
        return lagline("-c", "lagline.conf", "--dry-run", status=status).stderr

    def pump(select):
        return f'CREATE PUMP "P" AS INSERT INTO "ROWS" SELECT STREAM {select};'
    check(COPY + sums() + sums(name="MORE"), status=0)
    check(pump("STEP(s.ROWTIME BY INTERVAL '1' MINUTE) AS ROWTIME, COUNT(*) AS c FROM \"IN\" AS s "
               "GROUP BY STEP(s.ROWTIME BY INTERVAL '1' MINUTE)"), status=0)
    for select in ('COUNT(*) AS c FROM "IN" WINDOWED BY STAGGER (PARTITION BY "key" RANGE INTERVAL \'1\' SECOND)',
                   'COUNT(*) OVER (ROWS 5 PRECEDING) AS c FROM "IN"',
                   'a."n" FROM "IN" OVER (RANGE INTERVAL \'1\' SECOND PRECEDING) AS a JOIN "IN" AS b ON a."n" = b."n"'):
        assert "other than in tumbling windows" in check(pump(select))
    assert "do not all end at the same times" in check(sums() + sums("'1' MINUTE", "MORE"))
    assert "reads another window" in check(sums() + sums(name="MORE", source="SUMS"))
    assert "the same brokers" in check(source=stream("in", "brokers 127.0.0.1:2"))
    assert "the same brokers" in check(source="<stream in>\n</stream>\n")
    assert "Kafka streams only" in check(destination="<stream out>\n</stream>\n")
    assert "revoke every partition" in check(
        source=stream("in", here + '\nrdkafka_options {"partition.assignment.strategy":"cooperative-sticky"}'))
    assert "not in a <buffer>" in check(more="<buffer>\n</buffer>")
    assert "@label of its own" in check(rest="<source>\n@type forward\n</source>\n")
    assert "a filter that joins" in check(rest="<filter **>\n@type concat\nkey n\nn_lines 2\n</filter>\n")
    assert "stream_sql source directly" in check(rest="<match q.*>\n@type null\n</match>\n")


def on_the_mock(kafka, tmp_path, sql, partitions=1, session_ms=45000):
    """The mock knows transactions, but keeps no offsets of theirs and hides no aborted row."""
    for topic in ("in", "out"):
        kafka.topic(topic, partitions)
    properties = {"session.timeout.ms": session_ms, "heartbeat.interval.ms": 300}
    options = f"brokers {kafka.brokers}\nrdkafka_options {json.dumps(properties)}"
    return stream("in", options) + stream("out", options) + query(tmp_path, "q", sql)


def test_rows_wait_while_a_transaction_fails_and_a_stop_does_not_wait_for_it(kafka, fleet, tmp_path):
    node = fleet.node("web", on_the_mock(kafka, tmp_path, COPY))
    kafka.kcat("-P", "-t", "in", stdin=numbered(range(3)))
    node.daemon.until(lambda: counter(node, "out_total") == 3)

    # Only the broker that leads the output refuses.
    kafka.mock("partition_set_leader", b"in", 0, 2)
    for _ in range(1000):
        kafka.mock("broker_push_request_error_rtts", 1, PRODUCE, c_size_t(1), TOPIC_AUTHORIZATION_FAILED, 0)
    kafka.kcat("-P", "-t", "in", stdin=numbered(range(3, 10)))
    is_failing_with(node, "Topic authorization failed")
    node.until(lambda now: [each["records"] for each in now["waiting"] if "transaction" in each["place"]] == [7])
    assert (counter(node, "waiting"), counter(node, "out_total")) == (7, 3)
    kafka.mock("partition_set_leader", b"out", 0, 3)
    node.daemon.until(lambda: counter(node, "out_total") == 10)
    node.only()
    assert {row["n"] for row in committed_rows(kafka, "out")} == set(range(10))

    for _ in range(10):
        kafka.delay(3, PRODUCE, seconds=600)
    kafka.kcat("-P", "-t", "in", stdin=numbered([10]))
    node.daemon.until(lambda: counter(node, "waiting") == 1)
    for broker in (1, 2, 3):
        kafka.mock("broker_set_down", broker)
    node.daemon.stop()


def test_a_rebalance_rolls_back_the_rows_that_wait_for_a_window(kafka, fleet, tmp_path):
    node = fleet.node("web", on_the_mock(kafka, tmp_path, COPY + sums("'9999' DAY(4)"), session_ms=4000))
    kafka.kcat("-P", "-t", "in", stdin=numbered(range(5)))
    node.daemon.until(lambda: counter(node, "waiting") == 5)
    kafka.refuse(HEARTBEAT, REBALANCE_IN_PROGRESS, times=1)
    node.daemon.until(lambda: counter(node, "dropped_total", reason="rolled_back") >= 5)
    node.daemon.until(lambda: counter(node, "waiting") == 5)
    assert not having(node.status()["incidents"], status="dropping")
    node.daemon.stop()
    assert committed_rows(kafka, "out") == []


def test_once_commits_more_rows_than_may_wait_at_a_time(kafka, configure, lagline, tmp_path):
    configure(on_the_mock(kafka, tmp_path, COPY.replace('"n"', '"n", "text"') + sums("'9999' DAY(4)"), partitions=24))
    kafka.kcat("-P", "-t", "in", "-X", "sticky.partitioning.linger.ms=0",
               stdin="".join(json.dumps({"key": 0, "n": n, "text": "x" * 50_000}) + "\n" for n in range(400)))
    lagline("-c", "lagline.conf", "--once")
    rows = committed_rows(kafka, "out")
    assert {row["n"] for row in rows if "text" in row} == set(range(400))
    counts = {row["n"]: row["records"] for row in rows if "records" in row}
    assert sum(counts.values()) == 400 and len(counts) > 1


@pytest.fixture(scope="module")
def cluster(root, tmp_path_factory, certificates):
    if "LAGLINE_SANITIZED" in os.environ:
        pytest.skip("the mock's tests run the same code")
    # A killed broker is replaced, and may come back, only when its session is over.
    settings = {"broker.session.timeout.ms": 6000, "broker.heartbeat.interval.ms": 500,
                "transaction.state.log.num.partitions": 3,
                "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000}
    with KafkaCluster(root, "4.1.0", 3, tmp_path_factory.mktemp("kafka"), certificates, settings) as running:
        yield running


@pytest.mark.services
def test_a_missing_acl_for_transactions_is_named(cluster, fleet, tmp_path):
    source, destination = cluster.topic(partitions=1), cluster.topic(partitions=1)
    for acl in ((READ, TOPIC, source), (WRITE, TOPIC, destination), (READ, GROUP, "acl")):
        cluster.grant(*acl)
    options = cluster.options("password")
    node = fleet.node("web", stream("in", options, source) + stream("out", options, destination)
                      + query(tmp_path, "acl", COPY))
    is_failing_with(node, "cannot start as lagline-acl-")
    is_failing_with(node, "Transactional Id authorization failed")


@pytest.mark.services
def test_without_transactions_a_member_that_comes_back_does_not_set_the_offsets_back(cluster, fleet, tmp_path):
    source, destination = cluster.topic(partitions=1), cluster.topic(partitions=1)
    config = (stream("in", cluster.options(), source) + stream("out", cluster.options(), destination)
              + query(tmp_path, "back", sums("'9999' DAY(4)"), more=""))
    node = fleet.node("web", config)

    def has_read(count):
        return node.daemon.metric("lagline_plugin_records_in_total", plugin_id="back") == count
    cluster.until(lambda: kafka_admin.committed(cluster.brokers, "back", source) == 0)
    cluster.kcat("-P", "-t", source, stdin=numbered(range(10)))
    node.daemon.until(lambda: has_read(10))
    (tmp_path / "lagline.conf").write_text(config + "<system>\nroot_dir data\n</system>")
    with node.frozen():
        subprocess.run([node.binary, "-c", "lagline.conf", "--once"], cwd=tmp_path, check=True, timeout=DEADLINE)
        cluster.until(lambda: kafka_admin.committed(cluster.brokers, "back", source) == 10)
    node.daemon.until(lambda: node.daemon.log().count("was assigned 1 partitions") >= 2)
    cluster.kcat("-P", "-t", source, stdin=numbered([10]))
    node.daemon.until(lambda: has_read(11))
    node.daemon.stop()
    assert kafka_admin.committed(cluster.brokers, "back", source) == 10


class Feed:
    """Writes the records once each, a share of them during each step of a test."""

    def __init__(self, cluster, topic, steps):
        self.share, self.allowed, self.hurries = -(-RECORDS // steps), 0, False
        self.kcat = subprocess.Popen(
            ["kcat", "-q", "-P", "-E", "-b", cluster.brokers, "-t", topic, "-X", "enable.idempotence=true",
             "-X", "sticky.partitioning.linger.ms=0", "-X", "linger.ms=100", "-X", "message.timeout.ms=0"],
            stdin=subprocess.PIPE, text=True)
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self):
        written = 0
        while written < RECORDS and self.kcat.poll() is None:
            end = RECORDS if self.hurries else min(written + self.share // 100 + 1, self.allowed, RECORDS)
            self.kcat.stdin.write(numbered(range(written, end)))
            self.kcat.stdin.flush()
            written = end
            time.sleep(0.1)

    def next_step(self):
        self.allowed += self.share
        time.sleep(1 + random.random())

    def finish(self):
        self.hurries = True
        self.thread.join()
        self.kcat.stdin.close()
        assert self.kcat.wait(5 * DEADLINE) == 0

    def stop(self):
        self.kcat.kill()
        self.kcat.wait()


@pytest.mark.services
def test_windows_add_up_while_daemons_and_brokers_are_killed(cluster, fleet, tmp_path):
    source, windows, copies = cluster.topic(partitions=12), cluster.topic(partitions=3), cluster.topic(partitions=3)
    options = cluster.options(properties={"transaction.timeout.ms": 10000, "reconnect.backoff.max.ms": 1000})
    config = (stream("in", options, source) + stream("out", options, windows) + stream("copies", options, copies)
              + query(tmp_path, "sums", sums(), more="exactly_once true\npartition_key key")
              + query(tmp_path, "copy", COPY, output="copies"))
    nodes = [fleet.node(f"worker{number}", config) for number in range(3)]

    def share_the_topic():
        def has_its_share(node, group):
            changes = [line for line in node.daemon.log().splitlines() if group in line and "partitions" in line
                       and ("was assigned" in line or "gave up" in line)]
            return changes and "was assigned 4 partitions" in changes[-1]
        cluster.until(lambda: all(has_its_share(node, group) for node in nodes for group in ("sums", "copy")))
    share_the_topic()
    feed = fleet.keep(Feed(cluster, source, steps=3 * ROUNDS + 1))
    for turn in range(ROUNDS):
        victim, sleeper, witness = (nodes[(turn + each) % 3] for each in range(3))
        feed.next_step()
        victim.daemon.kill()
        victim.start()
        share_the_topic()

        # It wakes up with open windows, or in a transaction, for partitions that others have taken over.
        feed.next_step()
        before = len(witness.daemon.log())
        with sleeper.frozen():
            witness.daemon.until(lambda: witness.daemon.log()[before:].count("was assigned 6 partitions") >= 2)
        share_the_topic()

        feed.next_step()
        broker = cluster.nodes[turn % 3]
        cluster.kill(broker)
        cluster.until(lambda: len(cluster.metadata().get("brokers", [])) == 2 or time.sleep(0.5))
        cluster.start(broker)
        cluster.until(lambda: cluster.is_whole() or time.sleep(0.5))
        share_the_topic()
    feed.finish()

    cluster.until(lambda: sum(row["records"] for row in committed_rows(cluster, windows)) >= RECORDS or time.sleep(1))
    cluster.until(lambda: len(committed_rows(cluster, copies)) >= RECORDS or time.sleep(1))
    for node in nodes:
        node.daemon.stop()
    # This would repeat any record whose offset was not committed with its row.
    subprocess.run([witness.binary, "-c", "lagline.conf", "--once"], cwd=witness.folder, check=True,
                   timeout=2 * DEADLINE)
    expected, found = Counter(), Counter()
    for n in range(RECORDS):
        expected.update({(n % KEYS, "records"): 1, (n % KEYS, "n"): n})
    for row in committed_rows(cluster, windows):
        found.update({(row["key"], column): row[column] for column in ("records", "n")})
    assert found == expected
    assert sorted(row["n"] for row in committed_rows(cluster, copies)) == list(range(RECORDS))
    logs = "".join(path.read_text() for path in tmp_path.glob("worker*/run*.err"))
    print(json.dumps({"records": RECORDS, "rounds": ROUNDS, "revocations": logs.count("gave up"),
                      "failed transactions logged": logs.count("a Kafka transaction fails")}))
