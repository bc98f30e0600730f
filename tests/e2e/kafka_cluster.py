"""Apache Kafka's own brokers from build/kafka, in KRaft mode on loopback."""
import json
import shutil
import subprocess
import uuid

import kafka_admin
from running import DEADLINE, wait_for
from services import reserve_port

# PLAIN is for the tests themselves, and may do anything. Clients of the others need ACLs.
LISTENERS = {"PLAIN": "PLAINTEXT", "TLS": "SSL", "SASL": "SASL_PLAINTEXT", "SASLTLS": "SASL_SSL",
             "CONTROLLER": "PLAINTEXT"}
USER, PASSWORD = "app", "test-secret"
JAVA = ["java", "-Xms64m", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
        "-Djava.net.preferIPv4Stack=true", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
SECURITY = "org.apache.kafka.common.security"


class KafkaCluster:
    def __init__(self, root, version, size, folder, certificates, settings=None):
        self.own_settings = settings or {}
        self.jars, self.folder, self.certificates = root / "build/kafka" / version, folder, certificates
        self.nodes = range(1, size + 1)
        self.processes = {}
        self.reservations = {(node, name): reserve_port() for node in self.nodes for name in LISTENERS}
        self.brokers = self.addresses("PLAIN")

    def __enter__(self):
        try:
            self.format()
            for node in self.nodes:
                self.start(node)
            self.until(lambda: len(self.metadata().get("brokers", [])) == len(self.nodes))
            # This makes the topic of the groups' offsets.
            topic = self.topic(partitions=1)
            self.until(lambda: kafka_admin.committed(self.brokers, "first", topic) is not None)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self.processes):
            self.kill(node)
        for each in self.reservations.values():
            each.close()
        shutil.rmtree(self.folder)

    def address(self, node, listener):
        return f"127.0.0.1:{self.reservations[node, listener].getsockname()[1]}"

    def addresses(self, listener):
        return ",".join(self.address(node, listener) for node in self.nodes)

    def settings(self, node):
        logins = {"plain": f'{SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
                  "scram-sha-512": f"{SECURITY}.scram.ScramLoginModule required;"}
        return {
            "node.id": node, "process.roles": "broker,controller", "log.dirs": self.folder / f"data{node}",
            "controller.quorum.voters": ",".join(f"{each}@{self.address(each, 'CONTROLLER')}" for each in self.nodes),
            "listeners": ",".join(f"{name}://{self.address(node, name)}" for name in LISTENERS),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in LISTENERS.items()),
            "controller.listener.names": "CONTROLLER", "inter.broker.listener.name": "PLAIN",
            "ssl.keystore.type": "PEM", "ssl.keystore.location": self.folder / "server.pem",
            "ssl.truststore.type": "PEM", "ssl.truststore.location": self.certificates / "ca.crt",
            "ssl.client.auth": "required", "ssl.principal.mapping.rules": f"RULE:^CN=client$/{USER}/",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            **{f"listener.name.{listener}.{mechanism}.sasl.jaas.config": login
               for listener in ("sasl", "sasltls") for mechanism, login in logins.items()},
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS", "auto.create.topics.enable": "false",
            "offsets.topic.num.partitions": 1, "offsets.topic.replication.factor": len(self.nodes),
            "group.initial.rebalance.delay.ms": 0, "log.cleaner.enable": "false", "num.network.threads": 1,
            "num.io.threads": 2, "log.index.size.max.bytes": 65536,
            # A busy machine must not look like a failure.
            "controller.quorum.fetch.timeout.ms": 5000, "controller.quorum.request.timeout.ms": 10000,
            "broker.session.timeout.ms": 30000, "initial.broker.registration.timeout.ms": 5000 * DEADLINE,
            **self.own_settings}

    def java(self, *arguments):
        return [*JAVA, "-cp", f"{self.jars}/*", *map(str, arguments)]

    def format(self):
        """Formats one folder and copies it, which saves starting Java for each."""
        (self.folder / "server.pem").write_text(
            "".join((self.certificates / name).read_text() for name in ("server.key", "server.crt")))
        for node in self.nodes:
            (self.folder / f"{node}.properties").write_text(
                "".join(f"{key}={value}\n" for key, value in self.settings(node).items()))
        cluster_id = "bGFnbGluZS10ZXN0cy0wMA"
        result = subprocess.run(self.java("kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", "1.properties",
                                          "--add-scram", f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"),
                                cwd=self.folder, capture_output=True, text=True, timeout=5 * DEADLINE)
        assert result.returncode == 0, result.stdout + result.stderr
        for node in self.nodes[1:]:
            copy = shutil.copytree(self.folder / "data1", self.folder / f"data{node}")
            (copy / "meta.properties").write_text(f"version=1\ncluster.id={cluster_id}\nnode.id={node}\n")

    def start(self, node):
        with (self.folder / f"{node}.log").open("ab") as log:
            self.processes[node] = subprocess.Popen(self.java("kafka.Kafka", f"{node}.properties"), cwd=self.folder,
                                                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self, node):
        process = self.processes.pop(node)
        process.kill()
        process.wait()

    def logs(self):
        return "\n".join((self.folder / f"{node}.log").read_text()[-3000:] for node in self.nodes)

    def until(self, condition):
        def check():
            assert all(each.poll() is None for each in self.processes.values()), self.logs()
            return condition()
        return wait_for(check, self.logs, seconds=5 * DEADLINE)

    def metadata(self, *arguments):
        result = subprocess.run(["kcat", "-b", self.brokers, "-L", "-J", *arguments], capture_output=True,
                                timeout=DEADLINE)
        return json.loads(result.stdout) if result.returncode == 0 else {}

    def settle(self):
        """Waits until every broker has applied all earlier changes, which they do in order."""
        self.topic(partitions=1)

    def topic(self, partitions=6, settings=None):
        name = f"lagline-test-{uuid.uuid4().hex}"
        kafka_admin.create_topic(self.brokers, name, partitions, len(self.nodes), settings or {})
        for node in self.nodes:
            self.until(lambda: any(len(each["partitions"]) == partitions for each in self.metadata(
                "-b", self.address(node, "PLAIN"), "-t", name).get("topics", [])))
        return name

    def grant(self, operation, kind, name):
        kafka_admin.grant(self.brokers, USER, operation, kind, name)

    def is_whole(self):
        """Whether every replica of every partition is in sync."""
        partitions = [each for topic in self.metadata().get("topics", []) for each in topic["partitions"]]
        return partitions and all(len(each["isrs"]) == len(self.nodes) for each in partitions)

    def options(self, login="none", properties=None):
        """How lagline connects."""
        authority = f"ssl_ca_cert {self.certificates}/ca.crt"
        password = f"username {USER}\npassword {PASSWORD}"
        listener, more = {
            "none": ("PLAIN", ""),
            "certificate": ("TLS", f"{authority}\nssl_client_cert {self.certificates}/client.crt\n"
                                   f"ssl_client_cert_key {self.certificates}/client.key"),
            "password": ("SASLTLS", f"{authority}\n{password}"),
            "password_without_tls": ("SASL", password),
            "scram": ("SASLTLS", f"{authority}\n{password}\nscram_mechanism sha512")}[login]
        quick = {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500, "fetch.wait.max.ms": 100,
                 **(properties or {})}
        return f"brokers {self.addresses(listener)}\n{more}\nrdkafka_options {json.dumps(quick)}"

    def kcat(self, *arguments, stdin=""):
        return subprocess.run(["kcat", "-q", "-b", self.brokers, *arguments], input=stdin, capture_output=True,
                              text=True, timeout=DEADLINE, check=True).stdout
