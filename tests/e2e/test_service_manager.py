"""What the daemon tells systemd through $NOTIFY_SOCKET."""
import signal
import socket
import time
import uuid

import pytest

from running import DEADLINE

CONFIG = """
<source>
  @type tcp
  bind 127.0.0.1
  port {}
  tag app
  <parse>
    @type none
  </parse>
</source>
"""


class Manager:
    """Listens where systemd would."""

    def __init__(self, name):
        self.name = name
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind("\0" + name[1:] if name.startswith("@") else name)
        self.socket.settimeout(DEADLINE)

    def next(self):
        return dict(line.split("=") for line in self.socket.recv(4096).decode().splitlines())

    def has_more(self):
        self.socket.setblocking(False)
        try:
            return bool(self.socket.recv(4096))
        except BlockingIOError:
            return False


@pytest.fixture
def manager(request, tmp_path, monkeypatch):
    listener = Manager(getattr(request, "param", "{folder}/notify").format(folder=tmp_path, unique=uuid.uuid4()))
    monkeypatch.setenv("NOTIFY_SOCKET", listener.name)
    yield listener
    listener.socket.close()


@pytest.mark.parametrize("manager", ["{folder}/notify", "@lagline-{unique}"], ids=["file", "abstract"], indirect=True)
def test_ready_means_that_sources_listen_and_status_is_answered(manager, configure, start, lagline):
    configure(CONFIG.format(0))
    daemon = start()
    assert manager.next() == {"READY": "1"}
    assert "listening on" in daemon.log()
    assert "Running since" in lagline("status", "-c", "lagline.conf").stdout
    daemon.stop()
    assert manager.next() == {"STOPPING": "1"}
    assert not manager.has_more()


@pytest.mark.parametrize("port, outcome", [("0", "reloaded"), ("none", "not reloading"), ("{taken}", "cannot start")])
def test_a_reload_ends_in_ready_whether_or_not_it_works(manager, configure, start, port, outcome):
    configure(CONFIG.format(0))
    daemon = start()
    assert manager.next() == {"READY": "1"}
    with socket.create_server(("127.0.0.1", 0)) as taken:
        configure(CONFIG.format(port.format(taken=taken.getsockname()[1])))
        asked = time.monotonic_ns() // 1000
        daemon.process.send_signal(signal.SIGHUP)
        report = manager.next()
        assert report["RELOADING"] == "1" and asked <= int(report["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
        assert manager.next() == {"READY": "1"}
    assert outcome in daemon.log()
    daemon.stop()
    assert manager.next() == {"STOPPING": "1"}
    assert not manager.has_more()


def test_a_daemon_that_cannot_start_is_never_ready(manager, configure, lagline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        configure(CONFIG.format(taken.getsockname()[1]))
        assert "cannot listen" in lagline("-c", "lagline.conf", status=1).stderr
    assert not manager.has_more()


def test_a_dry_run_says_nothing(manager, configure, lagline):
    configure(CONFIG.format(0))
    lagline("-c", "lagline.conf", "--dry-run")
    assert not manager.has_more()


@pytest.mark.parametrize("name, why", [("absent", "No such file"), ("long" * 30, "File name too long")],
                         ids=["absent", "long"])
def test_a_manager_that_cannot_be_reached_gets_a_warning(configure, lagline, tmp_path, name, why):
    configure("")
    path = str(tmp_path / name)
    log = lagline("-c", "lagline.conf", "--once", env={"NOTIFY_SOCKET": path}).stderr
    assert f"cannot notify the service manager at {path}: {why}" in log
