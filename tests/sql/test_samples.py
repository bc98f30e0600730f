"""Sample files that a text case cannot hold, and `lagline discover`."""
import pytest

ALL_ROWS = "CREATE STREAM S (V INTEGER); CREATE PUMP P AS INSERT INTO OUT SELECT STREAM * FROM S"


@pytest.mark.parametrize("name, text", [
    ("in.json", '\ufeff{"v":1},\r\n\r\n{"v":2},\r\n'),
    ("in.json", '[\r\n\t{\r\n\t\t"v": 1\r\n\t},\r\n\t{\r\n\t\t"v": 2\r\n\t}\r\n]'),
    ("in.csv", "\ufeffv\r\n1\r\n\r\n2"),
])
def test_line_ends_and_a_bom_change_no_row(lagline, tmp_path, name, text):
    (tmp_path / "q.sql").write_text(ALL_ROWS)
    (tmp_path / name).write_bytes(text.encode())
    result = lagline("query", "q.sql", "--input", name)
    assert (result.stdout, result.stderr) == ('{"V":1}\n{"V":2}\n', "")


@pytest.mark.parametrize("line, count", [('{"v":0,\n', 300_000), ('{"v":[\n', 50_000)])
def test_cut_lines_do_not_hide_the_record_after_them(lagline, tmp_path, line, count):
    (tmp_path / "q.sql").write_text(ALL_ROWS)
    result = lagline("query", "q.sql", "--allow-errors", stdin=line * count + '{"v":1}\n')
    assert result.stdout == '{"V":1}\n'
    assert result.stderr.endswith(f"{count} rows went to error_stream\n")


def test_what_discover_prints_reads_the_sample(lagline, tmp_path):
    (tmp_path / "in.json").write_text('{"time":"2021-01-02","a b":1,"http":{"ms":1},"ok":null}\n'
                                      '{"http":{"ms":2.5},"ok":true}\n')
    schema = lagline("discover", "in.json").stdout
    assert schema.splitlines() == [
        'CREATE STREAM "SOURCE_SQL_STREAM_001" (',
        """  "COL_time" DATE PATH '$.time',""",
        """  "COL_ab" INTEGER PATH '$[''a b'']',""",
        """  "ms" DOUBLE PATH '$.http.ms',""",
        '  "ok" BOOLEAN',
        ");"]
    (tmp_path / "schema.sql").write_text(schema)
    assert lagline("query", "schema.sql", "--input", "in.json").stdout.splitlines() == [
        '{"COL_time":"2021-01-02","COL_ab":1,"ms":1.0,"ok":null}',
        '{"COL_time":null,"COL_ab":null,"ms":2.5,"ok":true}']
