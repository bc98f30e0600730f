"""What lagline does when Kafka refuses, is slow or is gone. The mock cluster injects the faults."""
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

import kafka_admin
from configs import TAIL
from fleet import having
from running import json_lines

# The protocol's numbers for requests, and for errors.
PRODUCE, FETCH, OFFSET_COMMIT, OFFSET_FETCH, JOIN_GROUP, HEARTBEAT = 0, 1, 8, 9, 11, 12
MESSAGE_TOO_LARGE, TOPIC_AUTHORIZATION_FAILED, GROUP_AUTHORIZATION_FAILED, FENCED_INSTANCE_ID = 10, 29, 30, 82
REBALANCE_IN_PROGRESS = 27

PRINT = "<match **>\n@type stdout\nformat json\n</match>\n"


def source(kafka, topics="logs", group="g", more="", **properties):
    """Its session is long enough for a busy machine. The mock makes every rebalance but the first last as long."""
    properties = {"session.timeout.ms": 45000, "heartbeat.interval.ms": 300, "fetch.wait.max.ms": 100,
                  **{name.replace("_", "."): value for name, value in properties.items()}}
    return f"""
        <source>
          @type kafka_group
          @id {group}
          brokers {kafka.brokers}
          rdkafka_options {json.dumps(properties)}
          consumer_group {group}
          topics {topics}
          {more}
        </source>
    """


def write(kafka, numbers, *arguments, topic="logs", padding=""):
    kafka.kcat("-P", "-t", topic, *arguments, stdin="".join(f'{{"n":{n}{padding}}}\n' for n in numbers))


def numbers(rows):
    return sorted(row["n"] for row in rows)


def stalled_by(node, words):
    """The incident opens only once the fault has lasted for late_after."""
    node.until(lambda now: any(words in problem for problem in now["problems"]) and any(
        words in each["reason"] for each in having(now["incidents"], cause="cannot_read", until=None)), exit_status=3)


def test_a_refused_join_fetch_or_commit_is_a_stall_while_it_lasts_and_so_is_being_fenced(kafka, fleet):
    kafka.topic("logs", partitions=1)
    write(kafka, [0])
    kafka.refuse(JOIN_GROUP, GROUP_AUTHORIZATION_FAILED)
    kafka.refuse(FETCH, TOPIC_AUTHORIZATION_FAILED)
    kafka.refuse(OFFSET_COMMIT, GROUP_AUTHORIZATION_FAILED)
    node = fleet.node("web", source(kafka) + PRINT, late_after=1.2)
    stalled_by(node, "JoinGroup failed: Broker: Group authorization failed")
    kafka.allow(JOIN_GROUP)
    stalled_by(node, "Topic authorization failed")
    kafka.allow(FETCH)
    stalled_by(node, "cannot commit offsets: Broker: Group authorization failed")
    # After ten warnings, the log shows only one every ten seconds.
    node.daemon.until(lambda: "cannot commit offsets" in node.daemon.log())
    kafka.allow(OFFSET_COMMIT)
    node.only()
    node.daemon.until(lambda: kafka_admin.committed(kafka.brokers, "g", "logs") == 1)
    assert numbers(node.daemon.rows()) == [0]

    kafka.refuse(HEARTBEAT, FENCED_INSTANCE_ID, times=1)
    stalled_by(node, "until lagline is restarted")
    node.daemon.stop()


def test_a_slow_acknowledgement_while_a_broker_is_down_repeats_nothing(kafka, fleet):
    kafka.topic("logs", partitions=2)
    kafka.mock("broker_set_down", 2)
    kafka.delay(1, PRODUCE, seconds=4)
    node = fleet.node("web", TAIL + f"""
        <match app>
          @type kafka2
          @id out
          {kafka.options()}
          default_topic logs
          idempotent true
          <buffer>
            flush_interval 0.1s
            retry_wait 0.05
          </buffer>
        </match>""")
    (node.folder / "app.log").write_text("".join(f'{{"n":{n},"partition":{n % 2}}}\n' for n in range(100)))
    node.daemon.until(lambda: "Connection refused" in node.daemon.log())
    # A producer that has sent nothing gives up after three seconds.
    node.lets_pass(3.5)
    kafka.mock("broker_set_up", 2)
    node.daemon.until(lambda: node.daemon.metric("lagline_plugin_records_out_total", plugin_id="out") == 100)
    assert numbers(json_lines(kafka.kcat("-C", "-t", "logs", "-e"))) == list(range(100))


