"""The manual's examples load, its excerpts are the code's, and its links lead somewhere."""
import json
import re
import shlex
import textwrap
from datetime import datetime, timedelta, timezone

import pytest

from manual import FENCED, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
APPLICATION = {
    "ApplicationCode": 'CREATE PUMP P AS INSERT INTO DESTINATION_SQL_STREAM SELECT STREAM c."name" '
                       'FROM SOURCE_SQL_STREAM_001 AS s JOIN COMPANIES AS c ON s.TICKER = c."ticker"',
    "Inputs": [{"NamePrefix": "SOURCE_SQL_STREAM", "InputSchema": {
        "RecordFormat": {"RecordFormatType": "JSON"},
        "RecordColumns": [{"Name": "TICKER", "Mapping": "$.ticker", "SqlType": "VARCHAR(4)"}]}}]}


def blocks(language):
    """The reference is left out, since the unit tests run the examples that it is generated from."""
    return [pytest.param(textwrap.dedent(found[3]), id=f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}")
            for page in PAGES if page.parent.name != "reference" for text in [page.read_text()]
            for found in FENCED.finditer(text) if found[2] == language]


def test_every_block_names_its_language():
    assert [block.id for block in blocks("")] == []


@pytest.mark.parametrize("config", blocks("apache"))
def test_config_example(lagline, tmp_path, config):
    (tmp_path / "app.json").write_text(json.dumps(APPLICATION))
    (tmp_path / "companies.csv").write_text("ticker,name\nABC,Example\n")
    (tmp_path / "lagline.conf").write_text(config.replace("/var/lib/lagline", "data"))
    assert "[warn]" not in lagline("-c", "lagline.conf", "--dry-run").stderr


@pytest.mark.parametrize("config", [block for block in blocks("yaml") if "$type" in block.values[0]])
def test_yaml_config_example(lagline, tmp_path, config):
    (tmp_path / "lagline.yaml").write_text(config.replace("/var/lib/lagline", "data"))
    assert "[warn]" not in lagline("-c", "lagline.yaml", "--dry-run").stderr


@pytest.mark.parametrize("sql", blocks("sql"))
def test_sql_example(lagline, tmp_path, sql):
    (tmp_path / "example.sql").write_text(sql)
    assert lagline("query", "example.sql", "--check").stderr == ""


def test_the_first_query_gives_the_row_that_is_shown(lagline, tmp_path):
    sql, session = (textwrap.dedent(found[2]) for found in FENCED.findall((ROOT / "docs/sql.md").read_text())[:2])
    command, row = session.splitlines()
    _, _, record, _, _, *arguments = shlex.split(command)
    (tmp_path / arguments[1]).write_text(sql)
    assert lagline(*arguments, stdin=record).stdout == row + "\n"


@pytest.mark.parametrize("config", sorted(ROOT.glob("conf/*/*.conf")), ids=lambda path: path.parent.name)
def test_example_in_conf(lagline, config):
    assert "[warn]" not in lagline("-c", config, "--dry-run").stderr
    beside = "".join(each.read_text() for each in config.parent.glob("*.conf"))
    assert [sql.name for sql in config.parent.glob("*.sql") if sql.name not in beside] == []


def test_the_slow_hop_is_found_in_a_users_own_logs(lagline, tmp_path):
    def report(field):
        environment = {"LOGS": str(tmp_path / "*.log"), "TIME_FIELD": field, "DASHBOARD_PORT": "0",
                       "STATE_DIRECTORY": str(tmp_path / field)}
        (tmp_path / "app.log").write_text("")
        lagline("-c", ROOT / "conf/slow-hop/lagline.conf", "--once", env=environment)
        written = (datetime.now(timezone.utc) - timedelta(minutes=1)).isoformat()
        (tmp_path / "app.log").write_text(json.dumps({"@timestamp": written, "time": "12ms", "in": {}}) + "\n")
        return lagline("-c", ROOT / "conf/slow-hop/lagline.conf", "--once", env=environment)

    assert re.search(r"late .*event_to_aggregator", report("@timestamp").stdout)
    misnamed = report("created")
    assert "in created: the field is missing; the record has @timestamp, time, in, ts_aggr" in misnamed.stderr
    assert "No record has the stamp event" in misnamed.stdout
    assert "did you mean $.in.at?" in report("in.at").stderr


@pytest.mark.parametrize("code", blocks("cpp"))
def test_excerpt_is_in_the_file_that_its_page_links_to(code):
    linked = re.findall(r"\]\(\.\./(\S+\.cpp)\)", (ROOT / "docs/extending.md").read_text())
    assert any(code in (ROOT / path).read_text() for path in linked)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_paths(page):
    text = FENCED.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`\n]*`", "", text)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
    for path in re.findall(r"`((?:formats|pipeline|plugins|tests)/[\w./-]*)`", text):
        assert (ROOT / path).exists(), path
    assert page == PAGES[0] or f"({page.relative_to(ROOT)})" in PAGES[0].read_text()
