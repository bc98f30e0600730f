"""Files as people have them. Each gives the clean file's result, or a message that names the cause."""
import gzip
import json
import re

import pytest

from running import json_lines

ROWS = [{"user": "José", "n": 1}, {"user": "Zoë, B", "n": 2}]
JSON = '{"user":"José","n":1}\n{"user":"Zoë, B","n":2}\n'
CSV = 'user,n\nJosé,1\n"Zoë, B",2\n'
SCHEMA = '-- café\nCREATE STREAM S ("user" VARCHAR(16), "n" INTEGER);\n'
JOIN = ('CREATE STREAM S ("n" INTEGER);\n'
        'CREATE PUMP P AS INSERT INTO O SELECT STREAM T."user", S."n" FROM S JOIN T ON S."n" = T."n";\n')
DEFINITION = json.dumps({"ApplicationName": "café", "Inputs": [{"NamePrefix": "S", "InputSchema": {"RecordColumns": [
    {"Name": "user", "SqlType": "VARCHAR(16)", "Mapping": "$.user"},
    {"Name": "n", "SqlType": "INTEGER", "Mapping": "$.n"}]}}]}, ensure_ascii=False, indent=1) + "\n"
FILE = "mes données/l'été 1"


def config(path, parser="json", options=""):
    return (f"# café\n<source>\n@type tail\npath {path}\nread_from_head true\ntag app\n{options}\n"
            f"<parse>\n@type {parser}\n</parse>\n</source>\n<system>\nroot_dir data\nlog_level warn\n</system>\n"
            "<match app>\n@type stdout\n<format>\n@type json\n</format>\n</match>\n")


ONCE = "-c lagline.conf --once"
TYPED = "\ntypes n:integer"
# The clean text, its name's ending, the arguments, and the config. {} stands for the file.
READERS = {
    "tail json": (JSON, "", ONCE, config(FILE)),
    "tail csv": (CSV.split("\n", 1)[1], "", ONCE, config(FILE, "csv\nkeys user,n" + TYPED)),
    "tail tsv": ("José\t1\nZoë, B\t2\n", "", ONCE, config(FILE, "tsv\nkeys user,n" + TYPED)),
    "tail ltsv": ("user:José\tn:1\nuser:Zoë, B\tn:2\n", "", ONCE, config(FILE, "ltsv" + TYPED)),
    "tail regexp": ("José 1\nZoë, B 2\n", "", ONCE, config(FILE, r"regexp" "\n" r"expression /^(?<user>.*) (?<n>\d)$/"
                                                           + TYPED)),
    "config": (config("in.json"), ".conf", "-c {} --once", ""),
    "include": (config("in.json"), ".conf", ONCE, f"@include {FILE}.conf\n"),
    "sql": (SCHEMA, ".sql", "query {} --input in.json", ""),
    "definition": (DEFINITION, ".json", "query {} --input in.json", ""),
    "json input": (JSON, ".json", "query schema.sql --input {}", ""),
    "csv input": (CSV, ".csv", "query schema.sql --input {}", ""),
    "table": (CSV, ".csv", "query join.sql --input in.json --table T={}", ""),
}


@pytest.fixture
def read(lagline, tmp_path):
    """The rows and the messages that a reader gives for these bytes, behind a link with accents and spaces."""
    def run(reader, content, lagline_conf=None):
        _, ending, arguments, usual_conf = READERS[reader]
        files = {"in.json": JSON, "schema.sql": SCHEMA, "join.sql": JOIN, "lagline.conf": lagline_conf or usual_conf}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "target").write_bytes(content.encode() if isinstance(content, str) else content)
        (tmp_path / FILE).parent.mkdir()
        (tmp_path / (FILE + ending)).symlink_to(tmp_path / "target")
        result = lagline(*(word.format(FILE + ending) for word in arguments.split()), status=None)
        assert result.returncode in (0, 1)
        return json_lines(result.stdout), result.stderr
    return run


@pytest.mark.parametrize("reader", READERS)
def test_a_bom_crlf_blank_lines_and_no_final_newline_change_nothing(read, reader):
    text = READERS[reader][0].rstrip("\n").replace("\n", "\r\n\r\n")
    rows, messages = read(reader, "\ufeff" + text)
    assert rows == ROWS
    assert "the expression does not match" in messages if reader == "tail regexp" else messages == "", messages


@pytest.mark.parametrize("reader", ["config", "include", "sql", "csv input"])
def test_lines_that_end_in_cr_alone(read, reader):
    assert read(reader, READERS[reader][0].replace("\n", "\r")) == (ROWS, "")


