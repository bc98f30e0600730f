"""What a <stream> promises, whichever back end it has."""
import uuid
from collections import defaultdict

import pytest

from main_job import append, distinct
from running import json_lines, wait_for
from services import Kafka, kinesis_client

JOB = """
<source>
  @type tail
  path app.log
  read_from_head true
  tag app
  format json
</source>
<source>
  @type prometheus
  port 0
</source>
<match app>
  @type stream
  stream logs
  partition_key user_id
</match>
<match **>
  @type stdout
  format json
</match>
"""
SQL = """
CREATE STREAM S ("n" INTEGER, "user_id" VARCHAR(8));
CREATE PUMP EACH_RECORD AS INSERT INTO PLACES ("n", "key", "shard", "number", "arrived")
SELECT STREAM "n", PARTITION_KEY, SHARD_ID, SEQUENCE_NUMBER, APPROXIMATE_ARRIVAL_TIME FROM S;
"""
COUNT = """
CREATE STREAM S ("n" INTEGER);
CREATE PUMP P AS INSERT INTO TOTALS ("records", "sum")
SELECT STREAM COUNT(*), SUM("n") FROM S GROUP BY STEP(ROWTIME BY INTERVAL '365' DAY(3));
"""


@pytest.fixture(params=["embedded", "kafka", pytest.param("kinesis", marks=pytest.mark.services)])
def job(request, configure, tmp_path):
    """Writes a config whose stream has the back end, and whose consumers have names that no other test's have."""
    name = f"lagline-test-{uuid.uuid4().hex}"
    if request.param == "embedded":
        stream = "shards 4"
    elif request.param == "kafka":
        kafka = Kafka(may_be_real=True)
        request.addfinalizer(kafka.close)
        stream = f"@type kafka\ntopic {kafka.topic(name)}\n{kafka.options()}"
    else:
        endpoint = request.getfixturevalue("kinesalite").endpoint
        client = kinesis_client(endpoint)
        client.create_stream(StreamName=name, ShardCount=4)
        wait_for(lambda: client.describe_stream(StreamName=name)["StreamDescription"]["Shards"], lambda: name)
        stream = f"@type kinesis\nstream_name {name}\nendpoint {endpoint}\npoll_interval 100ms"
    return job_on(stream, name, configure, tmp_path)


def job_on(stream, name, configure, tmp_path):
    (tmp_path / "places.sql").write_text(SQL)
    (tmp_path / "count.sql").write_text(COUNT)

    def write(**consumers):
        sources = "".join(f"""
            <source>
              @id {name}-{key}
              stream logs
              {text}
            </source>
        """
                          for key, text in consumers.items())
        configure(f"<stream logs>\n{stream}\n</stream>\n{sources}{JOB}")
    return write


def read_by(daemon, kind):
    return daemon.metric("lagline_plugin_records_in_total", type=kind)


def having(rows, key):
    return [row for row in rows if key in row]


def test_every_consumer_gets_each_record_once_and_a_key_keeps_its_shard_and_order(job, lagline, tmp_path):
    job(plain="@type stream\ntag plain", sql="@type stream_sql\nfiles places.sql",
        report="@type latency\nwindow 365d\nthreshold 10m\n<stamp event>\nkey ts\n</stamp>")
    append(tmp_path / "app.log", range(1500), text="東京 \"\\\n")
    rows = json_lines(lagline("-c", "lagline.conf", "--once").stdout)

    assert sorted(having(rows, "ts"), key=lambda row: row["n"]) == json_lines((tmp_path / "app.log").read_text())
    places = having(rows, "shard")
    assert sorted(row["n"] for row in places) == list(range(1500))
    by_key, by_shard = defaultdict(list), defaultdict(list)
    for row in places:
        by_key[row["key"]].append(row)
        by_shard[row["shard"]].append(int(row["number"]))
    assert len(by_key) == 97 and all(numbers == sorted(set(numbers)) for numbers in by_shard.values())
    for own in by_key.values():
        assert len({row["shard"] for row in own}) == 1 and own == sorted(own, key=lambda row: row["n"])
    report, = having(rows, "hops")
    assert (report["count"], report["status"], report["missing_stamp"]) == (1500, "ok", 0)
    assert int(report["oldest"]["sequence_number"]) in by_shard[report["oldest"]["shard"]]


def test_consumers_resume_after_a_stop_and_a_kill_and_may_start_from_now(job, start, lagline, tmp_path):
    consumers = {"plain": "@type stream\ntag plain", "sql": "@type stream_sql\nfiles count.sql"}
    job(**consumers)
    append(tmp_path / "app.log", range(100))
    first = start()
    first.until(lambda: len(first.rows()) == 100 and read_by(first, "stream_sql") == 100)
    first.stop()

    job(**consumers, late="@type latency\nwindow 365d\nstart_from now")
    second = start().ready()
    append(tmp_path / "app.log", range(100, 200))
    second.until(lambda: len(second.rows()) >= 100 and read_by(second, "latency") >= 100)
    assert sorted(row["n"] for row in second.rows()) == list(range(100, 200))
    second.kill()

    append(tmp_path / "app.log", range(200, 300))
    rows = json_lines(lagline("-c", "lagline.conf", "--once").stdout)
    assert len(distinct(first.rows() + second.rows() + having(rows, "ts"))) == 300
    assert having(rows, "sum") == [{"records": 300, "sum": sum(range(300))}]
    assert [row["count"] for row in having(rows, "hops")] == [200]
