"""Kafka: beside kcat, through fluentd's plugins, and shared between daemons that fail."""
import json
import threading
import time

import pytest

from configs import TAIL, WRITE
from fleet import ago, having, tail
from main_job import append, line
from running import json_lines

ONCE = ("-c", "lagline.conf", "--once")
PRINT = """
<match **>
  @type stdout
  format json
  include_tag_key true
</match>
"""


def stream(kafka):
    return f"""
        <stream logs>
          @type kafka
          {kafka.options()}
        </stream>
    """


def test_kcat_reads_what_lagline_produced_and_the_reverse(kafka, configure, lagline, tmp_path):
    kafka.topic("logs")
    kafka.kcat("-P", "-t", "logs", "-K", "|", "-X", "partitioner=murmur2_random",
               stdin='u5|{"from":"kcat"}\nu5|plain\n')
    configure(stream(kafka) + """
        <source>
          @type stream
          stream logs
          tag read.*
        </source>
    """ + WRITE + PRINT)
    append(tmp_path / "app.log", [5])
    written = json.loads((tmp_path / "app.log").read_text())
    assert json_lines(lagline(*ONCE).stdout) == [
        {"from": "kcat", "tag": "read.logs"}, {"message": "plain", "tag": "read.logs"}, {**written, "tag": "read.app"}]
    messages = json_lines(kafka.kcat("-C", "-t", "logs", "-e", "-J"))
    assert len({message["partition"] for message in messages}) == 1
    assert (messages[-1]["key"], json.loads(messages[-1]["payload"])) == ("u5", written)


def test_commands_read_a_kafka_stream(kafka, configure, lagline, stored):
    kafka.topic("logs", partitions=3)
    configure(stream(kafka))
    assert stored() == []
    kafka.kcat("-P", "-t", "logs", "-p", "0", "-H", "lagline.tag=app", stdin="".join(map(line, range(50))))
    kafka.kcat("-P", "-t", "logs", "-p", "2", "-k", "key", stdin="plain\n")
    assert sorted(row.get("n", -1) for row in stored("logs")) == list(range(-1, 50))
    row, = stored("--shard", "2", "--metadata")
    assert (row["sequence_number"], row["partition_key"], row["data"]) == ("0", "key", {"message": "plain"})
    report = lagline("latency", "-c", "lagline.conf", "--stamp", "event=ts", "--format", "json").stdout
    assert sum(row["count"] for row in json_lines(report)) == 51

    for broker in (1, 2, 3):
        kafka.mock("broker_set_down", broker)
    failure = lagline("stream", "cat", "-c", "lagline.conf", status=1).stderr
    assert "cannot read topic logs" in failure and "Connection refused" in failure


def test_a_query_reads_the_partitions_in_the_order_of_time(kafka, configure, lagline, stored, tmp_path):
    kafka.topic("logs", partitions=3)
    configure(stream(kafka))
    for n in range(9):
        kafka.kcat("-P", "-t", "logs", "-p", str(n % 3), stdin=f'{{"n":{n}}}\n')
    (tmp_path / "q.sql").write_text("CREATE PUMP P AS INSERT INTO O SELECT STREAM n, SHARD_ID AS shard, "
                                    "ROWTIME = APPROXIMATE_ARRIVAL_TIME AS on_time FROM SOURCE_SQL_STREAM_001;")
    arrivals = [row["arrival"] for row in stored("--metadata")]
    result = lagline("query", "q.sql", "-c", "lagline.conf", "--to", arrivals[8])
    assert [tuple(row.values()) for row in json_lines(result.stdout)] == [
        (n, f"shardId-{n % 3:012}", True) for n in range(8)]
    result = lagline("query", "-e", "SELECT count(*) AS c, max(n) AS n FROM input", "-c", "lagline.conf",
                     "--to", arrivals[8])
    assert json_lines(result.stdout) == [{"c": 8, "n": 7}]


def test_fluentds_kafka_plugins(kafka, configure, lagline, tmp_path):
    for topic in ("usual", "special"):
        kafka.topic(topic)
    configure(TAIL + f"""
        <match app>
          @type kafka2
          {kafka.options()}
          default_topic usual
          exclude_topic_key true
          exclude_message_key true
          headers_from_record {{"trace":"$.span.id"}}
          use_event_time true
          max_send_limit_bytes 2000
          <format>
            @type json
          </format>
        </match>""")
    records = [{"n": 0, "message_key": "k", "partition": 4, "time": 1700000000.25, "span": {"id": 9}},
               {"n": 1, "topic": "special", "partition_key": "p"}, {"n": 2, "topic": "special", "big": "x" * 3000}]
    (tmp_path / "app.log").write_text("".join(json.dumps(record) + "\n" for record in records))
    assert "1 of a chunk's 2 records are refused: Broker: Message size too large" in lagline(*ONCE).stderr
    assert '"n":2' in next((tmp_path / "data" / "backup").rglob("*.jsonl")).read_text()
    assert kafka.kcat("-C", "-t", "usual", "-e", "-f", "%k %p %T %h %s") == (
        'k 4 1700000000250 trace=9 {"n":0,"partition":4,"span":{"id":9}}')
    kafka.kcat("-P", "-t", "special", "-K", "|", stdin="p|not JSON\n")
    assert len(set(kafka.kcat("-C", "-t", "special", "-e", "-f", "%p\n").split())) == 1

    configure(f"""
        <source>
          @type kafka_group
          {kafka.options()}
          consumer_group g
          topics usual, /^spec/
          add_prefix k
          add_headers true
        </source>
        {PRINT}<label @ERROR>
        {PRINT}</label>
    """)
    rows = json_lines(lagline(*ONCE).stdout)
    assert sorted((row["tag"], str(row.get("n")), row.get("trace"), row.get("unmatched_line")) for row in rows) == [
        ("k.special", "1", None, None), ("k.special", "None", None, "not JSON"), ("k.usual", "0", "9", None)]
    assert lagline(*ONCE).stdout == ""


