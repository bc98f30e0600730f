"""Fixtures for the tests of the daemon."""
import json
import os
import shutil
import subprocess

import pytest

from aws import StandIn
from configs import TAIL
from destination import Server
from fleet import Fleet
from kinesis_wire import KEYS
from running import DEADLINE, Daemon, json_lines
from services import AWS_ENVIRONMENT, Etcd, Kafka, Kinesalite, KubeApiServer, Minio, Moto, OpenSearch, kinesis_client
from watched import Application


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    for name, value in AWS_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def kinesalite(root):
    service = Kinesalite(root)
    yield service
    service.close()


@pytest.fixture(scope="session")
def minio(root):
    with Minio(root) as service:
        yield service


@pytest.fixture(scope="session")
def moto(root):
    with Moto(root) as service:
        yield service


@pytest.fixture(scope="session")
def opensearch(root):
    with OpenSearch(root) as service:
        yield service


@pytest.fixture(scope="session")
def kube_api(root, certificates):
    with Etcd(root) as etcd, KubeApiServer(root, etcd, certificates) as service:
        yield service


@pytest.fixture
def stand_in():
    with StandIn() as running:
        yield running


@pytest.fixture
def kafka():
    cluster = Kafka()
    yield cluster
    cluster.close()


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Server() as running:
        yield running
        running.closing.set()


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
        for alarm in ("record counters disagree", "Sanitizer"):
            assert alarm not in daemon.log(), daemon.log()


@pytest.fixture
def shell(binary, tmp_path):
    """Runs a line of the manual in the test's folder. Returns what it prints."""
    def run(line, status=0, **variables):
        result = subprocess.run(["bash", "-c", f'lagline() {{ "$BINARY" "$@"; }}; {line}'], cwd=tmp_path, text=True,
                                capture_output=True, timeout=DEADLINE,
                                env={**os.environ, "BINARY": binary, **variables})
        assert result.returncode == status, result.stderr
        return result.stdout
    return run


@pytest.fixture
def receiver(binary, tmp_path):
    """Starts a daemon with a forward source, in a folder of its own."""
    started = []

    def launch(name, options="", rest="""
        <match **>
          @type stdout
          format json
        </match>
    """, port=0):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "lagline.conf").write_text(
            f"""
                <source>
                  @type forward
                  bind 127.0.0.1
                  port {port}
                  {options}
                </source>
                {rest}
                <system>
                  root_dir {folder}/data
                </system>
            """)
        started.append(Daemon(binary, folder, len(started), ()))
        return started[-1].ready()
    yield launch
    for daemon in started:
        daemon.kill()


@pytest.fixture
def fleet(binary, start, tmp_path):
    """Starts named daemons, and what feeds them."""
    made = Fleet(binary, start, tmp_path)
    with made.cleanup:
        yield made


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
def kinesis_api(configure, start):
    """Starts a daemon that serves the Kinesis API. Returns it, and a client of boto3."""
    def launch(more="", options=KEYS):
        configure(f"<source>\n@type kinesis_api\nport 0\n{options}\n</source>\n{more}")
        daemon = start().ready()
        daemon.endpoint = f"http://127.0.0.1:{daemon.port()}"
        return daemon, kinesis_client(daemon.endpoint)
    return launch


@pytest.fixture
def deliver(configure, lagline, tmp_path):
    """Adds records to app.log, and runs lagline once with this output for them. Returns its log."""
    def run(records, output, status=0, before="", **environment):
        with (tmp_path / "app.log").open("a") as log:
            log.writelines(json.dumps(record) + "\n" for record in records)
        configure(f"{TAIL}\n{before}\n<match app>\n@id out\n{output}\n</match>")
        return lagline("-c", "lagline.conf", "--once", status=status, env={"TZ": "UTC", **environment}).stderr
    return run


@pytest.fixture
def run_example(lagline, root, tmp_path):
    """Runs conf/destinations/NAME.conf once over these records. Returns what it prints."""
    def run(name, records, **environment):
        (tmp_path / "app.log").write_text("".join(json.dumps(record) + "\n" for record in records))
        return lagline("-c", root / f"conf/destinations/{name}.conf", "--once",
                       env={"LOG_DIR": str(tmp_path), **environment}).stdout
    return run


@pytest.fixture
def set_aside(tmp_path):
    """The records that outputs have set aside."""
    return lambda: [row["record"] for path in sorted(tmp_path.glob("data/backup/*/*.jsonl"))
                    for row in json_lines(path.read_text())]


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