def test_a_slow_look_up_does_not_replay_the_topic_and_a_stop_does_not_wait_for_lost_brokers(kafka, configure, start):
    kafka.topic("logs", partitions=3)
    write(kafka, range(100))
    kafka.mock("coordinator_set", b"group", b"g", 1)
    kafka.delay(1, OFFSET_FETCH, seconds=3.5)
    configure(source(kafka, more="start_from_beginning false", fetch_wait_max_ms=0, session_timeout_ms=20000) + PRINT)
    daemon = start().ready()
    for partition in range(3):
        write(kafka, [100 + partition], "-p", str(partition))
    daemon.until(lambda: numbers(daemon.rows())[-3:] == [100, 101, 102])
    assert len(daemon.rows()) == 3

    for broker in (1, 2, 3):
        kafka.mock("broker_set_down", broker)
    daemon.until(lambda: "Connection refused" in daemon.log())
    # Time for it to start asking them whether they are back.
    time.sleep(1.2)
    daemon.process.terminate()
    # A commit that is under way may take a session. A request to a lost broker would take a minute.
    assert daemon.process.wait(45) == 0


def test_a_blocked_member_knows_its_backlog_holds_little_of_it_and_lets_its_group_rebalance(kafka, start, lagline,
                                                                                            tmp_path):
    total = 420_000
    kafka.topic("logs", partitions=64)
    kafka.kcat("-P", "-t", "logs", "-X", "sticky.partitioning.linger.ms=0", "-X", "linger.ms=500",
               "-X", f"queue.buffering.max.messages={total}", stdin=(json.dumps({"text": "x" * 90}) + "\n") * total)

    def blocked_member(name):
        """Nothing reads its output."""
        (tmp_path / name).mkdir()
        (tmp_path / name / "lagline.conf").write_text(
            source(kafka, session_timeout_ms=4000) + PRINT + "<system>\nroot_dir data\nmemory_limit 4m\n</system>")
        return start(folder=tmp_path / name, stdout=subprocess.PIPE).ready()

    def waiting():
        time.sleep(0.1)
        status = json.loads(lagline("status", "--json", "--root-dir", "one/data", status=None).stdout or "{}")
        return sum(each["records"] or 0 for each in status.get("waiting", []) if "topics of g" in each["place"])
    one = blocked_member("one")
    one.until(lambda: total - 50_000 < waiting() < total)
    if "LAGLINE_SANITIZED" not in os.environ:
        memory = re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{one.process.pid}/status").read_text())
        assert int(memory[1]) < 48 << 10
    two = blocked_member("two")
    one.until(lambda: all("was assigned 32 partitions" in each.log() for each in (one, two)))


def test_expired_records_and_offset_resets_are_counted_and_are_incidents(kafka, fleet):
    for topic in ("app-1", "app-x", "anew"):
        kafka.topic(topic, partitions=1)
    # The mock keeps 5 MiB of a partition.
    write(kafka, range(70), topic="app-1", padding=',"text":"' + "x" * 100_000 + '"')
    kept = len(kafka.kcat("-C", "-t", "app-1", "-e", "-f", "%o\n").split())
    kafka_admin.commit(kafka.brokers, "behind", "app-1", 2)
    for topic in ("app-x", "anew"):
        write(kafka, range(3), topic=topic)
    kafka_admin.commit(kafka.brokers, "ahead", "anew", 500)
    node = fleet.node("web", source(kafka, r"/app-\d+/", "behind") + source(kafka, "anew", "ahead")
                      + "<match **>\n@type null\n</match>")
    node.until(lambda now: having(now["incidents"], status="dropping", subject="behind", cause="expired")
               and having(now["incidents"], status="dropping", subject="ahead", cause="offset_reset"))
    metric = node.daemon.metric
    node.daemon.until(lambda: [metric("lagline_plugin_records_out_total", plugin_id=each)
                               for each in ("behind", "ahead")] == [kept, 3])
    assert metric("lagline_plugin_records_dropped_total", reason="expired") == 70 - 2 - kept > 0
    assert metric("lagline_plugin_events_total", event="offset_reset") == 2


