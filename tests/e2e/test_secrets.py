"""No secret in a config shows anywhere. Each one here holds MARK."""
import base64
import http.server
import json
import re
import socket
import threading
import urllib.request

import pytest

from running import DEADLINE

MARK = "s3cr3t"
LOOPBACK = "bind 127.0.0.1\nport 0"
SOON = """
<buffer>
  flush_mode immediate
  retry_wait 0.2
</buffer>
"""


class Quoting(http.server.BaseHTTPRequestHandler):
    """Refuses each request, and quotes it as AWS and many others do."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        quoted = [self.path] + [self.headers[name] for name in ("X-Amz-Security-Token", "X-Api-Key", "Authorization")]
        shown = " ".join(each for each in quoted if each and not each.startswith("Basic"))
        body = json.dumps({"__type": "InternalFailure", "message": f"refused {shown}"}).encode()
        self.send_response(503)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def refusing():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Quoting) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def dead():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def fetch(address):
    login = base64.b64encode(f"user:{MARK}-dashboard".encode()).decode()
    request = urllib.request.Request(address, headers={"Authorization": f"Basic {login}"})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return without_proxy.open(request, timeout=DEADLINE).read().decode()
    except urllib.error.HTTPError as unhealthy:
        assert unhealthy.code == 503
        return unhealthy.read().decode()


def leaks_in(text):
    return [line for line in text.splitlines() if MARK in line]


def test_a_running_daemon_shows_no_secret(configure, start, lagline, tmp_path, refusing, dead, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    kafka = (f"brokers 127.0.0.1:{dead}\nusername u\npassword {MARK}-sasl\nsasl_over_ssl false\n"
             f"ssl_client_cert_key_password {MARK}-key\n"
             f'rdkafka_options {{"debug": "conf,security", "sasl.oauthbearer.config": "{MARK}-oauth"}}')
    aws = (f"endpoint http://u:{MARK}-url@{refusing}\nhttp_proxy \"\"\naws_key_id id\naws_sec_key {MARK}-aws\n"
           f"aws_ses_token {MARK}-session")
    outputs = {
        "url": f"@type http\nendpoint http://u:{MARK}-url@{refusing}/{MARK}-path?key={MARK}-query\nproxy \"\"",
        "headers": f"@type http\nendpoint http://{refusing}/\nproxy \"\"\ntokenn {MARK}\npassword={MARK}\n"
                   f'headers {{"Authorization": "Bearer {MARK}-bearer"}}\n'
                   f'headers_from_placeholders {{"X-Api-Key": "{MARK}-api"}}',
        "basic": f"@type http\nendpoint http://{refusing}/\nproxy u:{MARK}-proxy@127.0.0.1:{dead}\n"
                 f"tls_private_key_passphrase {MARK}\n<auth>\nusername u\npassword {MARK}-basic\n</auth>",
        "proxy": f"@type http\nendpoint http://{refusing}/\nproxy http://u:{MARK}-proxy@127.0.0.1:no-port",
        "forward": f"@type forward\nheartbeat_type none\n<security>\nself_hostname h\nshared_key {MARK}\n</security>\n"
                   f"<server>\nhost 127.0.0.1\nport {dead}\nshared_key {MARK}\nusername u\npassword {MARK}\n</server>",
        "kinesis": f"@type kinesis_streams\nstream_name s\n{aws}",
        "kafka": f"@type kafka2\ndefault_topic t\nheaders Authorization:{MARK}\n{kafka}\n"
                 "<format>\n@type json\n</format>",
    }
    sources = [
        "@type sample\ntag t",
        f"@type prometheus\n{LOOPBACK}",
        "@type prometheus_output_monitor",
        f"@type monitor_agent\n{LOOPBACK}\ntag agent\nemit_interval 0.2",
        f"@type dashboard\n{LOOPBACK}\npassword {MARK}-dashboard",
        f"@type kinesis_api\n{LOOPBACK}\n<credentials>\naccess_key id\nsecret_key {MARK}\n</credentials>",
        f"@type forward\n{LOOPBACK}\n<security>\nself_hostname h\nshared_key {MARK}\n"
        f"<user>\nusername u\npassword {MARK}\n</user>\n"
        f"<client>\nhost 127.0.0.1\nshared_key {MARK}\n</client>\n</security>",
        f"@type kafka_group\ntopics t\nconsumer_group g\n{kafka}",
        "@type stream\nstream in_kafka\ntag k",
        "@type stream\nstream in_kinesis\ntag k",
    ]
    configure("".join(f"""
        <source>
          {each}
        </source>
    """ for each in sources) +
              f"<stream in_kafka>\n@type kafka\n{kafka}\n</stream>\n"
              f"<stream in_kinesis>\n@type kinesis\n{aws}\n</stream>\n"
              "<match t>\n@type copy\n" +
              "".join(f"""
        <store>
          @id {name}
          {each}
          {SOON}
        </store>
    """ for name, each in outputs.items()) +
              "</match>\n<match **>\n@type stdout\n</match>")
    checked = lagline("-c", "lagline.conf", "--dry-run", "-vv")
    daemon = start("-vv").ready()
    daemon.until(lambda: all(re.search(rf"warn.*\b{name}\b", daemon.log().partition("running lagline.conf")[2])
                             for name in outputs))
    assert "refused xxxxxx" in daemon.log()
    dashboard = re.search(r"the dashboard is at (\S+)", daemon.log())[1]
    agent = re.search(r"counters are at (\S+)\.json", daemon.log())[1]
    places = {
        "dry run": checked.stdout + checked.stderr,
        "metrics": daemon.metrics(),
        **{address: fetch(address) for address in (dashboard, dashboard + "api/status", dashboard + "health", agent,
                                                   agent + ".json")},
    }
    for flags in ([], ["--json"]):
        status = lagline("status", "-c", "lagline.conf", *flags, status=None)
        places[" ".join(["status", *flags])] = status.stdout + status.stderr
    assert '"endpoint":"http://xxxxxx@' in places[agent + ".json"] and "kinesis" in places["status --json"]
    daemon.kill()
    places |= {"log": daemon.log(), "output": daemon.output_path.read_text(),
               "file names": "\n".join(map(str, (tmp_path / "data").rglob("*")))}
    assert {place: leaks_in(text) for place, text in places.items() if leaks_in(text)} == {}


HTTP = """
<match **>
  @type http
  endpoint http://127.0.0.1:1/
  {}
