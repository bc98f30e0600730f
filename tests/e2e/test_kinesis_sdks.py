"""kinesis_api with AWS's SDKs for Java and Node.js, and with the Kinesis Client Library (KCL)."""
import base64
import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from kinesis_wire import KEYS, over_tls, shard
from running import DEADLINE, json_lines, wait_for
from services import AWS_ENVIRONMENT

pytestmark = [pytest.mark.services,
              pytest.mark.skipif("LAGLINE_SANITIZED" in os.environ, reason="the tests of fan-out run the same code")]

CLIENTS = Path(__file__).parent / "kinesis_clients"
ENVIRONMENT = {**AWS_ENVIRONMENT, "AWS_REGION": "eu-west-1", "PATH": os.environ["PATH"]}
IS_SOAK = "SOAK_KCL" in os.environ  # the KCL keeps its own timers, and outlasts a subscription


@pytest.fixture(scope="module")
def java(root, tmp_path_factory):
    """The start of a command that runs one of the classes in kinesis_clients."""
    classes = tmp_path_factory.mktemp("classes")
    path = f"{classes}:{root}/build/kinesis_java/*"
    subprocess.run(["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", path, "-d", classes,
                    *CLIENTS.glob("*.java")], check=True, timeout=5 * DEADLINE)
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m",
            "-Dorg.slf4j.simpleLogger.showDateTime=true", "-cp", path]


def check_calls(command, clients, **environment):
    """Each client must print the record that it put, and then an error by its name."""
    start = int(time.time() * 1000)
    result = subprocess.run(command, env={**ENVIRONMENT, **environment}, capture_output=True, text=True,
                            timeout=5 * DEADLINE)
    assert result.returncode == 0, result.stderr
    rows = json_lines(result.stdout)
    assert all(start <= row.pop("arrival") <= time.time() * 1000 for row in rows if "data" in row)
    record = {"data": base64.b64encode(bytes(n % 256 for n in range(300_000))).decode(), "key": "k"}
    assert rows == [{"client": client, **row} for client in clients
                    for row in (record, {"error": "ResourceNotFoundException"})]


@pytest.fixture(params=["http", "https"])
def endpoint(request, kinesis_api, certificates):
    daemon, _ = kinesis_api(options=KEYS + (over_tls(certificates) if request.param == "https" else ""))
    return daemon.endpoint.replace("http", request.param)


def test_the_node_sdk_needs_only_the_endpoint(endpoint, root, certificates):
    check_calls(["node", CLIENTS / "sdk_calls.js", endpoint], ["node"],
                NODE_PATH=str(root / "build/kinesis_node/node_modules"), NODE_EXTRA_CA_CERTS=certificates / "ca.crt")


def test_the_java_sdks_need_only_the_endpoint(endpoint, java, certificates, tmp_path):
    subprocess.run(["keytool", "-importcert", "-noprompt", "-file", certificates / "ca.crt", "-storepass", "public",
                    "-keystore", tmp_path / "trusted"], check=True, timeout=DEADLINE)
    trust = [f"-Djavax.net.ssl.trustStore={tmp_path}/trusted", "-Djavax.net.ssl.trustStorePassword=public"]
    check_calls([*java, *trust, "SdkCalls", endpoint], ["sdk1", "sync", "async"])


def test_the_kcl_reads_through_a_split_and_a_merge_checkpoints_and_resumes(kinesis_api, java, moto, tmp_path):
    output, log = tmp_path / "kcl.out", tmp_path / "kcl.err"

    @contextlib.contextmanager
    def application(daemon):
        with output.open("a") as printed, log.open("a") as logged:
            process = subprocess.Popen(
                [*java, "KclApplication", daemon.endpoint, moto.endpoint, "default" if IS_SOAK else "quick"],
                env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=printed, stderr=logged)
        try:
            yield lambda condition: wait_for(lambda: process.poll() is not None or condition(),
                                             lambda: log.read_text()[-8000:], seconds=5 * DEADLINE)
            process.communicate(timeout=5 * DEADLINE)
            assert process.returncode == 0, log.read_text()[-8000:]
        finally:
            process.kill()
            process.wait()

    def rows():
        return json_lines(output.read_text())

    def numbers():
        """The KCL repeats records if it loses a lease, as it may when the machine stalls."""
        seen = rows()
        found = [row["data"]["n"] for row in seen if "n" in row.get("data", {})]
        return list(dict.fromkeys(found)) if any("lost" in row for row in seen) else found

    def put(client, first):
        records = [{"Data": json.dumps({"n": n}), "PartitionKey": f"k{n % 20}"} for n in range(first, first + 500)]
        assert client.put_records(StreamName="logs", Records=records)["FailedRecordCount"] == 0

    def checkpoint(number):
        lease = moto.aws_client("dynamodb").get_item(TableName="reader", Key={"leaseKey": {"S": shard(number)}})
        return lease["Item"]["checkpoint"]["S"]

    def has_checkpoint(client):
        client.put_record(StreamName="logs", Data="{}", PartitionKey="probe")
        time.sleep(0.5)
        return rows() and checkpoint(0).isdigit()

    daemon, client = kinesis_api()
    client.create_stream(StreamName="logs", ShardCount=1)
    with application(daemon) as until:
        until(lambda: has_checkpoint(client))  # until then, it would start at the stream's end
        put(client, 0)
        if IS_SOAK:
            time.sleep(310)
        put(client, 500)
        client.split_shard(StreamName="logs", ShardToSplit=shard(0), NewStartingHashKey=str(2 ** 127))
        put(client, 1000)
        client.merge_shards(StreamName="logs", ShardToMerge=shard(1), AdjacentShardToMerge=shard(2))
        put(client, 1500)
        until(lambda: len(set(numbers())) == 2000)
    assert {row["shard"] for row in rows() if "ended" in row} == {shard(0), shard(1), shard(2)}
    assert checkpoint(3).isdigit()

    put(client, 2000)
    daemon.kill()
    daemon, client = kinesis_api()
    with application(daemon) as until:
        put(client, 2500)
        until(lambda: len(set(numbers())) == 3000)
    assert sorted(numbers(), key=lambda n: n % 20) == [n for key in range(20) for n in range(key, 3000, 20)]
    assert "registered consumer" not in daemon.log()