def test_commits_do_not_queue_up_in_front_of_the_heartbeats(kafka, configure, start):
    kafka.topic("logs", partitions=1)
    write(kafka, range(40), padding=',"text":"' + "x" * 100_000 + '"')
    kafka.mock("coordinator_set", b"group", b"g", 2)
    for _ in range(100):
        kafka.delay(2, OFFSET_COMMIT, seconds=600)
    configure(source(kafka) + "<source>\n@type prometheus\nport 0\n</source>\n<match **>\n@type null\n</match>")
    daemon = start()
    daemon.until(lambda: daemon.metric("lagline_plugin_records_out_total", plugin_id="g") == 40)
    daemon.until(lambda: kafka.faults_left(2, OFFSET_COMMIT) < 100)
    assert kafka.faults_left(2, OFFSET_COMMIT) >= 97


def test_a_commit_that_a_rebalance_refuses_is_made_after_it(kafka, configure, start):
    kafka.topic("logs", partitions=1)
    write(kafka, range(5))
    kafka.refuse(OFFSET_COMMIT, REBALANCE_IN_PROGRESS)
    configure(source(kafka, session_timeout_ms=4000) + PRINT)
    daemon = start()
    daemon.until(lambda: len(daemon.rows()) == 5)
    kafka.refuse(HEARTBEAT, REBALANCE_IN_PROGRESS, times=1)
    daemon.until(lambda: daemon.log().count("was assigned 1 partitions") >= 2)
    kafka.allow(OFFSET_COMMIT)
    daemon.until(lambda: kafka_admin.committed(kafka.brokers, "g", "logs") == 5)
    assert numbers(daemon.rows()) == list(range(5))


def test_a_batch_that_is_too_large_is_sent_in_parts(kafka, deliver, set_aside):
    kafka.topic("logs", partitions=1)
    kafka.refuse(PRODUCE, MESSAGE_TOO_LARGE, times=2)
    log = deliver([{"n": n} for n in range(5000)], f"""
        @type kafka2
        brokers {kafka.brokers}
        rdkafka_options {{"linger.ms": 60000}}
        default_topic logs""")
    assert set_aside() == []
    assert numbers(json_lines(kafka.kcat("-C", "-t", "logs", "-e"))) == list(range(5000))
    assert "batch.size is now 250000" in log


@pytest.mark.parametrize("output, protocol", [("rdkafka2", "sasl_plaintext"), ("kafka2", "sasl_ssl"),
                                              ("rdkafka2\nsasl_over_ssl true", "sasl_ssl")])
def test_only_rdkafka2_logs_in_without_tls_by_default(kafka, configure, start, tmp_path, output, protocol):
    (tmp_path / "app.log").write_text("{}\n")
    for broker in (1, 2, 3):
        kafka.mock("broker_set_down", broker)
    configure(TAIL + f"""
        <match app>
          @type {output}
          brokers {kafka.brokers}
          default_topic logs
          username u
          password p
          <buffer>
            flush_mode immediate
          </buffer>
        </match>""")
    daemon = start()
    assert daemon.until(lambda: re.search(r"(\w+)://127\.0\.0\.1", daemon.log()))[1] == protocol
    assert ("logging in without TLS" in daemon.log()) == (protocol == "sasl_plaintext")