def test_two_daemons_share_a_topic_while_one_is_killed_and_a_broker_fails(kafka, start, tmp_path):
    kafka.topic("logs")
    kafka.mock("coordinator_set", b"group", b"count", 1)
    kafka.mock("coordinator_set", b"group", b"report", 1)
    readers = """
        <source>
          @type stream_sql
          @id count
          stream logs
          files ../q.sql
        </source>
        <source>
          @type latency
          @id report
          stream logs
          window 1s
          threshold 2s
          <stamp event>
            key ts
          </stamp>
        </source>
    """
    (tmp_path / "q.sql").write_text('CREATE STREAM S ("n" INTEGER); CREATE PUMP P AS INSERT INTO O ("n", "times") '
                                    'SELECT STREAM "n", COUNT(*) FROM S '
                                    'GROUP BY "n", STEP(ROWTIME BY INTERVAL \'2\' SECOND);')
    daemons = {}
    for name, job in (("one", readers + PRINT), ("two", readers + PRINT), ("writer", WRITE)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "lagline.conf").write_text(f"<system>\nroot_dir data\n</system>\n{stream(kafka)}{job}")
        daemons[name] = start(folder=tmp_path / name)
    one, two = daemons["one"], daemons["two"]
    written, done = [], threading.Event()

    def write():
        while not done.wait(0.005):
            with (tmp_path / "writer" / "app.log").open("a") as log:
                log.write(line(len(written)))
            written.append(1)

    def counted(daemon):
        return [row["n"] for row in daemon.rows() if "times" in row]
    writer = threading.Thread(target=write)
    writer.start()
    try:
        one.until(lambda: counted(one) and counted(two))
        one.kill()
        two.until(lambda: two.log().count("was assigned 6 partitions") >= 2 and two.rows()[-1].get("status") == "ok")
        before = len(two.rows())
        kafka.mock("broker_set_down", 2)
        time.sleep(4)
        kafka.mock("broker_set_up", 2)
        two.until(lambda: any(row.get("status") in ("late", "stalled") for row in two.rows()[before:]))
    finally:
        done.set()
        writer.join()
    two.until(lambda: set(counted(one) + counted(two)) == set(range(len(written))))
    assert "message.timestamp.type=LogAppendTime" in two.log()
    two.stop()


def test_a_missing_topic_is_a_stall_until_it_is_made(kafka, configure, start):
    unknown_topic = 3
    kafka.library.rd_kafka_mock_topic_set_error(kafka.cluster, kafka.topic("logs").encode(), unknown_topic)
    configure(stream(kafka) + """
        <source>
          @type latency
          stream logs
          window 1s
          threshold 2s
        </source>
    """ + PRINT)
    daemon = start()
    daemon.until(lambda: sum(row["status"] == "stalled" for row in daemon.rows()) >= 2)
    assert "logs" in daemon.rows()[-1]["reason"]
    kafka.library.rd_kafka_mock_topic_set_error(kafka.cluster, b"logs", 0)
    kafka.kcat("-P", "-t", "logs", stdin="{}\n")
    daemon.until(lambda: any(row["count"] == 1 for row in daemon.rows()))


def test_a_report_without_stamps_measures_from_the_event_if_it_can(kafka, configure, lagline, tmp_path):
    kafka.topic("logs")
    kafka.kcat("-P", "-t", "logs", stdin='{"service":"foreign"}\n')
    (tmp_path / "app.log").write_text(json.dumps({"service": "late", "ts": ago(1000)}) + '\n{"service":"undated"}\n')
    configure(stream(kafka) + tail() + """
        <source>
          @type latency
          stream logs
          window 365d
          threshold 10m
          group_by service
        </source>
        <match app>
          @type stream
          stream logs
        </match>
    """ + PRINT)
    rows = [row for row in json_lines(lagline(*ONCE).stdout) if row["count"]]
    assert {row["group"]["service"]: (row["status"], row["blame"]) for row in rows} == {
        "late": ("late", "event_to_stream"), "undated": ("unmeasured", None), "foreign": ("unmeasured", None)}


