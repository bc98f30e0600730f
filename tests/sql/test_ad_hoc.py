"""lagline query -e over files: names, types, messages and limits."""
import json
import re
import subprocess

import pytest

RECORDS = """\
{"@timestamp":"2024-03-05T09:00:01Z","service":{"name":"cart"},"status":200,"ms":9,"stream":"out","userId":1}
{"@timestamp":"2024-03-05T19:00:31+09:00","service.name":"cart","status":"200","ms":7.50,"window":3,"zip":"007"}
{"@timestamp":1709632890,"service":{"name":"pay"},"status":500.0,"ms":"100","ok":true,"tags":["a"],"zip":7}
{"service":{"name":"pay"},"status":503,"ms":"n/a","late":1,"ok":"false","größe":2,"user-agent":"curl"}
"""


@pytest.fixture
def query(lagline):
    return lambda sql, *flags, stdin=RECORDS, status=0: lagline("query", "-e", sql, *flags, stdin=stdin, status=status)


def values(result):
    return [list(json.loads(line).values()) for line in result.stdout.splitlines()]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("sql, expected", [
    ("SELECT stream, userid, window FROM input LIMIT 2", [["out", 1, None], [None, None, 3]]),
    ('SELECT größe, "user-agent" FROM input WHERE late = 1;', [[2, "curl"]]),
    ("SELECT service.name, sum(status), avg(status) FROM input GROUP BY 1", [["cart", 400, 200], ["pay", 1003, 501.5]]),
    ("SELECT status, count(*) n FROM input GROUP BY status HAVING n > 1", [[200, 2]]),
    ("SELECT count(DISTINCT status), count(DISTINCT zip), sum(DISTINCT status) FROM input", [[3, 2, 1203]]),
    ("SELECT DISTINCT status FROM input", [[200], [500], [503]]),
    ("SELECT ms FROM input ORDER BY ms", [[7.5], [9], ["100"], ["n/a"]]),
    ("SELECT ms FROM input ORDER BY CAST(ms AS VARCHAR) LIMIT 2", [["100"], [7.5]]),
    ("SELECT late FROM input ORDER BY late NULLS LAST LIMIT 2", [[1], [None]]),
    ("SELECT min(ms), max(ms), sum(ms) FROM input WHERE IS_NUMBER(ms)", [[7.5, "100", 116.5]]),
    ("SELECT count(*), sum(CASE WHEN IS_NUMBER(ms) THEN ms END) FROM input", [[4, 116.5]]),
    ("SELECT first_value(tags) IGNORE NULLS, nth_value(ms, 3), every(ok) FROM input", [[["a"], "100", False]]),
    ("SELECT stddev_pop(status), approx_percentile(status, 0.5) FROM input WHERE status < 300", [[0, 200]]),
    ("SELECT ms / 2, round(ms / 7, 1), step(ms BY 5), mod(status, 7) FROM input WHERE ms <> 'n/a'",
     [[4.5, 1.3, 5, 4], [3.75, 1.1, 5, 4], [50, 14.3, 100, 3]]),
    ("SELECT count(*) / 8, 1024 * 1024 * 1024 * 4 FROM input", [[0.5, 2**32]]),
    ("SELECT count(*) FROM input WHERE status >= '1000'", [[0]]),
    ("SELECT zip FROM input WHERE zip = '7'", [[7]]),
    ("SELECT ms FROM input WHERE ok OR status IN ('503', 404)", [["100"], ["n/a"]]),
    ("SELECT upper(service.name) || status FROM input WHERE tags LIKE '%\"a\"%'", [["PAY500.0"]]),
    ("SELECT coalesce(tags, late, 'none'), nullif(status, 200) FROM input WHERE late IS DISTINCT FROM 1",
     [["none", None], ["none", None], [["a"], 500]]),
    ("SELECT count(*) FROM input WHERE @timestamp > '2024-03-05 10:01'", [[1]]),
    ("SELECT FLOOR(@timestamp TO HOUR) AS hour, count(*) FROM input GROUP BY hour ORDER BY hour DESC",
     [["2024-03-05 10:00:00.000", 2], ["2024-03-05 09:00:00.000", 1], [None, 1]]),
    ("SELECT floor(status / 100) AS status FROM input GROUP BY status ORDER BY floor(status / 100) DESC", [[5], [2]]),
    ("SELECT max(status) AS status FROM input GROUP BY service.name HAVING status > min(status)", [[503]]),
    ("SELECT count(*), max(ms) FROM input WHERE status = 0", [[0, None]]),
    ("SELECT status FROM input WHERE status = 0 GROUP BY 1", []),
])
def test_result(query, sql, expected):
    result = query(sql)
    assert (values(result), result.stderr) == (expected, "")