@pytest.mark.parametrize("reader", ["config", "include", "sql", "definition"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_says_how_to_read_a_file(read, reader, encoding):
    assert read(reader, ("\ufeff" + READERS[reader][0]).encode(encoding)) == (ROWS, "")


@pytest.mark.parametrize("reader", ["tail json", "json input", "csv input", "table"])
def test_records_in_utf16_are_named(read, reader):
    assert re.search(r"été 1.*UTF-16", read(reader, READERS[reader][0].encode("utf-16"))[1])


@pytest.mark.parametrize("reader", [name for name in READERS if name == "tail json" or "tail" not in name])
def test_a_line_in_latin1_is_named(read, reader):
    messages = read(reader, READERS[reader][0].encode("latin-1"))[1]
    assert re.search(r"été 1[.a-z]*:[12]: th\w+ line is not UTF-8", messages)


@pytest.mark.parametrize("reader", [name for name in READERS if "tail" not in name])
def test_a_compressed_file_is_named(read, reader):
    assert re.search(r"été 1.* is compressed", read(reader, gzip.compress(READERS[reader][0].encode()))[1])


def test_tail_unpacks_a_compressed_file(read):
    assert read("tail json", gzip.compress(JSON.encode())) == (ROWS, "")


@pytest.mark.parametrize("encoding, user", [("UTF-16", "表 é"), ("ISO-8859-1", "José"), ("Shift_JIS", "表ソ")])
def test_tail_converts_what_from_encoding_names(read, encoding, user):
    content = f'{{"user":"{user}"}}\r\n'.encode(encoding)
    assert read("tail json", content, config(FILE, options=f"from_encoding {encoding}")) == ([{"user": user}], "")


@pytest.mark.parametrize("reader", ["csv input", "table"])
@pytest.mark.parametrize("text", [
    "user;n\nJosé;1\nZoë, B;2\n",
    "user\tn\nJosé\t1\nZoë, B\t2\n",
    "sep=|\nuser|n\nJosé|1\nZoë, B|2\n",
    'Users in March,\n,\n' + CSV + ",\n",
    'n, user\n1, José\n2, "Zoë, B"\n',
], ids=["semicolons", "tabs", "sep", "title", "spaces"])
def test_tables_with_another_separator_or_a_title(read, reader, text):
    assert read(reader, text) == (ROWS, "")


@pytest.mark.parametrize("reader, text, rows, cause", [
    ("tail json", '{"n":1,"n":2}\n', [{"n": 2}], None),
    ("json input", '{"user":"a","n":1,"n":2}\n', [{"user": "a", "n": 2}], None),
    ("tail json", '{"a":123456789012345678901234567890,"b":1e308,"c":5e-324,"d":-9223372036854775808}\n',
     [{"a": 123456789012345678901234567890, "b": 1e308, "c": 5e-324, "d": -2 ** 63}], None),
    ("tail json", '{"a":NaN,"b":-Infinity,"n":1}\n', [{"a": None, "b": None, "n": 1}], None),
    ("tail json", '{"a":1e999}\n{"n":1}\n', [{"a": "1e999"}, {"n": 1}], "it was repaired and kept"),
    ("json input", '{"n":12345678901234567890}\n{"n":1}\n', [{"user": None, "n": 1}], ':1: column "n"'),
    ("tail csv", 'a,"1,234"\n', [{"user": "a", "n": 1}], 'holds "1,234", which is not written like 1234.5'),
    ("tail csv", "a,3-\n", [{"user": "a", "n": 3}], 'holds "3-", which is not written like 1234.5'),
    ("tail csv", "a,n/a\n", [{"user": "a", "n": 0}], 'holds "n/a", which is not written like 1234.5'),
    ("tail csv", "a,12ms\nb,-\nc,1.5\n", [{"user": u, "n": n} for u, n in zip("abc", (12, 0, 1))], None),
    ("tail csv", "a;1\n", [{"user": "a;1", "n": None}], "check keys and delimiter"),
    ("csv input", "id,n\nx,1\n", [{"user": None, "n": 1}], ":1: the header has no column user"),
    ("table", "user;n;rate\nJosé;1;1,5\nZoë, B;2;3\n", ROWS, 'the column "rate" is taken for text, since "1,5"'),
    ("table", "user,n,zip\nJosé,1,01234\nZoë,3,12345\nAnn,4,23456\n", ROWS[:1], None),
])
def test_odd_values(read, reader, text, rows, cause):
    got, messages = read(reader, text)
    assert got == rows
    assert cause in messages if cause else messages == "", messages


def test_discover_and_latency_read_a_spreadsheet_export(lagline, tmp_path):
    (tmp_path / "export.csv").write_bytes("\ufeffExport;\r\n\r\nsent;stored\r\n"
                                          "2024-03-05 10:02:03,250;2024-03-05T19:02:04+09:00".encode())
    assert '"sent" TIMESTAMP,\n  "stored" TIMESTAMP\n' in lagline("discover", "export.csv").stdout
    report = lagline("latency", "--stamp", "a=sent", "--stamp", "b=stored", "--timezone", "UTC", "export.csv")
    assert [row["total"]["max_ms"] for row in json_lines(report.stdout)] == [750]
