"""The SQL in conf/ runs, and the generated reference is current."""
import json
import re

import pytest


@pytest.mark.parametrize("kind, column, expected", [
    ("tumbling", "requests", [2, 1, 1, 1]),
    ("stagger", "requests", [3, 1, 1]),
    ("sliding", "slowest", [120, 120, 15, 910, 910]),
])
def test_window_example(lagline, root, kind, column, expected):
    folder = root / "conf" / "windows"
    result = lagline("query", folder / f"{kind}.sql", "--input", folder / "sample.jsonl", "--rowtime", "time")
    assert [json.loads(line)[column] for line in result.stdout.splitlines()] == expected


def test_window_examples_in_the_daemon(lagline, root, tmp_path):
    folder = root / "conf" / "windows"
    environment = {"STATE_DIRECTORY": str(tmp_path), "REQUEST_LOG": str(folder / "sample.jsonl")}
    lines = lagline("-c", folder / "lagline.conf", "--once", env=environment).stdout.splitlines()
    for tag in ("tumbling.BY_MINUTE", "stagger.BY_MINUTE"):
        assert sum(json.loads(line.split(": ", 1)[1])["requests"] for line in lines if tag in line) == 5
    assert sum("sliding.IN_CONTEXT" in line for line in lines) == 5


def test_reference_is_current(lagline, root):
    pages = {page.stem: page.read_text(encoding="utf-8") for page in (root / "docs" / "reference").glob("*.md")}
    for name, page in pages.items():
        assert lagline("--show-plugin-config", name).stdout == page, "run ./dev format"
    everything = lagline("--show-plugin-config", "all").stdout
    assert sorted(re.findall(r"^# Reference: (.*)", everything, re.MULTILINE)) == sorted(pages)
    assert all(page in everything for page in pages.values())