def test_records_and_names_keep_their_spelling(query):
    assert query("select * from INPUT").stdout == RECORDS
    named = query('SELECT service.name, Count( * ), max(ms) AS mostMs, 1 "a b" FROM input GROUP BY 1 LIMIT 1')
    assert named.stdout == '{"service.name":"cart","Count( * )":2,"mostMs":9,"a b":1}\n'
    assert query("SELECT b + 1 AS b, * FROM input", stdin='{"a":1,"b":2}').stdout == '{"b":3,"a":1}\n'
    assert values(query('SELECT id, ID, "Id" FROM input', stdin=lines({"ID": 1, "id": 2}, {"Id": 3}))) == [
        [2, 1, None], [3, 3, 3]]
    assert values(query("SELECT id, ID, sum(id), sum(ID), Up FROM input GROUP BY id, ID, up",
                        stdin=lines({"ID": 1, "id": 2, "up": 3}))) == [[2, 1, 2, 1, 3]]
    assert len(values(query("SELECT DISTINCT * FROM input", stdin=lines({"a": 1, "b": 2}, {"b": 2, "a": 1.0})))) == 1


def test_long_integers_lose_no_digit(query):
    numbers = [2**53 + 1, 2**53, 2**63 - 1, 2**63 - 2, 10**25 + 1, 10**25, -2**63]
    records = lines(*({"n": n} for n in numbers))
    assert values(query("SELECT n FROM input GROUP BY n ORDER BY n", stdin=records)) == [[n] for n in sorted(numbers)]
    assert values(query(f"SELECT n FROM input WHERE n IN ({2**53 + 1}, {10**25 + 1})", stdin=records)) == [
        [2**53 + 1], [10**25 + 1]]
    total = query(f"SELECT sum(n) FROM input WHERE n BETWEEN 0 AND {2**63}", stdin=records)
    assert values(total) == [[sum(numbers[:4])]]


def test_csv_is_compared_and_sorted_by_number(query, tmp_path):
    (tmp_path / "in.csv").write_text("name,ms,limit\na,9,10\nb,100,20\nc,,5\n")
    assert values(query("SELECT name FROM input WHERE ms > limit", "--input", "in.csv")) == [["b"]]
    assert values(query("SELECT max(ms), avg(ms), count(ms) FROM input", "--input", "in.csv")) == [["100", 54.5, 2]]


def test_a_field_may_first_appear_or_change_its_type_late(query):
    records = lines(*({"n": 1} for _ in range(12_000)), {"n": 0.5, "error": "x" * 70_000})
    sql = "SELECT sum(n), max(char_length(error)) FROM input"
    assert values(query(sql, stdin=records)) == [[12_000.5, 70_000]]
    assert "did you mean error?" in query("SELECT count(eror) FROM input", stdin=records, status=1).stderr
    assert "must be shorter" in query("SELECT count(lower(error)) FROM input", stdin=records, status=1).stderr


@pytest.mark.parametrize("sql, told", [
    ("SELECT count(*), sum(ms) FROM input", 'input):4: ms ("n/a") is not a number'),
    ("SELECT count(*) FROM input WHERE ms > 5", 'input):4: ms ("n/a") cannot be compared with 5'),
    ("SELECT count(*) FROM input WHERE ms > '5'", 'input):4: ms ("n/a") cannot be compared with "5"'),
    ("SELECT count(*), max(CAST(coalesce(@timestamp, ms) AS DATE)) FROM input", 'input):4: "n/a" is not a time'),
    ("SELECT count(*), max(CAST(late AS TIMESTAMP)) FROM input", "input):4: late (1) is too small for a time"),
    ("SELECT count(*), max(1 / (status - 503)) FROM input", "input):4: division by zero"),
])
def test_a_value_that_does_not_fit_is_never_passed_over_in_silence(query, sql, told):
    result = query(sql, status=1)
    assert told in result.stderr and "1 row was left out, so the result is not whole" in result.stderr
    assert values(result)[0][0] == 3
    assert query(sql, "--allow-errors").stdout == result.stdout


