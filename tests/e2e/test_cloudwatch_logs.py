"""The cloudwatch_logs output: against moto, and against a stand-in that keeps to the service's documented limits."""
import json
import time

import pytest

DAY = 86400


@pytest.fixture
def send(deliver):
    return lambda endpoint, options, records, status=0: deliver(
        records, f"@type cloudwatch_logs\nendpoint {endpoint}\n{options}", status)


class Service:
    def __init__(self, stand_in, *streams):
        self.streams, self.calls, self.faults = {name: [] for name in streams}, 0, []
        stand_in.operations = {"PutLogEvents": self.put}

    def put(self, request):
        self.calls += 1
        events = request["logEvents"]
        times, sizes = [each["timestamp"] for each in events], [len(each["message"].encode()) for each in events]
        assert 0 < len(events) <= 10000 and min(sizes) > 0 and sum(sizes) + 26 * len(sizes) <= 2 ** 20
        assert times == sorted(times) and times[-1] - times[0] <= DAY * 1000
        if self.faults and (fault := self.faults.pop(0)):
            return fault
        if request["logStreamName"] not in self.streams:
            return "ResourceNotFoundException"
        if any("poison" in each["message"] for each in events):
            return "InvalidParameterException"
        old = sum(each < (time.time() - 14 * DAY) * 1000 for each in times)
        new = sum(each < (time.time() + 7200) * 1000 for each in times)
        self.streams[request["logStreamName"]] += [json.loads(each["message"])["n"] for each in events[old:new]]
        rejected = {"tooOldLogEventEndIndex": old} if old else {}
        return {"rejectedLogEventsInfo": {**rejected, **({"tooNewLogEventStartIndex": new} if events[new:] else {})}}


@pytest.mark.services
def test_groups_and_streams_are_created_with_their_settings(moto, send, set_aside):
    client, now = moto.aws_client("logs"), int(time.time())
    options = """
        log_group_name_key group
        remove_log_group_name_key true
        use_tag_as_stream true
        auto_create_stream true
        retention_in_days_key days
        remove_retention_in_days_key true
        log_group_aws_tags {"team":"web"}"""
    send(moto.endpoint, options, [
        {"n": 0, "group": "/a", "days": 7, "time": now, "empty": ""}, {"n": 1, "group": "/a", "time": now - 1.5},
        {"n": 2, "group": "/b"}, {"n": 3, "group": "not valid"}, {"n": 4},
        {"n": 5, "group": "/b", "time": now + DAY // 2}])
    events = client.get_log_events(logGroupName="/a", logStreamName="app")["events"]
    assert [(each["timestamp"], each["message"]) for each in events] == [
        (now * 1000 - 1500, '{"n":1}'), (now * 1000, '{"n":0,"empty":""}')]
    groups = client.describe_log_groups(logGroupNamePrefix="/")["logGroups"]
    assert {each["logGroupName"]: each.get("retentionInDays") for each in groups} == {"/a": 7, "/b": None}
    assert client.list_tags_log_group(logGroupName="/b")["tags"] == {"team": "web"}
    assert sorted(record["n"] for record in set_aside()) == [3, 4, 5]


@pytest.mark.services
@pytest.mark.parametrize("options, messages", [
    ("message_keys a,b\nmax_message_length 9", ["ü 2", " ", '{"c":"lon']),
    ("<format>\n@type ltsv\n</format>", ["a:ü\tb:2\n", "a:\n", "c:long\n"]),
])
def test_messages(moto, send, options, messages):
    names = {"logGroupName": "messages", "logStreamName": options[1]}
    send(moto.endpoint, f"log_group_name messages\nlog_stream_name {options[1]}\nauto_create_stream true\n{options}",
         [{"a": "ü", "b": 2}, {"a": ""}, {"c": "long"}])
    assert [each["message"] for each in moto.aws_client("logs").get_log_events(**names)["events"]] == messages


def test_batches_keep_to_the_limits_and_only_the_bad_events_are_set_aside(stand_in, send, set_aside):
    service, now = Service(stand_in, "app"), int(time.time())
    service.faults = [None, "ThrottlingException", None, "InternalFailure"]
    odd = [{"time": now - 15 * DAY}, {"time": now + DAY // 2}, {"text": "x" * 2 ** 20}, {"text": "poison"},
           {"time": now - 13 * DAY}, {"time": now - 2 * DAY}, *[{"text": "ü" * 200_000}] * 3]
    records = [{"n": n, **fields} for n, fields in enumerate(odd + [{}] * 10_100)]
    send(stand_in.endpoint, "log_group_name g\nuse_tag_as_stream true", records)
    assert sorted(service.streams["app"]) == list(range(4, len(records)))
    assert sorted(record["n"] for record in set_aside()) == [0, 1, 2, 3]


def test_a_missing_stream_makes_only_its_own_records_wait(stand_in, send, set_aside):
    service, options = Service(stand_in, "b"), "log_group_name g\nlog_stream_name_key to"
    log = send(stand_in.endpoint, options, [{"n": 0, "to": "a"}, {"n": 1, "to": "b"}], status=1)
    assert "for the stream a of g, CloudWatch Logs answers ResourceNotFoundException: no" in log
    assert service.streams == {"b": [1]}
    service.streams["a"] = []
    send(stand_in.endpoint, options, [])
    assert service.streams["a"] == [0] and set_aside() == []


def test_a_new_group_gets_its_retention_although_the_first_try_fails(stand_in, send):
    def put_retention(request):
        return answers.pop() if answers else groups.update(g=request["retentionInDays"]) or {}

    service, groups, answers = Service(stand_in), {}, ["InternalFailure"]
    stand_in.operations.update(
        CreateLogGroup=lambda _: "ResourceAlreadyExistsException" if groups else groups.update(g=None) or {},
        PutRetentionPolicy=put_retention,
        CreateLogStream=lambda _: service.streams.update(s=[]) or {} if groups else "ResourceNotFoundException")
    options = "log_group_name g\nlog_stream_name s\nauto_create_stream true\nretention_in_days 30"
    send(stand_in.endpoint, options, [{"n": 0}])
    assert (groups, service.streams) == ({"g": 30}, {"s": [0]})


@pytest.mark.services
def test_the_example(moto, run_example):
    run_example("cloudwatch_logs", [{"n": 0}], AWS_ENDPOINT_URL_CLOUDWATCH_LOGS=moto.endpoint)
    events = moto.aws_client("logs").get_log_events(logGroupName="app-logs", logStreamName="app")["events"]
    assert [each["message"] for each in events] == ['{"n":0}']
