"""The dashboard in a real browser, and the shipped rules and panels in a real Prometheus."""
import base64
import json
import os
import re
import shutil
import subprocess
import urllib.parse

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from running import wait_for
from watched import await_verdict, config, dashboard_of, get

HOSTILE = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"


@pytest.fixture
def browser(tmp_path, monkeypatch):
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


def test_the_page_marks_the_delayed_hop_and_shows_names_as_text(configure, start, application, browser):
    def each(selector, member):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => e.{member})"
        return browser.execute_script(script, selector)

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
    assert each("main script, main img", "tagName") == [] and browser.execute_script("return window.hacked") is None
    assert each("canvas", "ownerDocument.defaultView.Chart.getChart(e).data.datasets[0].data.at(-1)")[0] >= 30000
    assert len(each(".shard", "title")) == 2 and "record_modifier" in each("#plugins", "textContent")[0]
    fetched = browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {urllib.parse.urlsplit(name).hostname for name in fetched} == {"127.0.0.1"}
    assert browser.get_log("browser") == []

    daemon.stop()
    wait_for(lambda: "does not answer" in each("#connection", "textContent")[0], lambda: browser.page_source)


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


def test_prometheus_scrapes_the_daemon_and_every_panel_has_data(configure, start, application, root, tmp_path):
    configure(config())
    (tmp_path / "bad.app.log").write_text("not JSON\n")
    application.delays = {'a "b"\\\n': 30}
    daemon = start()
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
        assert samples('ALERTS{alertname="LaglineLate"}')[0]["metric"]["hop"] == "event_to_aggregator"
        for panel in json.loads((root / "conf/monitoring/grafana.json").read_text())["panels"]:
            for each in panel["targets"]:
                samples(re.sub(r"\$(instance|monitor)", ".*", each["expr"]).replace("$__rate_interval", "1m"))
    finally:
        prometheus.kill()
        prometheus.wait()
