"""The DaemonSet's own config and rights, on a simulated node, with a real API server, OpenSearch and MinIO.

./dev soak runs it with 20 kills.
"""
import gzip
import itertools
import os
import re
import time
from collections import Counter

import pytest

from node import Node
from running import json_lines

KILLS = int(os.environ.get("SOAK_NODE_KILLS", 4))
IS_SOAK = "SOAK_NODE_KILLS" in os.environ
# The servers are slow to start, and test_containers.py runs the same code under the sanitizers.
pytestmark = [pytest.mark.services, pytest.mark.skipif("LAGLINE_SANITIZED" in os.environ, reason="too slow")]


@pytest.fixture(scope="module")
def installed(kube_api, root):
    """Creates what the manifest lists, and returns it by kind. An unknown field is an error."""
    objects = {}
    for document in (root / "conf/kubernetes/daemonset.yaml").read_text().split("\n---\n"):
        version, kind = (re.search(rf"^{key}: (\S+)", document, re.MULTILINE)[1] for key in ("apiVersion", "kind"))
        group = "/api/v1" if version == "v1" else f"/apis/{version}"
        namespace = "/namespaces/lagline" if "\n  namespace: lagline" in document else ""
        objects[kind] = kube_api.call("POST", f"{group}{namespace}/{kind.lower()}s?fieldValidation=Strict",
                                      document.encode(), "application/yaml")
    return objects


class Cluster:
    """A namespace with pods on one node."""

    def __init__(self, api, name):
        self.api, self.name, self.pods, self.serials = api, name, f"/api/v1/namespaces/{name}/pods", itertools.count()
        self.uid = api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name}})["metadata"]["uid"]

    def create_pod(self, name):
        labels = {"app": "shop", "app.kubernetes.io/instance": f"n{next(self.serials)}"}
        return self.api.call("POST", self.pods, {
            "metadata": {"name": name, "labels": labels},
            "spec": {"nodeName": self.name, "containers": [{"name": "app", "image": "shop/app:1"}]}})

    def report(self, container):
        self.api.call("PATCH", f"{self.pods}/{container.pod['name']}/status",
                      {"status": {"containerStatuses": [container.status()]}}, "application/merge-patch+json")

    def delete_pod(self, pod):
        self.api.call("DELETE", f"{self.pods}/{pod['name']}?gracePeriodSeconds=0")


@pytest.fixture
def in_pod(kube_api, installed, certificates, opensearch, tmp_path, monkeypatch):
    """Writes the DaemonSet's config for the test's folder, and sets what its pod would be given."""
    def prepare(node_name, path):
        token = kube_api.call("POST", "/api/v1/namespaces/lagline/serviceaccounts/lagline/token", {"spec": {}})
        (tmp_path / "token").write_text(token["status"]["token"])
        (tmp_path / "ca.crt").write_bytes((certificates / "ca.crt").read_bytes())
        config = installed["ConfigMap"]["data"]["lagline.conf"]
        # The simulated containers stand still, also in the middle of a trace, whenever the test waits.
        for old, new in {"path /var/log/pods/*/*/*.log": f"path {path}", " /var/": f" {tmp_path}/var/",
                         "@type container": "@type container\ntrace_timeout 1h\npiece_timeout 1h",
                         "@id metadata": f"@id metadata\nsecret_dir {tmp_path}", "port 24231": "port 0",
                         "port 24280": "port 0",
                         "interval 5s": "interval 0.2s", "prefix containers": f"prefix {node_name}"}.items():
            assert old in config
            config = config.replace(old, new)
        (tmp_path / "lagline.conf").write_text(config)
        (tmp_path / "s3.conf").write_text(installed["ConfigMap"]["data"]["s3.conf"])
        for name, value in {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kube_api.port),
                            "K8S_NODE_NAME": node_name, "POD_IP": "127.0.0.1",
                            "OPENSEARCH_URL": opensearch.endpoint}.items():
            monkeypatch.setenv(name, value)
    return prepare


