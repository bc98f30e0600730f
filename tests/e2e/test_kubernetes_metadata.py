"""kubernetes_metadata against a stand-in for the API. test_node.py has a real one."""
import itertools

import pytest

from kube_stand_in import KubeStandIn
from node import now
from running import json_lines

ID_1, ID_2, ID_3 = "1" * 64, "2" * 64, "3" * 64
LONG_AGO = "2020-01-01T00:00:00Z"
NAMES = {"container_name": "app", "namespace_name": "shop", "pod_name": "cart-0"}


def pod(uid, container_id=None, name="cart-0", created=LONG_AGO, restarts=0, **metadata):
    status = {"name": "app", "containerID": f"containerd://{container_id}", "restartCount": restarts,
              "image": "registry.test/cart:1", "imageID": "cart@sha256:1"}
    return {"metadata": {"name": name, "namespace": "shop", "uid": uid, "creationTimestamp": created,
                         "labels": {"app.kubernetes.io/name": uid}, **metadata},
            "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": "cart:1"}]},
            "status": {"podIP": "10.1.0.7", "containerStatuses": [status] if container_id else []}}


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with KubeStandIn() as running:
        running.change("ADDED", "namespaces", {"metadata": {"name": "shop", "uid": "ns-1", "labels": {"team": "a"},
                                                            "creationTimestamp": LONG_AGO}})
        yield running


class Logs:
    """Containers' logs, and a config that prints them with their metadata."""

    def __init__(self, folder, api, configure, lagline):
        self.folder, self.api, self.write_config, self.lagline = folder, api, configure, lagline
        self.numbers = itertools.count()
        (folder / "token").write_text(api.token + "\n")
        (folder / "var/log/containers").mkdir(parents=True)
        self.configure()

    def configure(self, options="", parser="cri"):
        self.write_config(f"""
            <source>
              @type tail
              path {self.folder}/var/log/**/*.log
              read_from_head true
              tag kubernetes.*
              <parse>
                @type {parser}
                {"message_key message" * (parser == "container")}
              </parse>
            </source>
            <filter kubernetes.**>
              @type kubernetes_metadata
              kubernetes_url {self.api.url}
              secret_dir {self.folder}
              watch_retry_interval 0.02
              open_timeout 90
              read_timeout 90
              {options}
            </filter>
            <match **>
              @type stdout
              format json
            </match>""")

    def write(self, container_id=ID_1, name="cart-0", time=None, path=None):
        file = self.folder / "var/log" / (path or f"containers/{name}_shop_app-{container_id}.log")
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as log:
            log.write(f"{time or now()} stdout F {(text := f'line {next(self.numbers)}')}\n")
        return text

    def once(self, **line):
        """The record that a run of its own makes of one new line."""
        self.write(**line)
        self.run = self.lagline("-c", "lagline.conf", "--once")
        (record,) = json_lines(self.run.stdout)
        return record

    def through(self, daemon, **line):
        """The field `kubernetes` that the daemon gives to one new line."""
        text = self.write(**line)
        return daemon.until(lambda: [row for row in daemon.rows() if row["message"] == text])[0]["kubernetes"]


@pytest.fixture
def logs(tmp_path, api, configure, lagline):
    return Logs(tmp_path, api, configure, lagline)


def test_the_fields_and_what_the_options_leave_out(api, logs):
    for n in range(4):
        api.change("ADDED", "pods", pod(f"other-{n}", name=f"other-{n}"))
    api.change("ADDED", "pods", pod("uid-1", ID_1, annotations={"shop/owner": "ada", "last-applied": "a secret"},
                                    ownerReferences=[{"kind": "StatefulSet", "name": "cart", "uid": "x"}]))
    logs.configure("".join(f"skip_{each} true\n" for each in ("labels", "container_metadata", "master_url",
                                                              "namespace_metadata")))
    assert logs.once()["kubernetes"] == {**NAMES, "pod_id": "uid-1", "pod_ip": "10.1.0.7", "host": "node-1"}
    assert not any("namespaces" in path for path in api.requests)

    logs.configure('annotation_match ["^shop/"]\ninclude_ownerrefs_metadata true')
    record = logs.once()
    assert record["docker"] == {"container_id": ID_1}
    assert list(record["kubernetes"].items()) == [
        *NAMES.items(), ("container_image", "registry.test/cart:1"), ("container_image_id", "cart@sha256:1"),
        ("pod_id", "uid-1"), ("pod_ip", "10.1.0.7"), ("host", "node-1"),
        ("ownerrefs", [{"kind": "StatefulSet", "name": "cart"}]), ("labels", {"app.kubernetes.io/name": "uid-1"}),
        ("annotations", {"shop/owner": "ada"}), ("master_url", api.url + "/"), ("namespace_id", "ns-1"),
        ("namespace_labels", {"team": "a"})]
    assert "[warn]" not in logs.run.stderr
    assert not any(b"a secret" in path.read_bytes() for path in logs.folder.glob("data/**/*") if path.is_file())


