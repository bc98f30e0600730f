"""Kafka's own brokers: the stream contract under each kind of login, and what the mock does not enforce."""
import os

import pytest

import kafka_admin
import test_stream_contract as contract
from fleet import having
from kafka_admin import DESCRIBE, GROUP, READ, TOPIC, WRITE
from kafka_cluster import KafkaCluster
from main_job import line
from running import json_lines
from shared_report import check_that_all_name_a_delay_on_one_worker

pytestmark = [pytest.mark.services,
              pytest.mark.skipif("LAGLINE_SANITIZED" in os.environ, reason="the mock's tests run the same code")]
PRINT = "<match **>\n@type stdout\nformat json\n</match>"


@pytest.fixture(scope="module")
def cluster(root, tmp_path_factory, certificates):
    with KafkaCluster(root, "4.1.0", 3, tmp_path_factory.mktemp("kafka"), certificates) as running:
        yield running


@pytest.fixture(scope="module")
def kafka_3(root, tmp_path_factory, certificates):
    with KafkaCluster(root, "3.9.1", 1, tmp_path_factory.mktemp("kafka"), certificates) as running:
        yield running


@pytest.fixture(params=["none", "certificate", "password", "scram"])
def job(request, configure, tmp_path):
    """Its user has only the ACLs that the manual asks for."""
    login = request.param
    cluster = request.getfixturevalue("kafka_3" if login == "scram" and kafka_admin.has_old_scram() else "cluster")
    topic = cluster.topic(settings={"message.timestamp.type": "CreateTime" if login == "none" else "LogAppendTime"})
    for operation in (READ, WRITE):
        cluster.grant(operation, TOPIC, topic)
    for consumer in ("plain", "sql", "report", "late"):
        cluster.grant(READ, GROUP, f"{topic}-{consumer}")
    cluster.settle()
    return contract.job_on(f"@type kafka\ntopic {topic}\n{cluster.options(login)}", topic, configure, tmp_path)


def reader(cluster, topic, login="none"):
    return (f"<source>\n@type kafka_group\n@id in\n{cluster.options(login)}\nconsumer_group {topic}\ntopics {topic}\n"
            f"</source>\n{PRINT}")


def numbered(count):
    return "".join(f'{{"n":{n}}}\n' for n in range(count))


def test_each_missing_acl_is_named_until_it_is_granted(cluster, fleet):
    topic = cluster.topic(partitions=1)
    cluster.kcat("-P", "-t", topic, stdin=numbered(3))
    node = fleet.node("web", reader(cluster, topic, "password"))

    def is_stalled_by(words):
        node.until(lambda now: any(words in each["reason"]
                                   for each in having(now["incidents"], cause="cannot_read", until=None)))
    is_stalled_by("Group authorization failed")
    cluster.grant(READ, GROUP, topic)
    is_stalled_by(f"{topic}: Broker: Topic authorization failed")
    cluster.grant(DESCRIBE, TOPIC, topic)
    is_stalled_by(f"{topic} [0]: Fetch from broker")
    cluster.grant(READ, TOPIC, topic)
    node.daemon.until(lambda: len(node.daemon.rows()) == 3)
    node.only()


def test_only_the_records_that_a_topic_refuses_are_set_aside(cluster, deliver, set_aside):
    topic = cluster.topic(partitions=1, settings={"max.message.bytes": 20000, "cleanup.policy": "compact"})
    records = [{"n": n, "message_key": str(n)} for n in range(5000)]
    records[1234]["large"] = "x" * 30000
    del records[4321]["message_key"]
    deliver(records, f"@type kafka2\n{cluster.options()}\ndefault_topic {topic}\nidempotent true")
    assert sorted(record["n"] for record in set_aside()) == [1234, 4321]
    stored = json_lines(cluster.kcat("-C", "-t", topic, "-e"))
    assert sorted(record["n"] for record in stored) == [n for n in range(5000) if n not in (1234, 4321)]


def test_records_that_were_deleted_unread_are_counted(cluster, configure, lagline):
    topic = cluster.topic(partitions=1)
    cluster.kcat("-P", "-t", topic, stdin=numbered(100))
    kafka_admin.commit(cluster.brokers, topic, topic, 10)
    kafka_admin.delete_records(cluster.brokers, topic, before=70)
    configure(reader(cluster, topic))
    result = lagline("-c", "lagline.conf", "--once")
    assert result.stdout == numbered(100)[len(numbered(70)):]
    assert "60 records dropped in all: expired" in result.stderr


def test_rdkafka2_logs_in_without_tls_unless_it_has_an_authority(cluster, deliver):
    topic = cluster.topic(partitions=1)
    cluster.grant(WRITE, TOPIC, topic)
    cluster.settle()
    for login in ("password_without_tls", "password"):
        deliver([{"login": login}], f"@type rdkafka2\n{cluster.options(login)}\ndefault_topic {topic}")
    assert [row["login"] for row in json_lines(cluster.kcat("-C", "-t", topic, "-e"))] == [
        "password_without_tls", "password"]


def test_commands_need_no_group_and_read_a_range_of_time(cluster, configure, lagline, stored, tmp_path):
    topic = cluster.topic(partitions=3, settings={"message.timestamp.type": "LogAppendTime"})
    configure(f"<stream logs>\n@type kafka\ntopic {topic}\n{cluster.options('password')}\n</stream>")
    assert "Topic authorization failed" in lagline("stream", "cat", "-c", "lagline.conf", status=1).stderr
    cluster.grant(READ, TOPIC, topic)
    cluster.settle()
    for partition, count in ((0, 1), (0, 20), (1, 300), (1, 4000)):
        cluster.kcat("-P", "-t", topic, "-p", str(partition), stdin="".join(map(line, range(count))))
    arrivals = sorted(row["arrival"] for row in stored("--metadata"))
    assert len(arrivals) == 4321
    report = lagline("latency", "-c", "lagline.conf", "--stamp", "event=ts", "--format", "json",
                     "--from", arrivals[1], "--to", arrivals[321]).stdout
    assert sum(row["count"] for row in json_lines(report)) == 320
    (tmp_path / "q.sql").write_text("CREATE PUMP P AS INSERT INTO O SELECT STREAM COUNT(*) AS records FROM "
                                    "SOURCE_SQL_STREAM_001 AS s GROUP BY STEP(s.ROWTIME BY INTERVAL '1' HOUR);")
    windows = lagline("query", "q.sql", "-c", "lagline.conf", "--from", arrivals[1], "--to", arrivals[321]).stdout
    assert sum(row["RECORDS"] for row in json_lines(windows)) == 320


def test_all_workers_of_a_group_name_a_delay_on_one(cluster, fleet):
    check_that_all_name_a_delay_on_one_worker(cluster, fleet, partitions=12)


@pytest.mark.skipif(not kafka_admin.has_old_scram(), reason="this librdkafka can log in")
def test_scram_to_kafka_4_says_that_librdkafka_is_too_old(cluster, fleet):
    node = fleet.node("web", reader(cluster, "logs", "scram"))
    node.until(lambda now: any("needs librdkafka 2.6.1" in problem for problem in now["problems"]))


# pytest finds these here, and runs them with this file's job.
test_each_record_once = contract.test_every_consumer_gets_each_record_once_and_a_key_keeps_its_shard_and_order
test_consumers_resume = contract.test_consumers_resume_after_a_stop_and_a_kill_and_may_start_from_now
