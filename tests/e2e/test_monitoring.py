"""The dashboard in a real browser, and the shipped rules and panels in a real Prometheus."""
import base64
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse

import pytest

from running import wait_for
from watched import await_verdict, config, dashboard_of, get

HOSTILE = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
FORWARD_SOURCE = """
<source>
  @type forward
  bind 127.0.0.1
  port 0
</source>
"""
WITHOUT_A_REPORT = FORWARD_SOURCE + """
<source>
  @type dashboard
  port 0
</source>
<match **>
  @type null
  @id sink
</match>
<system>
  root_dir data
  late_after 2s
</system>
"""


@pytest.fixture
def browser(tmp_path, monkeypatch):
    # Only the tests of services have it installed.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"user-data-dir={tmp_path / 'browser'}"):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def each(browser):
    """One member of every element that matches."""
    def find(selector, member):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => e.{member})"
        return browser.execute_script(script, selector)
    return find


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


@pytest.mark.services
def test_the_page_marks_the_delayed_hop_and_shows_names_as_text(configure, start, application, browser, each):
    configure(config(dashboard="password secret"))
    application.delays = {"<script>": 0, HOSTILE: 0}
    daemon = start()
    address = dashboard_of(daemon)
    browser.get(address.replace("//", "//anyone:secret@"))
    daemon.until(lambda: each(".monitor", "dataset.status") == ["ok"] and not each(".hop.blamed", "dataset.hop"))
    assert each(".stamp", "textContent") == ["event", "aggregator", "stream", "query"]

    application.delays = {"<script>": 30, HOSTILE: 0}
    daemon.until(lambda: each(".hop.blamed", "dataset.hop") == ["event_to_aggregator"])
    assert each(".groups td:first-child", "textContent")[:2] == ["<script>", HOSTILE]
    assert each(".headline", "textContent")[0].endswith("for <script>")
    daemon.until(lambda: "<script>" in each("#incidents .entry td:first-child", "textContent"))
    assert each("main script, main img", "tagName") == [] and browser.execute_script("return window.hacked") is None
    assert each("canvas", "ownerDocument.defaultView.Chart.getChart(e).data.datasets[0].data.at(-1)")[0] >= 30000
    assert len(each(".shard", "title")) == 2 and "record_modifier" in each("#plugins", "textContent")[0]
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {urllib.parse.urlsplit(name).hostname for name in fetched} == {"127.0.0.1"}
    assert browser.get_log("browser") == []

    daemon.stop()
    wait_for(lambda: "does not answer" in each("#connection", "textContent")[0], lambda: browser.page_source)


@pytest.mark.services
def test_with_no_report_the_page_shows_incidents_outputs_and_senders(start, forwarder, browser, each, tmp_path):
    def rows(box):
        return each(f"#{box} .entry", "innerText.split('\\t').map(text => text.trim())")

    (tmp_path / "lagline.conf").write_text(WITHOUT_A_REPORT)
    daemon = start()
    sender = forwarder(daemon, HOSTILE)
    browser.get(dashboard_of(daemon))
    daemon.until(lambda: [row[:2] for row in rows("senders")] == [[HOSTILE, "ok"]] and browser.title == "lagline")
    assert [row[0] for row in rows("outputs")] == ["sink"]

    sender.process.send_signal(signal.SIGSTOP)
    daemon.until(lambda: [HOSTILE, "silent"] in [row[:2] for row in rows("incidents")])
    daemon.until(lambda: browser.title == "silent · lagline")
    assert "not even a heartbeat" in each("#incidents", "textContent")[0]
    assert each("#senders .badge", "textContent") == ["silent"]

    # Senders that are not lagline are known by their addresses.
    for host in range(2, 26):
        with socket.create_connection(("127.0.0.1", daemon.port()), source_address=(f"127.0.0.{host}", 0)) as client:
            client.sendall(json.dumps(["app", int(time.time()), {}]).encode())
    daemon.until(lambda: "5 more left out" in each("#senders", "textContent")[0])
    assert len(rows("senders")) == 20 and rows("senders")[0][:2] == [HOSTILE, "silent"]

    sender.process.send_signal(signal.SIGCONT)
    daemon.until(lambda: [HOSTILE, "silent"] in [row[:2] for row in rows("past")] and not rows("incidents"))
    assert each("main script, main img", "tagName") == [] and browser.execute_script("return window.hacked") is None
    assert browser.get_log("browser") == []


@pytest.mark.services
def test_the_headline_names_each_hop_with_its_own_groups(configure, start, browser, each, tmp_path):
    configure(config().replace("<stamp aggregator>", """
        <stamp agent>
          key ts_agent
        </stamp>
        <stamp relay>
          key ts_relay
        </stamp>
        <stamp aggregator>"""))
    daemon = start()
    browser.get(dashboard_of(daemon))
    ages = {"cart": (600, 0, 0), "login": (600, 600, 0), "mail": (600, 600, 600), "pay": (500, 0, 0)}

    def parts_of_the_headline():
        now = time.time()
        with (tmp_path / "my.app.log").open("a") as log:
            log.write("".join(
                json.dumps({"service": service, "ts": now - event, "ts_agent": now - agent, "ts_relay": now - relay})
                + "\n" for service, (event, agent, relay) in ages.items()))
        return sorted("".join(each(".headline", "lastChild?.textContent ?? ''")).split("; "))
    daemon.until(lambda: parts_of_the_headline() == [
        "agent → relay for login", "event → agent for cart, pay", "relay → aggregator for mail"])
    daemon.until(lambda: parts_of_the_headline() and len(each(".hop.blamed", "dataset.hop")) == 3)


def test_the_dashboard_checks_host_password_and_method(configure, start):
    def as_user(credentials):
        return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}

    configure(config(dashboard="password sé:cret\nallowed_hosts logs.example"))
    address = dashboard_of(start())
    right = as_user("me:sé:cret")
    for headers in ({}, as_user("me:sé:cre"), as_user("me:sé:cret\0"), {"Authorization": "Basic ="}):
        assert [get(address + path, headers)[0] for path in ("", "api/status", "health")] == [401, 401, 200]
    for host, status in (("LOGS.example:80", 200), ("localhost", 200), ("[::1]:1", 200), ("other.example", 403),
                         ("127.0.0.1.other.example", 403), ("", 403)):
        assert get(address + "api/status", {**right, "Host": host})[0] == status, host
    assert get(address, right, "POST")[0] == 405
    assert "cret" not in get(address + "api/status", right)[1]


def test_off_loopback_the_dashboard_needs_a_password_or_an_opt_out(configure, lagline):
    for more, status in (("", 1), ("password x", 0), ("allow_anonymous true", 0)):
        configure(config(dashboard=f"bind 0.0.0.0\n{more}"))
        result = lagline("-c", "lagline.conf", "--dry-run", status=status)
        assert ("set password, or allow_anonymous true" in result.stderr) == bool(status)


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
