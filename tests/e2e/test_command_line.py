"""Flags, exit statuses, and what a mistake in a config is told."""
import re

import pytest

DRY_RUN = ("-c", "lagline.conf", "--dry-run")


def place_of(word, path):
    before = path.read_text().partition(word)[0].split("\n")
    return f"{path.name}:{len(before)}:{len(before[-1]) + 1}: "


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_dry_run_checks_and_creates_nothing(main_job, lagline, tmp_path):
    main_job()
    log = lagline(*DRY_RUN).stderr
    assert "lagline.conf is valid" in log and "[warn]" not in log
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("file, old, new, word, meant, status", [
    ("lagline.conf", "@type tail", "@type tial", "tial", "tail", 1),
    ("lagline.conf", "@type json", "@type jsno", "jsno", "json", 1),
    ("lagline.conf", "threshold", "treshold", "treshold", "threshold", 1),
    ("lagline.conf", "stream logs\n  partition", "stream lgos\n  partition", "lgos", "logs", 1),
    ("lagline.conf", "<system>", "<sourec>\n</sourec>\n<system>", "<sourec>", "source", 1),
    ("lagline.conf", "tag latency", "<stmap x>\n</stmap>", "<stmap", "stamp", 1),
    ("latency.sql", "SECOND", "SECOUND", "SECOUND", "SECOND", 1),
    # fluentd only warns of an unknown option, so its plugins do the same here.
    ("lagline.conf", "read_from_head", "read_form_head", "read_form_head", "read_from_head", 0),
])
def test_a_misspelling_gets_its_place_and_the_nearest_word(main_job, lagline, tmp_path, file, old, new, word, meant,
                                                           status):
    main_job()
    edit(tmp_path / file, old, new)
    message = lagline(*DRY_RUN, status=status).stderr
    assert re.search(re.escape(place_of(word, tmp_path / file)) + rf".*did you mean {meant}\?", message), message


def test_all_mistakes_are_told_at_once(main_job, lagline, tmp_path):
    main_job()
    edit(tmp_path / "lagline.conf", "@type tail", "@type tial")
    edit(tmp_path / "lagline.conf", "threshold 5s", "threshold soon")
    lines = lagline(*DRY_RUN, status=1).stderr.splitlines()
    assert len(lines) == 2 and "tial" in lines[0] and "soon" in lines[1]


@pytest.mark.parametrize("config, told", [
    ("<source>\n  @type tail\n", "lagline.conf:1:1: <source> is not closed"),
    ("<source logs>\n  @type latency\n</source>\n", "lagline.conf:1:1: <source> takes nothing after its name"),
    ("<system>\n  root_dir ''\n</system>\n", "lagline.conf:2:13: root_dir: it cannot be empty"),
])
def test_a_bad_config_is_status_1(lagline, tmp_path, config, told):
    (tmp_path / "lagline.conf").write_text(config)
    assert told in lagline(*DRY_RUN, status=1).stderr


def test_rows_that_return_to_their_own_stream_get_a_warning(main_job, lagline, tmp_path):
    main_job()
    edit(tmp_path / "lagline.conf", "<match app.log>", "<match app.log latency>")
    assert "[latency] its records with the tag latency go back into stream logs" in lagline(*DRY_RUN).stderr


def test_a_missing_config_is_named(lagline):
    assert "cannot read absent.conf: No such file" in lagline("-c", "absent.conf", status=1).stderr


@pytest.mark.parametrize("arguments, told", [
    (["--dry-rnu"], "did you mean --dry-run?"),
    (["dmeo"], "did you mean demo?"),
    (["-c"], "--config"),
    (["demo", "--seconds", "soon"], "--seconds"),
    (["--dry-run", "demo", "--seconds", "0.1"], "--dry-run does not go with demo"),
])
def test_bad_usage_is_status_2(lagline, arguments, told):
    result = lagline(*arguments, status=2)
    assert told in result.stderr and result.stdout == ""


def test_show_plugin_config(lagline):
    assert "window (time, default 10s)" in lagline("--show-plugin-config", "input:latency").stdout
    assert "did you mean tail?" in lagline("--show-plugin-config", "input:tial", status=1).stderr
    assert "inputs, parsers" in lagline("--show-plugin-config", "tail", status=1).stderr
    everything = lagline("--show-plugin-config", "all").stdout
    assert all(option in everything for option in ("root_dir", "retention_size", "partition_key", "read_from_head"))
