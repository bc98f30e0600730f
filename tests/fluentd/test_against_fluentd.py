"""Compares lagline with the `fluentd` on PATH, which needs the plugins record-modifier and rewrite-tag-filter.

Each cases/NAME.conf is one run, and its first line says how much must come out. Every tag `in.…` that it has a
<filter> or a <match> for gets shared/records.jsonl. NAME.txt has the files that it tails and the messages that it is
sent. Without fluentd, the configs still run through lagline, and the comparisons are skipped.
"""
import json
import re
import shutil

import pytest

from shippers import HERE, Shipper, free_ports, samples, sections

CASES = sorted(path.stem for path in (HERE / "cases").glob("*.conf"))
FLUENTD = shutil.which("fluentd")
needs_fluentd = pytest.mark.skipif(FLUENTD is None, reason="there is no fluentd on PATH to compare with")
PAIRS = [("lagline", "lagline"), pytest.param("fluentd", "lagline", marks=needs_fluentd),
         pytest.param("lagline", "fluentd", marks=needs_fluentd)]


@pytest.fixture(scope="module")
def shipper(binary, tmp_path_factory):
    """Makes Shippers, and leaves none running."""
    made = []

    def make(name, config, ports, folder=None):
        program = FLUENTD if name == "fluentd" else binary
        made.append(Shipper(program, config, folder or tmp_path_factory.mktemp(f"{config.stem}-{name}"), ports))
        return made[-1]
    yield make
    for each in made:
        each.kill()


def run_case(shipper, name, case):
    config = HERE / "cases" / f"{case}.conf"
    run = shipper(name, config, free_ports(config))
    records, files = map(int, re.match(r"# (\d+) records, (\d+) files", run.text).groups())
    inputs = sections(config.with_suffix(".txt")) if config.with_suffix(".txt").exists() else []
    for words, body in inputs:
        if words[0] == "file":
            (run.folder / words[1]).write_bytes(body)
    run.start()
    for tag in dict.fromkeys(re.findall(r"^\s*<(?:filter|match) (in\.[\w.]+)>", run.text, re.MULTILINE)):
        run.forward_samples(tag)
    for words, body in inputs:
        if words[0] != "file":
            run.send(words, body)
    run.until(lambda: run.count() >= records)
    run.stop()
    return run, (records, files)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def ours(shipper, case):
    return run_case(shipper, "lagline", case)


def test_lagline_runs_the_config_without_a_warning(ours):
    run, expected = ours
    assert (run.count(), len(run.files())) == expected
    assert "warn" not in run.check()


@needs_fluentd
def test_fluentd_gives_the_same(shipper, case, ours):
    theirs, _ = run_case(shipper, "fluentd", case)
    assert ours[0].events() == theirs.events()
    assert ours[0].files() == theirs.files()


@pytest.mark.parametrize("sending, receiving", PAIRS)
def test_forwarding_keeps_every_field_and_nanosecond(shipper, certificates, sending, receiving):
    ports = free_ports(HERE / "sender.conf")
    receiver, sender = shipper(receiving, HERE / "receiver.conf", ports), shipper(sending, HERE / "sender.conf", ports)
    for each in (receiver, sender):
        shutil.copytree(certificates, each.folder, dirs_exist_ok=True)
        each.start()
    sent = [(at, json.dumps(record)) for at, record in samples()]
    expected = {way: sent for way in ("plain", "acks", "gzip", "shared_key", "user", "tls", "client_certificate")}
    expected["whole_seconds"] = [(at.split(".")[0] + ".000000000", record) for at, record in sent]
    for way in expected:
        sender.forward_samples(way)
    receiver.until(lambda: receiver.count() >= len(expected) * len(sent))
    sender.stop()
    receiver.stop()
    assert receiver.events() == expected


@pytest.mark.parametrize("first, second", PAIRS)
def test_one_carries_on_from_the_others_pos_file(shipper, tmp_path, first, second):
    def run(name, lines):
        """Adds lines to the files, and returns those that the next run reads."""
        for file, line in lines:
            with (tmp_path / file).open("a") as log:
                log.write(line + "\n")
        shutil.rmtree(tmp_path / "state", ignore_errors=True)
        reader = shipper(name, HERE / "positions.conf", {}, tmp_path)
        reader.start()
        reader.until(lambda: reader.count() >= len(lines))
        reader.stop()
        return sorted(json.loads(record)["message"] for _, record in reader.events()["app"])

    assert run(first, [("a.log", "a1"), ("a.log", "a2 é"), ("b c.log", "b1"), ("quiet.log", "q")]) == [
        "a1", "a2 é", "b1", "q"]
    assert run(second, [("a.log", "a3"), ("b c.log", "b2"), ("new.log", "n1")]) == ["a3", "b2", "n1"]
