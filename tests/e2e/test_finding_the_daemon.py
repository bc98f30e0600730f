"""How the commands find the state of a daemon whose config names no root_dir, and what they say when they cannot."""
import re

import pytest

CONFIG = """
<stream logs>
</stream>
<source>
  @type sample
  tag app
</source>
<match app>
  @type stream
  stream "#{ENV.fetch('STREAM')}"
</match>
"""


@pytest.fixture(autouse=True)
def users_shell(monkeypatch, tmp_path):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("LAGLINE_SERVICE_DIRECTORY", str(tmp_path / "service"))
    (tmp_path / "lagline.conf").write_text(CONFIG)


def test_commands_on_the_services_config_use_the_services_state(root, start, shell, lagline, tmp_path):
    folder = tmp_path / "service"
    folder.mkdir()
    link, = re.findall(r"(?m)^ExecStartPre=-(.*)", (root / "packaging/lagline.service").read_text())
    shell(link.replace("/var/lib/lagline", str(folder)), FLUENT_CONF=str(tmp_path / "lagline.conf"))
    daemon = start(environment={"STATE_DIRECTORY": str(folder), "STREAM": "logs"}).ready()

    assert "Running since" in lagline("status", "-c", "lagline.conf", status=None).stdout
    assert '"tag":"app"' in lagline("tap", "sample", "-c", "lagline.conf", "--count", "1").stdout
    (tmp_path / "other.conf").write_text(CONFIG)
    for command in ("status", "tap"):
        assert "If one runs another config, name that with -c" in lagline(command, "-c", "other.conf", status=4).stderr
    daemon.until(lambda: lagline("stream", "cat", "-c", "lagline.conf", env={"STREAM": "logs"}).stdout)


def test_status_needs_only_the_system_section(start, lagline, tmp_path):
    start(environment={"STREAM": "logs"}).ready()
    (tmp_path / "lagline.conf").write_text(CONFIG + "<match other>\n@type half_edited\n</match>\n")
    answer = lagline("status", "-c", "lagline.conf", status=None)
    assert "Running since" in answer.stdout and answer.stderr == ""

    (tmp_path / "lagline.conf").write_text("<system>\nroot_dir \"#{ENV.fetch('NOT_SET')}\"\n</system>\n")
    assert "NOT_SET" in lagline("status", "-c", "lagline.conf", status=1).stderr


def test_a_user_without_a_home_is_told_of_root_dir(lagline, tmp_path):
    (tmp_path / "home").write_text("not a folder")
    assert "with root_dir in <system>" in lagline("-c", "lagline.conf", env={"STREAM": "logs"}, status=1).stderr
