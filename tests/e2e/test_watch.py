"""lagline watch."""
import json
import re
import signal
from pathlib import Path

import pytest

from fleet import ago, having
from watched import dashboard_of, get


@pytest.fixture
def watch(start, tmp_path):
    def launch(name, *flags):
        (tmp_path / name).touch()
        return start("watch", name, "--port", "0", "--window", "0.2s", *flags, config=None,
                     environment={"TMPDIR": str(tmp_path)}).ready()
    return launch


def late_groups(daemon, path, text):
    """Writes `text` until the dashboard has an incident for each of its lines."""
    def check():
        with path.open("a") as log:
            log.write(text)
        incidents = json.loads(get(dashboard_of(daemon) + "api/status")[1])["incidents"]
        late = {each["subject"] for each in having(incidents, status="late", blame="event_to_read")}
        return len(late) == text.count("\n") and late
    return daemon.until(check)


def test_dotted_names_are_one_key_or_nested_ones(watch, tmp_path):
    name = 'a,b "#{1}\\.log'
    daemon = watch(name, "--time-field", "log.at", "--group-by", "service.name")
    lines = [{"log": {"at": ago(100)}, "service": {"name": "cart"}, "time": "12ms"},
             {"log.at": ago(100), "service.name": "pay"}, {"log.at": ago(100), "service": "text"}]
    text = "".join(json.dumps(line) + "\n" for line in lines)
    assert late_groups(daemon, tmp_path / name, text) == {"cart", "pay", "(none)"}
    daemon.until(lambda: re.search(r"cart .*late .*event_to_read", daemon.output_path.read_text()))
    state = Path(re.search("with state in (.*)", daemon.log())[1])
    assert state.exists()
    daemon.stop()
    assert not state.parent.exists()


def test_it_ends_with_its_terminal(watch, tmp_path):
    # An ignored HUP is inherited, and means nohup.
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        daemon = watch("app.log")
    finally:
        signal.signal(signal.SIGHUP, before)
    daemon.stop(signal.SIGHUP)
    assert list(tmp_path.glob("lagline-watch-*")) == []


def test_the_printed_config_is_valid_and_mistakes_are_named(lagline, configure):
    configure(lagline("watch", "*.log", "--group-by", "a.b,$.c", "--print-config").stdout)
    assert "[warn]" not in lagline("-c", "lagline.conf", "--dry-run").stderr
    message = lagline("watch", "app.log", "--format", "ngnix", status=1).stderr
    assert "did you mean nginx" in message and "watch.conf" not in message
    assert "needs no config" in lagline("-c", "lagline.conf", "watch", "app.log", status=2).stderr
    assert "name its files, as in './*.log'" in lagline("watch", ".", status=1).stderr
    assert "not standard input" in lagline("watch", "-", status=1).stderr
    assert "--print-config" in lagline("watch", "app.log", "--format", "regexp", status=1).stderr
