"""The file and http outputs, with real threads, signals and an HTTP server on loopback."""
import base64
import gzip
import json
import os
import shutil
import signal
import ssl
import subprocess
import threading

import pytest

from destination import HANG
from running import json_lines

TAIL = """
<source>
  @type tail
  path in.log
  read_from_head true
  tag app.web
  <parse>
    @type json
  </parse>
</source>
"""


@pytest.fixture
def write(tmp_path):
    def append(numbers, **fields):
        with (tmp_path / "in.log").open("a") as log:
            log.writelines(json.dumps({"n": n, **fields}) + "\n" for n in numbers)
    return append


def to_http(endpoint, options="", buffer="", keys=""):
    return (f"{TAIL}<match **>\n@type http\n@id out\nendpoint {endpoint}\n{options}\n"
            f"<buffer {keys}>\nflush_mode immediate\nretry_wait 0.01\n{buffer}\n</buffer>\n</match>")


def once(start):
    daemon = start("--once")
    return daemon.process.wait(90), daemon.log()


def test_a_request_has_what_the_options_say(server, configure, start, write):
    write([1, 2], user="a/b\r\nX: y")
    configure(to_http(server.url + "/${tag[1]}/${user}?key=k", keys="tag,user", options="""
        http_method put
        json_array true
        compress gzip
        headers {"X-Fixed":"1"}
        headers_from_placeholders {"X-User":"${user}"}
        <auth>
          username me
          password s3cret
        </auth>"""))
    assert once(start)[0] == 0
    [request] = server.requests
    assert (request.method, request.path) == ("PUT", "/web/a%2Fb%0D%0AX%3A%20y?key=k")
    assert [row["n"] for row in json.loads(gzip.decompress(request.body))] == [1, 2]
    assert dict(request.headers).items() >= {
        "Content-Type": "application/json", "Content-Encoding": "gzip", "X-Fixed": "1", "X-User": "a/b%0D%0AX: y",
        "Authorization": "Basic " + base64.b64encode(b"me:s3cret").decode()}.items()


def test_no_body_is_above_the_chunk_limit_and_a_connection_can_be_reused(server, configure, start, write):
    write(range(300), text="\x01" * 20)  # six times as long in JSON
    configure(to_http(server.url, "reuse_connections true", "chunk_limit_size 8k"))
    assert once(start)[0] == 0
    assert server.numbers() == list(range(300))
    assert 4096 < max(len(request.body) for request in server.requests) <= 8192
    assert len({request.port for request in server.requests}) == 1
    assert server.requests[0].headers["Content-Type"] == "application/x-ndjson"


def test_busy_answers_are_retried_and_a_refused_chunk_is_set_aside(server, configure, start, write, tmp_path):
    write([1, 2])
    server.statuses = [429, 500, 200, 400]
    configure(to_http(server.url.replace("//", "//me:s3cret@") + "/?token=s3cret", buffer="chunk_limit_records 1"))
    daemon = start()
    daemon.until(lambda: "is set aside in" in daemon.log())
    daemon.stop()
    assert server.numbers() == [1]
    [kept] = (tmp_path / "data" / "backup" / "out").iterdir()
    assert [row["record"] for row in json_lines(kept.read_text())] == [{"n": 2}]
    assert "answered 400: why" in daemon.log() and "s3cret" not in daemon.log()


def test_a_silent_server_times_out(server, configure, start, write):
    write([1])
    server.statuses = [HANG]
    configure(to_http(server.url, "read_timeout 0.5"))
    daemon = start()
    daemon.until(server.numbers)
    assert "no answer within the read_timeout" in daemon.log()


def test_a_stop_ends_a_hung_send_and_a_blocked_source_and_loses_nothing(server, configure, start, write):
    server.usual_status = HANG
    configure(to_http(server.url, buffer="@type memory\ntotal_limit_size 1k\noverflow_action block"))
    write(range(200))
    daemon = start()
    daemon.until(lambda: server.requests)
    write(range(200, 400))
    daemon.until(lambda: "the buffer is full" in daemon.log())
    daemon.stop()
    server.usual_status = 200
    assert once(start)[0] == 0
    assert server.numbers() == list(range(400))


def test_a_stop_leaves_on_disk_what_a_slow_server_has_no_time_for_and_ends_a_reload(server, configure, start, write):
    server.delay = 0.2
    configure(to_http(server.url, buffer="chunk_limit_records 1"))
    write(range(100))
    daemon = start()
    daemon.until(lambda: server.requests)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.until(lambda: len(server.requests) > 3)
    daemon.stop()
    assert len(server.requests) < 100 and "records stay on disk" in daemon.log()
    assert "reloaded" not in daemon.log()
    server.delay = 0
    assert once(start)[0] == 0
    assert set(server.numbers()) == set(range(100))