@pytest.mark.parametrize("sql, told", [
    ("SELECT count(*) FROM input WHERE stauts = 5", "-e:1:34: no record has the field stauts; did you mean status?"),
    ("SELECT name FROM input GROUP BY 1", "did you mean service.name?"),
    ("SELECT ms FROM input ORDER BY service.nmae", "did you mean service.name?"),
    ('SELECT ms FROM input WHERE stream = "out"', "a string stands in single quotes"),
    ("SELECT status + 1 AS next FROM input WHERE next > 1", "an alias can stand only in"),
    ("SELECT max(ROWTIME) FROM input", "--rowtime FIELD"),
    ("SELECT status, ms FROM input GROUP BY 1", "-e:1:16: ms can differ within a group"),
    ("SELECT * FROM input GROUP BY ms", "* cannot be grouped"),
    ("SELECT ms FROM input WHERE count(*) > 1", "test it in HAVING"),
    ("SELECT ms FROM input ORDER BY 2", "there is no select item number 2"),
    ("SELECT ms FROM input ORDER BY 'ms'", "this is a constant"),
    ("SELECT *, ms FROM input ORDER BY 2", "have no positions"),
    ("SELECT DISTINCT ms FROM input ORDER BY status", "takes only what is selected"),
    ("SELECT ms, status AS ms FROM input", "two columns are named ms"),
    ("SELECT ms FROM logs", "write FROM input"),
    ("SELECT ms FROM input WHRE ms > 1", "did you mean WHERE?"),
    ("SELECT uper(ms) FROM input", "did you mean UPPER?"),
    ("SELECT sum(ms) OVER (ROWS 1 PRECEDING) FROM input", "OVER needs SQL in a file"),
    ("SELECT ms FROM input WHERE ms IN (SELECT 1 FROM input)", "a subquery needs SQL in a file"),
    ("SELECT ms FROM input UNION SELECT ms FROM input", "needs SQL in a file"),
    ("SELECT ms FROM input LIMIT 1 OFFSET 1", "expected the end of the query, not OFFSET"),
])
def test_mistake(query, sql, told):
    result = query(sql, status=1)
    assert told in result.stderr and result.stdout == ""


def test_bad_input_and_usage(query, lagline):
    result = query("SELECT count(*) FROM input", stdin='{"a":1}\n{"a\n{"a":2}\n', status=1)
    assert values(result) == [[2]] and "(standard input):2: " in result.stderr
    assert "or CSV with --csv" in query("SELECT count(*) FROM input", stdin="a,b\n1,2\n", status=1).stderr
    empty = query("SELECT count(*), max(a) FROM input", stdin="")
    assert values(empty) == [[0, None]] and "there are no records" in empty.stderr
    assert values(query("SELECT count(nothing) FROM input", "--allow-errors")) == [[0]]
    assert query("SELECT nothing FROM input", "--check").stdout == ""
    assert "name the records with --input" in query("SELECT a FROM input", "in.jsonl", status=2).stderr
    assert "write -e before it" in lagline("query", "select a from input", status=2).stderr


def test_rowtime_of_a_file_is_the_records_own(query):
    records = lines(*({"at": f"2024-03-05T10:0{minute}:30Z"} for minute in (2, 1, 2)))
    result = query("SELECT FLOOR(rowtime TO MINUTE), count(*) FROM input GROUP BY 1", "--rowtime", "at", stdin=records)
    assert values(result) == [["2024-03-05 10:02:00.000", 2], ["2024-03-05 10:01:00.000", 1]]


def test_rows_come_at_once_and_limit_ends_the_reading(binary):
    with subprocess.Popen([binary, "query", "-e", "SELECT level, mesage FROM input LIMIT 2"], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        for level in ("info", "warn"):
            process.stdin.write(lines({"level": level, "message": "hello"}))
            assert json.loads(process.stdout.readline())["level"] == level
        assert process.wait(90) == 0
        assert "no record that was read has the field mesage; did you mean message?" in process.stderr.read()


def test_memory_has_a_limit_which_a_top_few_stay_within(query):
    records = lines(*({"n": n, "text": f"{n:0100}"} for n in range(3000)))
    for sql, what in (("SELECT n FROM input GROUP BY n", "grouping"), ("SELECT * FROM input ORDER BY n", "sorting"),
                      ("SELECT count(DISTINCT text) FROM input", "grouping"),
                      ("SELECT DISTINCT text FROM input", "DISTINCT")):
        result = query(sql, "--state-limit", "64k", stdin=records, status=1)
        assert re.match(rf"{what} needs more than --state-limit 64", result.stderr)
    top = query("SELECT n FROM input ORDER BY n DESC LIMIT 3", "--state-limit", "64k", stdin=records)
    assert values(top) == [[2999], [2998], [2997]]
