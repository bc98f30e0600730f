"""Kafka and Kinesis on loopback, for the tests to start."""
import ctypes
import json
import os
import subprocess
import uuid

import boto3
import botocore.config

from running import DEADLINE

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