def test_a_pod_lends_nothing_to_another_of_its_name(api, logs):
    api.change("ADDED", "pods", pod("uid-1", ID_1))
    assert logs.once()["kubernetes"]["pod_id"] == "uid-1"
    api.change("DELETED", "pods", pod("uid-1", ID_1))
    api.change("ADDED", "pods", pod("uid-2", created=now()))
    assert logs.once()["kubernetes"]["pod_id"] == "uid-1"
    # kubelet has not yet reported this container.
    assert logs.once(container_id=ID_2)["kubernetes"]["pod_id"] == "uid-2"
    assert "pod_id" not in logs.once(container_id=ID_3, time="2019-01-01T00:00:00Z")["kubernetes"]


@pytest.mark.parametrize("parser", ["cri", "container"])
def test_a_path_under_pods_gets_the_id_of_its_own_run(api, logs, parser):
    logs.configure(parser=parser)
    # The folder of a static pod is named after a hash of its manifest.
    mirror = {"annotations": {"kubernetes.io/config.mirror": "hash1"}}
    api.change("ADDED", "pods", pod("uid-1", ID_1, **mirror))
    assert logs.once(path="pods/shop_cart-0_hash1/app/0.log")["docker"] == {"container_id": ID_1}
    early = logs.once(path="pods/shop_cart-0_hash1/app/1.log")
    assert ("docker" in early, early["kubernetes"]["container_image"]) == (False, "cart:1")
    api.change("MODIFIED", "pods", pod("uid-1", ID_2, restarts=1, **mirror))
    assert logs.once(path="pods/shop_cart-0_hash1/app/1.log")["docker"] == {"container_id": ID_2}
    assert logs.once(path="pods/shop_cart-0_hash1/app/0.log")["docker"] == {"container_id": ID_1}


def test_an_outage_keeps_what_is_known_and_the_names_of_the_rest(api, logs):
    api.change("ADDED", "pods", pod("uid-1", ID_1))
    known = logs.once()["kubernetes"]
    api.end_watches(is_down=True)
    assert logs.once()["kubernetes"] == known
    assert "cannot read the pods at" in logs.run.stderr and "503: etcd is away" in logs.run.stderr
    # It may be of a new pod with the old name.
    assert logs.once(container_id=ID_2)["kubernetes"] == {**NAMES, "namespace_id": "ns-1",
                                                          "namespace_labels": {"team": "a"}}
    assert "no pod cart-0 at that time" in logs.run.stderr


def test_records_do_not_wait_for_an_api_that_hangs(api, logs, start):
    logs.configure("read_timeout 1h")
    daemon = start().ready()
    api.end_watches(hangs=True)
    for name in ("a", "b", "c"):
        assert logs.through(daemon, name=name)["pod_name"] == name
    daemon.stop()


def test_the_watch_outlasts_reconnects_old_versions_new_tokens_and_outages(api, logs, start, tmp_path):
    api.change("ADDED", "pods", pod("uid-1", ID_1))
    daemon = start().ready()

    def lists():
        return sum(path == "/api/v1/pods?limit=250" for path in api.requests)

    def relabel(text):
        api.change("MODIFIED", "pods", pod("uid-1", ID_1, labels={"step": text}))

    def until_labelled(text):
        daemon.until(lambda: logs.through(daemon)["labels"] == {"step": text})

    relabel("watched")
    until_labelled("watched")
    api.end_watches()
    relabel("reconnected")
    until_labelled("reconnected")
    assert lists() == 1

    with api.changed:
        relabel("missed")
        api.end_watches(oldest_version=len(api.events))
    until_labelled("missed")
    assert lists() == 2 and "cannot read" not in daemon.log()

    api.end_watches(token="second-token")
    daemon.until(lambda: "it answers 401" in daemon.log())
    (tmp_path / "token").write_text("second-token")
    relabel("logged in again")
    until_labelled("logged in again")
    assert "first-token" not in daemon.log()

    lists_before = lists()
    api.end_watches(is_down=True)
    relabel("back")
    daemon.until(lambda: lists() > lists_before + 1)
    assert logs.through(daemon)["labels"] == {"step": "logged in again"}
    api.end_watches(is_down=False)
    until_labelled("back")


def test_without_a_watch_a_new_pod_is_looked_up(api, logs, start):
    logs.configure("watch false")
    daemon = start().ready()
    api.change("ADDED", "pods", pod("uid-1", ID_1))
    assert "pod_id" not in logs.through(daemon)
    daemon.until(lambda: logs.through(daemon).get("pod_id") == "uid-1")
    assert "/api/v1/namespaces/shop/pods/cart-0" in api.requests
    assert logs.through(daemon, name="a?b=c")["pod_name"] == "a?b=c"
    daemon.stop()
    assert not any("watch" in path or "b=c" in path for path in api.requests)


def test_deleted_pods_are_kept_up_to_cache_size(api, logs):
    logs.configure("cache_size 2")
    for n, container_id in enumerate((ID_1, ID_2, ID_3, "4" * 64)):
        api.change("ADDED", "pods", pod(f"uid-{n}", container_id, name=f"job-{n}"))
        assert logs.once(name=f"job-{n}", container_id=container_id)["kubernetes"]["pod_id"] == f"uid-{n}"
        api.change("DELETED", "pods", pod(f"uid-{n}", name=f"job-{n}"))
    assert logs.once(name="job-2", container_id=ID_3)["kubernetes"]["pod_id"] == "uid-2"
    assert "pod_id" not in logs.once(name="job-0")["kubernetes"]