def test_the_last_sends_go_side_by_side(server, configure, start, write):
    server.gather = threading.Barrier(3)
    stores = "".join(f"""
        <store>
          @type http
          endpoint {server.url}/{n}
        </store>
    """ for n in range(3))
    configure(f"{TAIL}<match **>\n@type copy\n{stores}<store>\n@type stdout\n</store>\n</match>")
    write([1])
    daemon = start()
    daemon.until(daemon.output_path.read_text)
    daemon.stop()
    assert server.numbers() == [1, 1, 1] and "stay on disk" not in daemon.log()


def test_a_burst_does_not_run_past_the_limit(server, configure, start, write):
    server.usual_status = 503
    configure(to_http(server.url, buffer="total_limit_size 1m") +
              """
        <source>
          @type prometheus
          bind 127.0.0.1
          port 0
        </source>
    """)
    write(range(10000), text="x" * 1000)
    daemon = start()
    daemon.until(lambda: "the buffer is full" in daemon.log())
    assert 0 < daemon.metric("lagline_buffer_bytes") < 1.5 * 2**20


def test_a_token_in_the_endpoint_is_not_in_the_name_of_the_buffer(server, configure, start, write, tmp_path):
    configure(to_http(server.url + "/v1/s3cret").replace("@id out", ""))
    write([1])
    assert once(start)[0] == 0
    [folder] = (tmp_path / "data" / "buffers").iterdir()
    assert "127_0_0_1" in folder.name and "s3cret" not in folder.name


def test_once_gives_up_on_a_full_buffer_and_the_next_run_carries_on(server, configure, start, write):
    server.usual_status = 503
    configure(to_http(server.url, buffer="total_limit_size 1k"))
    write(range(200))
    assert once(start)[0] == 1
    write(range(200, 400))
    status, log = once(start)
    assert status == 1 and "the buffer of out is full, and cannot be sent" in log
    server.usual_status = 200
    assert once(start)[0] == 0
    assert server.numbers() == list(range(400))


def test_flush_threads_send_side_by_side(server, configure, start, write):
    write(range(3))
    server.gather = threading.Barrier(3)
    configure(to_http(server.url, buffer="flush_thread_count 3\nchunk_limit_records 1"))
    daemon = start()
    daemon.until(lambda: len(server.requests) == 3)
    daemon.stop()
    assert sorted(server.numbers()) == [0, 1, 2] and not server.gather.broken


def test_a_proxy_is_used(server, configure, start, write):
    write([1])
    configure(to_http(server.url + "/x", f"proxy {server.url}"))
    assert once(start)[0] == 0
    assert server.requests[0].path == server.url + "/x"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_checks_the_server_and_shows_a_certificate(server, configure, start, write, tmp_path):
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -passout pass:word -subj /CN=test "
                   "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(),
                   cwd=tmp_path, check=True, capture_output=True)
    server.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "cert.pem")
    server.tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem", "word")
    server.tls.verify_mode = ssl.CERT_REQUIRED
    own = "tls_client_cert_path cert.pem\ntls_private_key_path key.pem\ntls_private_key_passphrase word\n"

    def run(number, options):
        write([number])
        configure(to_http(server.url.replace("http", "https"), own + options))
        return once(start)
    status, log = run(1, "")
    assert status == 1 and "certificate" in log and not server.requests
    assert run(2, "tls_ca_cert_path cert.pem")[0] == 0
    assert run(3, "tls_verify_mode none")[0] == 0
    assert server.numbers() == [1, 2, 3]


@pytest.mark.parametrize("endpoint, options, message", [
    ("ftp://127.0.0.1/", "", "it must be an address such as"),
    ("http://127.0.0.1/${tag}", "", "needs tag among the chunk keys"),
    ("http://127.0.0.1/", "<auth>\nmethod aws_sigv4\n</auth>", "only the method basic"),
    ("http://127.0.0.1/", 'headers {"A":"b\\nc"}', "has a line break"),
    ("http://127.0.0.1/", "tls_ca_cert_path none.pem", "cannot read none.pem"),
    ("http://127.0.0.1/", "json_array true\n<format>\n@type ltsv\n</format>", "json_array needs the format json"),
])
def test_mistakes_are_found_by_a_dry_run(configure, start, endpoint, options, message):
    configure(to_http(endpoint, options))
    daemon = start("--dry-run")
    assert daemon.process.wait(90) == 1 and message in daemon.log()


def test_files_get_every_record_across_kills(configure, start, write, tmp_path):
    configure(TAIL + """
        <match **>
          @type file
          path out/${tag}
          compress gzip
          <format>
            @type json
          </format>
          <buffer tag>
            chunk_limit_records 500
            flush_thread_count 2
          </buffer>
        </match>
    """)

    def files():
        return list(tmp_path.glob("out/app.web_*.log.gz"))
    for turn in range(3):
        write(range(turn * 5100, (turn + 1) * 5100))
        before = len(files())
        daemon = start()
        daemon.until(lambda: len(files()) > before + 2)
        assert daemon.kill() == -signal.SIGKILL
    assert once(start)[0] == 0
    text = "".join(gzip.decompress(path.read_bytes()).decode() for path in files())
    assert {row["n"] for row in json_lines(text)} == set(range(15300))
    umask = os.umask(0)
    os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in files()} == {0o644 & ~umask}
