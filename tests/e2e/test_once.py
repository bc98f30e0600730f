"""--once reads what is there, takes it all the way through, and exits."""
import json
from datetime import datetime, timedelta

import pytest

from main_job import append, totals
from running import json_lines

PRINT = """
<match **>
  @type stdout
  <format>
    @type json
  </format>
</match>
"""

TEXT_LOGS = r"""
<stream logs>
  shards 4
</stream>
<source>
  @type tail
  path app.log
  read_from_head true
  tag app
  <parse>
    @type regexp
    expression /^(?<ts>\S+ \S+) (?<level>\w+) \[(?<thread>[^\]]*)\] (?<message>.*)$/
  </parse>
</source>
<filter app>
  @type record_modifier
  <record>
    origin ${tag}/${record['level']}
  </record>
</filter>
<match app>
  @type stream
  stream logs
  partition_key thread
</match>
<source>
  @type stream_sql
  stream logs
  files oldest.sql
</source>
""" + PRINT

OLDEST = """
CREATE STREAM "IN" ("ts" VARCHAR(32));
CREATE PUMP "P" AS INSERT INTO "OUT" ("records", "oldest")
SELECT STREAM COUNT(*), MIN(CHAR_TO_TIMESTAMP('yyyy-MM-dd HH:mm:ss,SSS', "ts"))
FROM "IN" AS s GROUP BY STEP(s.ROWTIME BY INTERVAL '10' SECOND);
"""

# Each reader stands before its writer, and the tags between them are known only from the records.
CHAIN = "".join(f"<stream {name}>\n</stream>\n" for name in "abc") + """
<source>
  @type latency
  stream c
</source>
<source>
  @type stream
  stream b
  tag b.*
</source>
<source>
  @type stream
  stream a
  tag a.*
</source>
<source>
  @type tail
  path app.log
  read_from_head true
  tag app
  <parse>
    @type json
  </parse>
</source>
""" + "".join(f"""
<match {tag}>
  @type stream
  stream {name}
</match>
"""
              for tag, name in [("app", "a"), ("a.app", "b"), ("b.a.app", "c")]) + PRINT


@pytest.fixture
def once(lagline):
    return lambda: json_lines(lagline("-c", "lagline.conf", "--once").stdout)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_logs_without_a_final_newline(configure, once, stored, tmp_path, newline):
    times = [datetime(2015, 10, 18) - timedelta(milliseconds=1001 * n) for n in range(2000)]
    lines = [f"{time:%Y-%m-%d %H:%M:%S},{time.microsecond // 1000:03} INFO [thread {n % 31}] job {n}"
             for n, time in enumerate(times)]
    (tmp_path / "app.log").write_bytes(newline.join(lines).encode())
    (tmp_path / "oldest.sql").write_text(OLDEST)
    configure(TEXT_LOGS)

    rows = once()
    assert sum(row["records"] for row in rows) == 2000
    assert min(row["oldest"] for row in rows) == times[-1].isoformat(" ", "milliseconds")
    records = stored("--metadata")
    assert [record["data"]["message"] for record in records] == [f"job {n}" for n in range(2000)]
    assert {record["data"]["origin"] for record in records} == {"app/INFO"}
    assert len({record["shard"] for record in records}) == 4


def test_a_second_run_reads_only_what_is_new(main_job, once):
    log = main_job(window=10)
    append(log, range(30))
    assert totals(once()) == (30, 30)
    assert totals(once()) == (0, 0)
    append(log, range(5))
    assert totals(once()) == (5, 5)


def test_a_chain_of_streams_is_drained_to_its_end(configure, once, tmp_path):
    configure(CHAIN)
    (tmp_path / "app.log").write_text("".join(json.dumps({"n": n}) + "\n" for n in range(100)))
    assert totals(once()) == (0, 100)


def test_a_query_takes_over_the_position_of_a_plain_reader(configure, once, tmp_path):
    (tmp_path / "oldest.sql").write_text(OLDEST)
    query = "@type stream_sql\n  stream logs\n  files oldest.sql"
    for reader, count in [("@type stream\n  stream logs\n  tag copy", 3), (query, 2)]:
        configure(TEXT_LOGS.replace(query, reader + "\n  @id reader"))
        with (tmp_path / "app.log").open("a") as log:
            log.write("2015-10-18 18:01:47,978 INFO [main] job\n" * count)
        assert sum(row.get("records", 1) for row in once()) == count
