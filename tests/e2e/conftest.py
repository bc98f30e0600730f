"""Fixtures for the tests of the daemon."""
import shutil

import pytest

from running import Daemon, json_lines
from services import AWS_ENVIRONMENT, Kafka, Kinesalite
from watched import Application


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_ENDPOINT_URL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def kinesalite(root):
    service = Kinesalite(root)
    yield service
    service.close()


@pytest.fixture
def kafka():
    cluster = Kafka()
    yield cluster
    cluster.close()


@pytest.fixture
def start(binary, tmp_path):
    """Starts daemons on the test's lagline.conf, and leaves none behind."""
    started = []

    def launch(*arguments, folder=tmp_path, **options):
        started.append(Daemon(binary, folder, len(started), arguments, **options))
        return started[-1]
    yield launch
    for daemon in started:
        daemon.kill()
    for daemon in started:
        for alarm in ("the books do not balance", "Sanitizer"):
            assert alarm not in daemon.log(), daemon.log()


@pytest.fixture
def application(tmp_path):
    """Keeps writing to app.log."""
    running = Application(tmp_path / "app.log")
    running.thread.start()
    yield running
    running.stop()


@pytest.fixture
def configure(tmp_path):
    """Writes the test's lagline.conf, with its state in the test's folder."""
    def write(text):
        (tmp_path / "lagline.conf").write_text(f"{text}\n<system>\n  root_dir data\n</system>\n")
    return write


@pytest.fixture
def main_job(root, tmp_path, monkeypatch):
    """Copies conf/latency into the test's folder with another window, and returns the path of a file it tails."""
    monkeypatch.setenv("LOG_DIR", str(tmp_path))
    monkeypatch.setenv("METRICS_PORT", "0")
    monkeypatch.setenv("DASHBOARD_PORT", "0")

    def replace(name, old, new):
        text = (tmp_path / name).read_text()
        assert old in text
        (tmp_path / name).write_text(text.replace(old, new))

    def install(window=1, more=""):
        shutil.copytree(root / "conf" / "latency", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("data"))
        replace("lagline.conf", "window 10s", f"window {window}s")
        replace("latency.sql", "INTERVAL '10' SECOND", f"INTERVAL '{window}' SECOND(9)")
        with (tmp_path / "lagline.conf").open("a") as config:
            config.write(more)
        return tmp_path / "app.log"
    return install


@pytest.fixture
def stored(lagline):
    """The records in a stream."""
    def read(*arguments):
        return json_lines(lagline("stream", "cat", *arguments, "-c", "lagline.conf").stdout)
    return read
