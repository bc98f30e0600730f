"""The shipped rules and panels in a real Prometheus."""
import json
import re
import subprocess
import urllib.parse

import pytest

from running import wait_for
from watched import await_verdict, config, get

FORWARD_SOURCE = """
<source>
  @type forward
  bind 127.0.0.1
  port 0
</source>
"""


@pytest.fixture
def forwarder(start, tmp_path):
    """Starts a lagline that has nothing to send to `aggregator` but heartbeats."""
    def launch(aggregator, name):
        folder = tmp_path / "forwarder"
        folder.mkdir()
        (folder / "lagline.conf").write_text(f"""
            <system>
              root_dir data
              node_name {json.dumps(name)}
            </system>
            <source>
              @type tail
              path *.log
              tag app
              format json
            </source>
            <match app>
              @type forward
              <server>
                host 127.0.0.1
                port {aggregator.port()}
              </server>
            </match>
        """)
        return start(folder=folder)
    return launch


def test_promtool_passes_the_rules(root):
    check = subprocess.run(["promtool", "test", "rules", root / "tests/e2e/alerts_test.yml"],
                           capture_output=True, text=True)
    assert check.returncode == 0, check.stdout + check.stderr


@pytest.mark.services
def test_prometheus_scrapes_the_daemon_and_every_panel_has_data(configure, start, application, forwarder, root,
                                                                tmp_path):
    configure(config(more=FORWARD_SOURCE))
    (tmp_path / "bad.app.log").write_text("not JSON\n")
    application.delays = {'a "b"\\\n': 30}
    daemon = start()
    forwarder(daemon, "web-1")
    await_verdict(daemon, "late", "event_to_aggregator", cause=None)
    target = re.search(r"metrics are at http://([^/]+)", daemon.log())[1]
    (tmp_path / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(root / "conf/monitoring/alerts.yml")],
        "scrape_configs": [{"job_name": "lagline", "static_configs": [{"targets": [target]}]}]}))
    log = tmp_path / "prometheus.err"
    with log.open("w") as errors:
        prometheus = subprocess.Popen(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                                       "--web.listen-address=127.0.0.1:0"], cwd=tmp_path, stderr=errors)
    try:
        address = wait_for(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()), log.read_text)[1]

        def samples(query):
            def ask():
                status, text = get(f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": query}))
                assert status in (200, 503), text
                return status == 200 and json.loads(text)["data"]["result"]
            return wait_for(ask, lambda: query)

        assert samples("lagline_window_blame")[0]["metric"]["service"] == 'a "b"\\\n'
        samples('ALERTS{alertname="LaglineLate"} and on (subject) lagline_incident{blame="event_to_aggregator"}')
        for panel in json.loads((root / "conf/monitoring/grafana.json").read_text())["panels"]:
            for each in panel["targets"]:
                samples(re.sub(r"\$(instance|monitor)", ".*", each["expr"]).replace("$__rate_interval", "1m"))
    finally:
        prometheus.kill()
        prometheus.wait()