def test_an_outage_is_blamed_on_the_hop_where_the_records_wait(kafka, configure, start, lagline, tmp_path):
    kafka.topic("logs")
    latency = """
        <source>
          @type latency
          stream logs
          window 1s
          threshold 1s
          <stamp event>
          </stamp>
        </source>
    """
    configure(stream(kafka) + latency + WRITE + PRINT)
    assert "stream logs is not embedded" in lagline("stream", "list", "-c", "lagline.conf").stderr
    for broker in (1, 2, 3):
        kafka.mock("broker_set_down", broker)
    daemon = start()
    daemon.until(lambda: any(row["status"] == "stalled" for row in daemon.rows()))
    append(tmp_path / "app.log", range(5))
    daemon.until(lambda: daemon.rows()[-1]["blame"] == "event_to_stream")
    assert daemon.rows()[-1]["waiting"]["records"] == 5


def test_settings_that_would_lose_records_or_be_ignored_are_refused(configure, lagline):
    for option, why in (('rdkafka_options {"group.id":"g"}', "share the records"), ("keytab k", "needs a principal"),
                        ('rdkafka_options {"acks":1}', "acks is 1"), ("scram_mechanism sha256", "needs a username")):
        configure(f"""
            <stream logs>
              @type kafka
              brokers 127.0.0.1:1
              {option}
            </stream>
        """)
        assert why in lagline("-c", "lagline.conf", "--dry-run", status=1).stderr


def test_the_two_stage_example_adds_up(kafka, root, lagline, tmp_path):
    for topic in ("logs", "partial_counts"):
        kafka.topic(topic)
    kafka.kcat("-P", "-t", "logs", stdin="".join(line(n, status=200 + 300 * (n % 4 == 0)) for n in range(100)))
    environment = {"KAFKA_BROKERS": kafka.brokers, "XDG_STATE_HOME": str(tmp_path), "STATE_DIRECTORY": ""}
    lagline("-c", root / "conf/scale-out/worker.conf", "--once", env=environment)
    rows = json_lines(lagline("-c", root / "conf/scale-out/total.conf", "--once", env=environment).stdout)
    assert [sum(row[column] for row in rows) for column in ("requests", "errors")] == [100, 25]


def test_the_old_outputs_choose_a_topic_for_each_record(kafka, deliver):
    cases = [
        ("kafka", "output_include_tag true\noutput_include_time true", '{"a":1,"b":"x","time":86400,"tag":"app"}'),
        ("kafka", "output_data_type single_value\n<format>\nmessage_key b\nadd_newline false\n</format>", "x"),
        ("kafka_buffered", "output_data_type ltsv\nbuffer_type file\nflush_interval 3s", "a:1\tb:x"),
        ("kafka_buffered", "output_data_type attr:b,absent,a\noutput_include_tag true\noutput_include_time true\n"
                           "time_format %Y", "app\t1970\tx\t\t1")]
    stores = "".join(f"""
        <store>
          @type {kind}
          @id store{number}
          {kafka.options()}
          default_topic "#{{ENV['NOT_SET']}}"
          exclude_topic_key true
          {options}
        </store>""" for number, (kind, options, _) in enumerate(cases))
    topics = [kafka.topic(name, partitions=1) for name in ("app", "own")]
    record = {"a": 1, "b": "x", "time": 86400}
    deliver([record, {**record, "topic": "own"}], "@type copy" + stores)
    for topic in topics:
        assert set(kafka.kcat("-C", "-t", topic, "-e").splitlines()) == {message for _, _, message in cases}


def test_a_missing_topic_holds_up_no_other_and_the_verdict_quotes_the_broker(kafka, fleet):
    unknown_topic = 3
    present, missing = kafka.topic(partitions=1), kafka.topic(partitions=1)
    kafka.library.rd_kafka_mock_topic_set_error(kafka.cluster, missing.encode(), unknown_topic)
    node = fleet.node("web", TAIL + f"""
        <match app>
          @type kafka_buffered
          @id out
          brokers {kafka.brokers}
          rdkafka_options {{"topic.metadata.propagation.max.ms": 0}}
          <buffer>
            chunk_limit_records 1
            retry_wait 0.05
            retry_max_interval 0.2
          </buffer>
        </match>""")
    (node.folder / "app.log").write_text("".join(json.dumps({"topic": each}) + "\n" for each in (missing, present)))
    node.until(lambda now: any("Unknown topic" in each["reason"]
                               for each in having(now["incidents"], subject="out", cause="destination_refuses")))
    node.daemon.until(lambda: present in kafka.kcat("-C", "-t", present, "-e"))


@pytest.mark.parametrize("name, topic", [("kafka", "app-logs"), ("kafka_buffered", "app")])
def test_the_examples_of_the_old_outputs(kafka, run_example, name, topic):
    kafka.topic(topic, partitions=1)
    run_example(name, [{"n": 0}], KAFKA_BROKERS=kafka.brokers)
    assert set(kafka.kcat("-C", "-t", topic, "-e").splitlines()) == {'{"n":0}'}
