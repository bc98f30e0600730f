"""Real servers and mocks on loopback, for the tests to start."""
import ctypes
import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.request
import uuid
from pathlib import Path

import boto3
import botocore.config

from running import DEADLINE, wait_for

AWS_ENVIRONMENT = {"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret",
                   "AWS_DEFAULT_REGION": "eu-west-1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_PAGER": "",
                   "AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
                   "no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}


def kinesis_client(endpoint, secret="test-secret", **options):
    settings = botocore.config.Config(retries={"total_max_attempts": 1}, parameter_validation=False)
    return boto3.client("kinesis", endpoint_url=endpoint, region_name="eu-west-1", aws_access_key_id="test-key",
                        aws_secret_access_key=secret, config=settings, **options)


class Kinesalite:
    SCRIPT = """const server = require("kinesalite")({createStreamMs: 0, updateStreamMs: 0, shardLimit: 100});
                server.listen(0, "127.0.0.1", () => console.log(server.address().port));"""

    def __init__(self, root):
        self.process = subprocess.Popen(["node", "-e", self.SCRIPT], cwd=root / "build" / "kinesalite",
                                        stdout=subprocess.PIPE)
        self.endpoint = f"http://127.0.0.1:{int(self.process.stdout.readline())}"

    def close(self):
        self.process.kill()
        self.process.wait()


def reserve_port():
    """A socket that keeps its port from other tests while a server is down. As it never listens, that can bind too."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation


class CondaServer:
    """A server from build/conda. It keeps its port and its data through kill() and start()."""
    READY_PATH = "/"
    tls = None
    headers = {}

    def __init__(self, root):
        self.conda = (root / "build" / "conda").resolve()
        self.folder = Path(tempfile.mkdtemp(prefix="lagline-test-"))
        self.reservation = reserve_port()
        self.port = self.reservation.getsockname()[1]
        self.endpoint = f"http://127.0.0.1:{self.port}"
        self.process = None

    def __enter__(self):
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.reservation.close()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = self.launch(cwd=self.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

        def is_ready():
            assert self.process.poll() is None, log.read_text()[-4000:]
            try:
                return self.request("GET", self.READY_PATH)[0] == 200
            except OSError:
                return False
        wait_for(is_ready, lambda: log.read_text()[-4000:], seconds=5 * DEADLINE)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def request(self, method, path, body=None, headers=None):
        """The status and the body of the answer."""
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}),
                                                    urllib.request.HTTPSHandler(context=self.tls))
        request = urllib.request.Request(self.endpoint + path, body, {**self.headers, **(headers or {})}, method=method)
        try:
            response = without_proxy.open(request, timeout=DEADLINE)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read()

    def call(self, method, path, document=None, kind="application/json"):
        """The JSON of an answer that must be a success."""
        body = document if document is None or isinstance(document, bytes) else json.dumps(document).encode()
        status, answer = self.request(method, path, body, {"Content-Type": kind})
        assert status < 300, answer
        return json.loads(answer)

    def aws_client(self, service):
        return boto3.client(service, endpoint_url=self.endpoint, region_name="eu-west-1", aws_access_key_id="test-key",
                            aws_secret_access_key="test-secret", config=botocore.config.Config(proxies={}))


class Minio(CondaServer):
    """S3, which checks signatures against the keys in AWS_ENVIRONMENT."""
    READY_PATH = "/minio/health/cluster"

    def launch(self, **options):
        environment = {"MINIO_ROOT_USER": "test-key", "MINIO_ROOT_PASSWORD": "test-secret", "MINIO_UPDATE": "off",
                       "MINIO_BROWSER": "off", "MINIO_SITE_REGION": "eu-west-1", "HOME": str(self.folder)}
        return subprocess.Popen([self.conda / "bin/minio", "server", "--quiet", "--address", f"127.0.0.1:{self.port}",
                                 "data"], env=environment, **options)


class Moto(CondaServer):
    """A mock of most AWS services. It keeps nothing through a restart."""
    READY_PATH = "/moto-api/"

    def launch(self, **options):
        return subprocess.Popen([self.conda / "bin/moto_server", "-H", "127.0.0.1", "-p", str(self.port)],
                                env={**AWS_ENVIRONMENT, "HOME": str(self.folder)}, **options)


class OpenSearch(CondaServer):
    READY_PATH = "/_cluster/health?wait_for_status=yellow&timeout=1s"
    SETTINGS = {"network.host": "127.0.0.1", "transport.port": 0, "discovery.type": "single-node",
                "cluster.routing.allocation.disk.threshold_enabled": False}
    # It refuses to run as root.
    USER = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}

    def prepare(self):
        """Gives it a home of its own, since it writes there."""
        installed, self.java = self.conda / "libexec/opensearch", self.conda / "lib/jvm"
        if subprocess.run(["test", "-r", installed], **self.USER).returncode != 0:
            installed, self.java = (shutil.copytree(each, self.folder / each.name, ignore_dangling_symlinks=True)
                                    for each in (installed, self.java))
        for name in ("lib", "modules", "agent"):
            (self.folder / name).symlink_to(installed / name)
        for name in ("bin", "config"):
            shutil.copytree(installed / name, self.folder / name)
        for name in ("plugins", "logs", "tmp"):
            (self.folder / name).mkdir()
        (self.folder / "config/opensearch.yml").write_text(json.dumps({**self.SETTINGS, "http.port": self.port}))
        if self.USER:
            subprocess.run(["chown", "-R", "-h", "65534:65534", self.folder], check=True)

    def launch(self, **options):
        environment = {"PATH": os.environ["PATH"], "OPENSEARCH_JAVA_HOME": str(self.java),
                       "OPENSEARCH_TMPDIR": str(self.folder / "tmp"),
                       "OPENSEARCH_JAVA_OPTS": os.environ.get("OPENSEARCH_JAVA_OPTS",
                                                              "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1")}
        return subprocess.Popen([self.folder / "bin/opensearch"], env=environment, **self.USER, **options)

    def documents_in(self, index):
        self.call("POST", f"/{index}/_refresh")
        page = self.call("POST", f"/{index}/_search?scroll=1m&size=10000&sort=_doc")
        while page["hits"]["hits"]:
            yield from (hit["_source"] for hit in page["hits"]["hits"])
            page = self.call("POST", "/_search/scroll", {"scroll": "1m", "scroll_id": page["_scroll_id"]})


class Etcd(CondaServer):
    READY_PATH = "/health"

    def launch(self, **options):
        no_peers = "http://127.0.0.1:0"
        return subprocess.Popen([self.conda / "bin/etcd", "--data-dir=data", f"--listen-client-urls={self.endpoint}",
                                 f"--advertise-client-urls={self.endpoint}", f"--listen-peer-urls={no_peers}",
                                 f"--initial-advertise-peer-urls={no_peers}", f"--initial-cluster=default={no_peers}"],
                                env={}, **options)


class KubeApiServer(CondaServer):
    """With RBAC, but with no controllers and no kubelet. The tests call it as its administrator."""
    READY_PATH = "/readyz"
    headers = {"Authorization": "Bearer test-admin"}

    def __init__(self, root, etcd, certificates):
        super().__init__(root)
        self.etcd, self.certificates = etcd, certificates
        self.endpoint = f"https://127.0.0.1:{self.port}"
        self.tls = ssl.create_default_context(cafile=certificates / "ca.crt")
        self.tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def launch(self, **options):
        (self.folder / "tokens.csv").write_text("test-admin,admin,1,system:masters\n")
        certificate, key = self.certificates / "server.crt", self.certificates / "server.key"
        flags = {"etcd-servers": self.etcd.endpoint, "bind-address": "127.0.0.1", "advertise-address": "127.0.0.1",
                 "secure-port": self.port, "permit-address-sharing": "true", "endpoint-reconciler-type": "none",
                 "tls-cert-file": certificate, "tls-private-key-file": key, "cert-dir": ".",
                 "service-account-key-file": certificate, "service-account-signing-key-file": key,
                 "service-account-issuer": self.endpoint, "service-cluster-ip-range": "10.0.0.0/24",
                 "token-auth-file": "tokens.csv", "authorization-mode": "RBAC",
                 "disable-admission-plugins": "ServiceAccount"}
        return subprocess.Popen([self.conda / "bin/kube-apiserver", *(f"--{name}={flags[name]}" for name in flags)],
                                env={}, **options)


class Kafka:
    """librdkafka's mock cluster of three brokers; or the real one that $LAGLINE_TEST_KAFKA names, if `may_be_real`."""

    def __init__(self, may_be_real=False):
        self.brokers = os.environ.get("LAGLINE_TEST_KAFKA") if may_be_real else None
        self.cluster = None
        if self.brokers:
            return
        self.library = ctypes.CDLL("librdkafka.so.1")
        for name in ("conf_new", "new", "mock_cluster_new"):
            getattr(self.library, "rd_kafka_" + name).restype = ctypes.c_void_p
        self.library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        conf = ctypes.c_void_p(self.library.rd_kafka_conf_new())
        self.library.rd_kafka_conf_set(conf, b"log_level", b"0", None, ctypes.c_size_t(0))
        self.handle = ctypes.c_void_p(self.library.rd_kafka_new(0, conf, None, ctypes.c_size_t(0)))
        self.cluster = ctypes.c_void_p(self.library.rd_kafka_mock_cluster_new(self.handle, 3))
        self.brokers = self.library.rd_kafka_mock_cluster_bootstraps(self.cluster).decode()

    def mock(self, action, *arguments):
        assert getattr(self.library, "rd_kafka_mock_" + action)(self.cluster, *arguments) == 0

    def topic(self, name=None, partitions=6):
        """A new topic, led by each broker in turn. A real cluster has to create topics by itself."""
        name = name or f"lagline-test-{uuid.uuid4().hex}"
        if self.cluster:
            self.mock("topic_create", name.encode(), partitions, 3)
            for partition in range(partitions):
                self.mock("partition_set_leader", name.encode(), partition, 1 + partition % 3)
        return name

    def refuse(self, request, error, times=10000):
        """Answers the next requests of this kind with an error. Both are the protocol's numbers."""
        errors = (ctypes.c_int * times)(*[error] * times)
        self.library.rd_kafka_mock_push_request_errors_array(self.cluster, request, ctypes.c_size_t(times), errors)

    def allow(self, request):
        self.library.rd_kafka_mock_clear_request_errors(self.cluster, request)

    def delay(self, broker, request, seconds):
        """Serves the next such request at once, but answers late."""
        self.mock("broker_push_request_error_rtts", broker, request, ctypes.c_size_t(1), 0, int(seconds * 1000))

    def faults_left(self, broker, request):
        count = ctypes.c_size_t()
        self.mock("broker_error_stack_cnt", broker, request, ctypes.byref(count))
        return count.value

    def options(self):
        """The mock makes each rebalance last about as long as a session."""
        quick = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300, "reconnect.backoff.max.ms": 500}
        return f"brokers {self.brokers}\nrdkafka_options {json.dumps(quick if self.cluster else {})}"

    def kcat(self, *arguments, stdin=""):
        return subprocess.run(["kcat", "-q", "-b", self.brokers, *arguments], input=stdin, capture_output=True,
                              text=True, timeout=DEADLINE, check=True).stdout

    def close(self):
        if self.cluster:
            self.library.rd_kafka_mock_cluster_destroy(self.cluster)
            self.library.rd_kafka_destroy(self.handle)