@pytest.mark.parametrize("name, path", [("pods", "/var/log/pods/*/*/*.log"), ("links", "/var/log/containers/*.log")])
def test_every_record_arrives_whole_and_once_with_its_pod(kube_api, opensearch, in_pod, lagline, start, tmp_path, name,
                                                          path):
    cluster = Cluster(kube_api, name)
    in_pod(name, path)
    node = Node(tmp_path, 100, cluster.create_pod, cluster.report, seed=name)
    logs = [lagline("-c", "lagline.conf", "--once").stderr]

    for kill in range(KILLS):
        is_outage = IS_SOAK and kill % 8 == 5
        if is_outage:
            kube_api.kill()
        else:
            node.replace(cluster.delete_pod)
        node.work(4, rotating=0.3)
        node.work(4, rotating=0.3)
        daemon = start().ready()
        daemon.until(lambda: daemon.metric("lagline_tail_unread_bytes") == 0
                     and daemon.metric("lagline_plugin_records_out_total", plugin_id="containers") > 0)
        node.work(8, rotating=0.2)
        time.sleep(node.rng.uniform(0, 0.3))
        daemon.kill()
        logs.append(daemon.log())
        if is_outage:
            kube_api.start()
    node.finish()
    logs.append(lagline("-c", "lagline.conf", "--once").stderr)

    expected = Counter((stream, text, each.id, each.pod["name"], each.pod["uid"],
                        each.pod["labels"]["app.kubernetes.io/instance"], cluster.uid)
                       for each in node.all for stream, text in each.said)
    stored = Counter((each["stream"], each["log"], each.get("docker", {}).get("container_id"), pod["pod_name"],
                      pod.get("pod_id"), pod.get("labels", {}).get("app_kubernetes_io/instance"),
                      pod.get("namespace_id"))
                     for each in opensearch.documents_in(f"{name}-*") for pod in [each["kubernetes"]])
    for difference in (expected - stored, stored - expected):
        assert [(stream, text[:80], *rest) for stream, text, *rest in difference][:5] == [], "".join(logs)[-3000:]
    # A rotation that is deleted within rotate_wait of a kill might have grown, for all that the next run can tell.
    assert re.findall(r"\[warn\](?!.*(?:cannot read the|no copy of it was found)).*", "".join(logs)) == []
    rotations = sum(each.rotations for each in node.all)
    print(f"\n{len(stored)} records of {len(node.all)} containers, through {rotations} rotations")


def test_with_a_bucket_each_record_is_in_s3_too(kube_api, opensearch, minio, in_pod, lagline, tmp_path):
    cluster = Cluster(kube_api, "archived")
    in_pod("archived", "/var/log/pods/*/*/*.log")
    s3 = minio.aws_client("s3")
    s3.create_bucket(Bucket="node-logs")
    node = Node(tmp_path, 3, cluster.create_pod, cluster.report, seed=1)
    node.work(10, rotating=0)
    node.finish()
    log = lagline("-c", "lagline.conf", "--once",
                  env={"S3_BUCKET": "node-logs", "AWS_ENDPOINT_URL_S3": minio.endpoint}).stderr

    keys = [each["Key"] for each in s3.list_objects_v2(Bucket="node-logs")["Contents"]]
    assert all(re.match(r"containers/\d{4}/\d\d/\d\d/archived/", key) for key in keys)
    archived = [record for key in keys for record in json_lines(
        gzip.decompress(s3.get_object(Bucket="node-logs", Key=key)["Body"].read()).decode())]
    assert all(re.fullmatch(r"[\d-]{10}T[\d:.]{18}Z", record["time"]) for record in archived)
    expected = Counter((text, each.pod["uid"]) for each in node.all for _, text in each.said)
    for stored in (archived, opensearch.documents_in("archived-*")):
        assert Counter((each["log"], each["kubernetes"]["pod_id"]) for each in stored) == expected
    assert "[warn]" not in log


def test_the_watch_brings_new_pods_and_changed_labels(kube_api, opensearch, in_pod, start, tmp_path):
    cluster = Cluster(kube_api, "watched")
    in_pod("watched", "/var/log/pods/*/*/*.log")
    config = tmp_path / "lagline.conf"
    config.write_text(re.sub(r"(?s)@type opensearch.*</buffer>", "@type stdout\nformat json", config.read_text()))
    daemon = start().ready()
    node = Node(tmp_path, 1, cluster.create_pod, cluster.report, seed=1)

    def last_label():
        node.work(1, rotating=0)
        return [row["kubernetes"].get("labels", {}).get("app") for row in daemon.rows()][-1:]

    daemon.until(lambda: last_label() == ["shop"])
    kube_api.call("PATCH", f"{cluster.pods}/shop-0", {"metadata": {"labels": {"app": "till"}}},
                  "application/merge-patch+json")
    daemon.until(lambda: last_label() == ["till"])
    assert daemon.metric("lagline_plugin_events_total", event="api_error") == 0