</match>
"""
KAFKA = """
<stream s>
  @type kafka
  {}
</stream>
"""


@pytest.mark.parametrize("config", [
    HTTP.format(f'<auth>\npassword "a"{MARK}"\n</auth>'),
    HTTP.format(f"<auth>\npassword '{MARK}\n</auth>"),
    HTTP.format(f"<auth>\npassword {{{MARK}\n</auth>"),
    HTTP.format(f"headers Authorization Bearer {MARK}"),
    HTTP.format(f'headers {{"Authorization": Bearer {MARK}}}'),
    HTTP.format(f'headers {{"Authorization: Bearer {MARK}": ""}}'),
    HTTP.format(f'headers {{"Authorization": "{MARK}\\n"}}'),
    HTTP.format(f"endpoint ftp://u:{MARK}@127.0.0.1/"),
    HTTP.format(f"tls_private_key_path missing\ntls_private_key_passphrase {MARK}"),
    KAFKA.format(f"brokers u:{MARK}@127.0.0.1:1"),
    KAFKA.format(f"brokers 127.0.0.1:1\nrdkafka_options sasl.jaas.config:password={MARK}"),
    KAFKA.format(f"brokers 127.0.0.1:1\nrdkafka_options sasl.pasword:{MARK}"),
    f"<stream s>\n@type kinesis\nendpoint http://u:{MARK}@127.0.0.1:1/{MARK}\n</stream>",
    f"<source>\n@type dashboard\n{LOOPBACK}\npassword={MARK}\n</source>",
    f"<source>\n@type dashboard\n{LOOPBACK}\npasword {MARK}\n</source>",
    f"<source>\n@type forward\n{LOOPBACK}\n<transport tls>\ncert_path missing\nprivate_key_passphrase {MARK}\n"
    "</transport>\n</source>",
    f"@include https://u:{MARK}@127.0.0.1/more.conf?token={MARK}",
], ids=range(17))
def test_an_error_in_a_config_shows_no_secret(configure, lagline, config):
    configure(config)
    refused = lagline("-c", "lagline.conf", "--dry-run", "-vv", status=1)
    assert re.search(r"lagline\.conf:\d+", refused.stderr)
    assert leaks_in(refused.stdout + refused.stderr) == []
