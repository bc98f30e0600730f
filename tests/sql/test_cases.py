"""Runs the SQL cases in this folder's .txt files through `lagline query`.

A file is a run of sections. Each starts with a word and a colon at the margin, and its text is the rest of that line
and the indented lines below. `case: TITLE` starts a case; sections above the first one are the defaults for all.

  schema:     SQL that is read first, as schema.sql
  sql:        the statements, as query.sql
  select:     or just a query, which is pumped into a new stream OUT; it starts on line 2 of query.sql
  flags:      further arguments
  input:      the records
  file NAME:  another file, such as a table
  rows:       the exact output, a line each
  warnings:   the exact log; without this section it must be empty
  error:      or the exact message with which the SQL is refused
  values:     lines of `EXPRESSION => RESULT`, each a case of its own over the one input record. RESULT is JSON, or
              `refused: MESSAGE`, or `fails: MESSAGE` for a row that goes to error_stream.
"""
import re
import shlex
from pathlib import Path

import pytest


def read_sections(path):
    sections = []
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if line.startswith("  "):
            sections[-1][2].append(line[2:])
        elif line and not line.startswith("#"):
            name, colon, rest = line.partition(":")
            assert colon, f"{path}:{number}: expected a section"
            sections.append((number, name, [rest.strip()] if rest.strip() else []))
    return sections


def read_cases(path):
    defaults = current = {}
    cases = []
    for number, name, lines in read_sections(path):
        if name == "case":
            current = dict(defaults)
            cases.append((f"{path.stem}:{number}: {lines[0]}", current))
        else:
            assert re.fullmatch(r"schema|sql|select|flags|input|file \S+|rows|warnings|error|values", name), name
            current[name] = lines
    for title, case in cases:
        if "values" not in case:
            yield pytest.param(case, id=title)
        for line in case.get("values", []):
            expression, result = (part.strip() for part in line.rsplit(" => ", 1))
            select = [f"SELECT STREAM {expression} AS V FROM S"]
            yield pytest.param({**case, "select": select, "value": result}, id=f"{title}: {expression}")


def check_value(expected, result):
    message = re.sub(r"^.*?:\d+(:\d+)?: (pump P: )?", "", result.stderr.split("\n")[0])
    if result.returncode != 0:
        assert f"refused: {message}" == expected
    elif message:
        assert (f"fails: {message}", result.stdout) == (expected, "")
    else:
        assert result.stdout == '{"V":%s}\n' % expected


@pytest.mark.parametrize("case", [c for path in sorted(Path(__file__).parent.glob("*.txt")) for c in read_cases(path)])
def test_case(case, lagline, tmp_path):
    sql = case["sql"] if "sql" in case else ["CREATE PUMP P AS INSERT INTO OUT", *case["select"]]
    files = {"schema.sql": case.get("schema", []), "query.sql": sql, "input": case.get("input", [])}
    files.update({name.split()[1]: lines for name, lines in case.items() if name.startswith("file ")})
    for name, lines in files.items():
        (tmp_path / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    flags = shlex.split(" ".join(case.get("flags", [])))
    result = lagline("query", "schema.sql", "query.sql", "--input", "input", "--allow-errors", *flags, status=None)

    if "value" in case:
        check_value(case["value"], result)
    elif "error" in case:
        assert (result.returncode, result.stderr.splitlines()) == (1, case["error"])
    else:
        assert result.stderr.splitlines() == case.get("warnings", [])
        assert (result.returncode, result.stdout.splitlines()) == (0, case["rows"])
