"""Configs in YAML, as files with includes and variables."""
import pytest

from running import json_lines

MAIN = """\
system:
  root_dir: data
config:
  - stream:
      $name: logs
  - source:
      $type: sample
      $label: '@MAIN'
      tag: !fluent/s "#{ENV['APP']}.web"
      sample: !fluent/json {level: warn, secret: 1, café: [2]}
  - label:
      $name: '@MAIN'
      config:
        - !include rules/*.yaml
"""
FILTER = "- filter:\n    $tag: [shop.*, other]\n    $type: record_transformer\n    remove_keys: [secret]\n"
MATCH = "- match:\n    $tag: '**'\n    $type: stream\n    stream: logs\n"


@pytest.fixture(autouse=True)
def rules(tmp_path, monkeypatch):
    monkeypatch.setenv("APP", "shop")
    (tmp_path / "etc/rules").mkdir(parents=True)
    (tmp_path / "etc/rules/1.yaml").write_text(FILTER)
    (tmp_path / "etc/rules/2.yaml").write_text(MATCH)


@pytest.mark.parametrize("name, flags, encoding, newline", [
    ("a.yaml", [], "utf-8", "\n"), ("a.yml", [], "utf-8-sig", "\r\n"),
    ("a.conf", ["--config-file-type", "yaml"], "utf-16", "\r\n")])
def test_the_daemon_and_the_commands_read_it(lagline, tmp_path, name, flags, encoding, newline):
    (tmp_path / "etc" / name).write_bytes(MAIN.replace("\n", newline).encode(encoding))
    config = ["-c", f"etc/{name}", *flags]
    assert "[warn]" not in lagline(*config, "--once").stderr
    assert json_lines(lagline("stream", "cat", "logs", *config).stdout) == [{"level": "warn", "café": [2]}]
    assert "no lagline is running" in lagline("status", *config, status=4).stderr


def test_plugins_errors_name_the_file_and_line(lagline, tmp_path):
    (tmp_path / "etc/a.yaml").write_text(MAIN.replace("      tag:", "      rate: fast\n      tag:"))
    (tmp_path / "etc/rules/2.yaml").write_text(MATCH.replace("$type: stream", "$type: strem"))
    errors = lagline("-c", "etc/a.yaml", "--dry-run", status=1).stderr
    assert 'etc/a.yaml:9:13: rate: "fast" is not a whole number' in errors
    assert "etc/rules/2.yaml:3:12: there is no output plugin strem" in errors
