"""The outputs to Elasticsearch and OpenSearch, against a stand-in. test_opensearch.py has a real server."""
import base64
import hashlib
import json
import random
import re
import socket

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest

from configs import TAIL
from destination import tls_with_client_check
from search_stand_in import Refusal, SearchServer

TIME = "2024-03-05T23:02:03.045678912Z"
SOON = "<buffer>\nflush_mode immediate\nretry_wait 0.05\nretry_max_interval 0.1\n</buffer>"


@pytest.fixture
def search():
    with SearchServer() as server:
        yield server


def to(server, options="", kind="elasticsearch"):
    return f"@type {kind}\nhost 127.0.0.1\nport {server.server_port}\n{options}"


def numbered(count, **fields):
    return [{"n": n, **fields} for n in range(count)]


def refuse(status, kind, reason="no", when=lambda *_: True):
    def judge(*arguments):
        if when(*arguments):
            raise Refusal(status, kind, reason)
    return judge


@pytest.mark.parametrize("kind, version, distribution", [
    *[("elasticsearch", version, None) for version in ("6.8.23", "7.17.0", "8.17.0", "9.0.1")],
    *[("opensearch", version, "opensearch") for version in ("1.3.0", "2.19.0", "3.0.0")],
    ("elasticsearch", "2.19.0", "opensearch")])
def test_each_version_gets_what_it_takes(deliver, kind, version, distribution):
    with SearchServer(version, distribution) as server:
        deliver(numbered(3), to(server, "type_name log", kind))
    assert server.numbers() == [0, 1, 2]
    assert {meta.get("_type") for _, meta, _ in server.actions} == {"log" if version == "6.8.23" else None}


def test_a_cluster_that_does_not_tell_its_version(deliver):
    with SearchServer("6.8.0") as server:
        server.judge_call = refuse(403, "security_exception", when=lambda call: call.path == "/")
        assert "type is missing" in deliver(numbered(3), to(server), status=1)
        deliver([], to(server, "default_elasticsearch_version 6"))
    assert server.numbers() == [0, 1, 2]


@pytest.mark.parametrize("options, record, meta, document", [
    ("", {"a": 1}, {"_index": "fluentd"}, {"a": 1}),
    ("index_name Logs-${tag}\npipeline p-${tag}\ninclude_tag_key true", {},
     {"_index": "logs-app", "pipeline": "p-app"}, {"tag": "app"}),
    ("index_name a-%d.%H\n<buffer time>\ntimekey 1h\n</buffer>", {}, {"_index": "a-05.23"}, {}),
    ("logstash_format true", {}, {"_index": "logstash-2024.03.05"},
     {"@timestamp": "2024-03-06T08:02:03.045678912+09:00"}),
    ("logstash_format true\nutc_index false\ntime_precision 3\nlogstash_prefix ${tag}\nlogstash_prefix_separator _", {},
     {"_index": "app_2024.03.06"}, {"@timestamp": "2024-03-06T08:02:03.045+09:00"}),
    ("logstash_format true", {"@timestamp": "2020-01-01T01:00:00+02:00"}, {"_index": "logstash-2019.12.31"},
     {"@timestamp": "2020-01-01T01:00:00+02:00"}),
    ("logstash_format true\ntime_key t\ntime_key_format %d/%m/%Y %z\ntime_precision 0", {"t": "02/01/2020 +0000"},
     {"_index": "logstash-2020.01.02"}, {"t": "02/01/2020 +0000", "@timestamp": "2020-01-02T09:00:00+09:00"}),
    ("logstash_format true\ntime_key t\ntime_key_exclude_timestamp true", {"t": 1600000000},
     {"_index": "logstash-2020.09.13"}, {"t": 1600000000}),
    ("include_timestamp true\ntime_key t\ntime_precision 0", {"t": "soon"}, {"_index": "fluentd"},
     {"t": "soon", "@timestamp": "2024-03-06T08:02:03+09:00"}),
    ("target_index_key a.to", {"a": {"to": "Own", "b": 1}}, {"_index": "own"}, {"a": {"b": 1}}),
    ("id_key a.id\nrouting_key r\nremove_keys r, x", {"a": {"id": 7}, "r": 'q"', "x": 1},
     {"_index": "fluentd", "_id": "7", "routing": 'q"'}, {"a": {"id": 7}}),
    ("flatten_hashes true", {"a": {"b": {"c": 1}, "d": [{"e": 2}]}, "f": 3}, {"_index": "fluentd"},
     {"a_b_c": 1, "a_d": [{"e": 2}], "f": 3}),
    ("flatten_hashes true", {"a_b": 1, "c": 2, "a": {"b": 3}}, {"_index": "fluentd"}, {"a_b": 3, "c": 2}),
    ("include_index_in_url true\ncompression_level best_speed", {}, {"_index": "fluentd"}, {}),
])
def test_what_a_record_becomes(deliver, search, options, record, meta, document):
    deliver([{"time": TIME, **record}], to(search, f"generate_ids false\n{options}"), TZ="Asia/Tokyo")
    assert search.actions == [("index", meta, document)]


def test_records_in_any_order_find_their_index_and_time(deliver, search):
    rng = random.Random(1)
    times = [f"2024-03-0{rng.randint(4, 5)}T{rng.choice(['00', '23'])}:59:5{rng.randint(8, 9)}"
             f".{rng.randrange(10**6):06}" for _ in range(500)]
    records = [{"time": time + "Z", **({"to": rng.choice("ab")} if rng.random() < 0.3 else {})} for time in times]
    deliver(records, to(search, """logstash_format true\nlogstash_dateformat %d.%H\ntime_precision 6
                                   target_index_key to"""))
    assert [(meta["_index"], source) for _, meta, source in search.actions] == [
        (record.get("to", f"logstash-{time[8:10]}.{time[11:13]}"), {"@timestamp": time + "+00:00"})
        for time, record in zip(times, records)]


def test_updates(deliver, search, set_aside):
    deliver([{"id": 1, "first": 1, "v": 1}, {"id": 1, "first": 2, "v": 2}, {"v": 3}],
            to(search, "write_operation upsert\nid_key id\nremove_keys_on_update first"))
    deliver([{"id": 1, "w": 1}, {"id": 2}, {"id": "x" * 513}], to(search, "write_operation update\nid_key id"))
    assert search.documents() == [{"id": 1, "first": 1, "v": 2, "w": 1}]
    assert set_aside() == [{"v": 3}, {"id": 2}, {"id": "x" * 513}]


@pytest.mark.parametrize("options, copies", [("", 1), ("write_operation create", 1), ("generate_ids false", 2)])
def test_a_lost_reply(deliver, search, options, copies):
    search.lost_replies = 1
    deliver(numbered(100, same="text"), to(search, options))
    assert len(search.actions) == 200 and search.numbers() == sorted([*range(100)] * copies)


def test_only_throttled_items_are_sent_again_and_only_a_refused_one_is_set_aside(deliver, search, set_aside):
    rng = random.Random(2)

    def judge(_, document):
        if rng.random() < 0.3:
            raise Refusal(429, "es_rejected_execution_exception", "the queue is full")
        if document["n"] == 77:
            raise Refusal(400, "document_parsing_exception", "failed to parse field [n]")
    search.judge_item = judge
    log = deliver(numbered(300), to(search, "generate_ids false\nbulk_message_request_threshold 4k"))
    assert search.numbers() == [n for n in range(300) if n != 77] and set_aside() == [{"n": 77}]
    assert "answered 400 for a document: document_parsing_exception: failed to parse field [n]" in log
    assert max(len(call.body) for call in search.bulks()) <= 4096


@pytest.mark.parametrize("status, kind, reason", [
    (400, "validation_exception", "Validation Failed: 1: this action would add [2] total shards"),
    (400, "illegal_argument_exception", "pipeline with id [p] does not exist"),
    (400, "index_closed_exception", "closed"), (403, "cluster_block_exception", "blocked by: [FORBIDDEN/8]"),
    (404, "index_not_found_exception", "no such index"), (500, "out_of_memory_error", "Java heap space")])
def test_a_fault_of_one_index_makes_its_records_wait(deliver, search, set_aside, status, kind, reason):
    search.judge_item = refuse(status, kind, reason, when=lambda index, _: index == "bad")
    output = to(search, "target_index_key to\ngenerate_ids false\n<buffer>\nchunk_limit_records 2\n</buffer>")
    log = deliver([{"n": 0, "to": "bad"}, *numbered(6)[1:]], output, status=1)
    assert f"{kind}: {reason}" in log and search.numbers() == [1, 2, 3, 4, 5] and set_aside() == []
    search.judge_item = lambda *_: None
    deliver([], output)
    assert search.indices["bad"] and set_aside() == []


def test_an_unclear_refusal_is_the_records_fault_only_if_others_are_taken(deliver, search, set_aside):
    assert "Invalid index name [_a]" in deliver(numbered(3), to(search, "index_name _a"), status=1)
    assert set_aside() == []
    deliver([{"n": 3, "to": "b c"}], to(search, "target_index_key to"))
    assert search.numbers() == [0, 1, 2] and set_aside() == [{"n": 3, "to": "b c"}]


def test_a_413_splits_the_request_and_is_remembered(deliver, search, set_aside):
    search.largest_request = 40_000
    records = numbered(3000, text="x" * 100)
    records[0]["text"] *= 500
    deliver(records, to(search, "generate_ids false\n<buffer>\nchunk_limit_records 500\n</buffer>"))
    assert search.numbers() == list(range(1, 3000)) and set_aside() == records[:1]
    assert all(len(call.body) <= 40_000 for call in search.bulks() if b'{"n":0,' not in call.body)


@pytest.mark.parametrize("status", [400, 401, 404, 413, 429, 500, 503])
def test_a_refusal_of_every_request_sets_nothing_aside(deliver, search, set_aside, status):
    search.judge_call = refuse(status, "some_exception", "not today")
    log = deliver(numbered(2000), to(search, "", "opensearch"), status=1)
    assert f"answered {status}: some_exception: not today" in log
    assert set_aside() == [] and len(search.calls) < 200


@pytest.mark.parametrize("status, count", [(400, 150), (400, 3), (413, 150)])
def test_a_proxy_that_begins_to_refuse_everything_sets_nothing_aside(deliver, search, set_aside, status, count):
    search.judge_call = refuse(status, "proxy", when=lambda call: not call.body.endswith(b'{"n":0}\n'))
    output = to(search, "", "opensearch")
    deliver(numbered(1 + count), output, status=1)
    assert search.numbers() == [0] and set_aside() == []
    search.judge_call = lambda _: None
    deliver([], output)
    assert search.numbers() == list(range(1 + count)) and set_aside() == []


def test_a_run_of_records_that_spoil_their_requests_holds_up_no_others(deliver, search, set_aside):
    search.judge_call = refuse(400, "firewall", when=lambda call: b"bad" in call.body)
    deliver(numbered(20, bad=1) + numbered(100), to(search, "", "opensearch"), status=None)
    assert search.numbers() == list(range(100)) and all("bad" in record for record in set_aside())


def test_records_that_are_too_large_are_set_aside_at_the_end_of_a_chunk_too(deliver, search, set_aside):
    search.largest_request = 20_000
    large = numbered(20, text="x" * 20_000)
    deliver([{"n": 0}, *large], to(search))
    assert search.numbers() == [0] and set_aside() == large


def test_a_record_is_set_aside_with_its_own_reason(deliver, search, set_aside):
    search.judge_item = refuse(400, "odd_exception", "its own", when=lambda _, document: document["n"] == 1)
    search.judge_call = refuse(400, "proxy", when=lambda _: len(search.calls) == 3)
    log = deliver(numbered(3), to(search, "bulk_message_request_threshold 1", "opensearch"))
    assert search.numbers() == [0, 2] and set_aside() == [{"n": 1}]
    assert re.search("records are refused: .*odd_exception: its own", log)


def test_a_200_that_is_no_bulk_reply_is_no_delivery(deliver, server):
    assert "answered 200: why, which is no bulk reply" in deliver([{}], to(server, "", "opensearch"), status=1)


@pytest.fixture
def dead_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_hosts_take_turns_and_one_that_fails_is_passed_over(deliver, search, dead_port):
    with SearchServer() as second, SearchServer() as failing:
        failing.judge_call = refuse(503, "master_not_discovered_exception")
        deliver(numbered(20), f"""@type opensearch
            hosts 127.0.0.1:{dead_port}, {failing.url}, 127.0.0.1, {second.url.replace("//", "//a:%{p,@}@")}/es/
            port {search.server_port}
            resurrect_after 1h
            user b
            password %{{q}}
            <buffer>
              chunk_limit_records 1
            </buffer>""")
    assert sorted(search.numbers() + second.numbers()) == list(range(20))
    assert len(failing.calls) == 1 and min(len(search.calls), len(second.calls)) >= 9
    assert second.calls[0].path.startswith("/es/_bulk?filter_path=")
    logins = [base64.b64decode(each.calls[0].headers["Authorization"][6:]) for each in (search, second)]
    assert logins == [b"b:q", b"a:p,@"]


@pytest.mark.parametrize("key", ["id:secret", "aWQ6c2VjcmV0"])
def test_tls_and_an_api_key(deliver, certificates, key):
    with SearchServer(tls=tls_with_client_check(certificates)) as server:
        output = to(server, f"""scheme https\napi_key {key}\ncustom_headers {{"X-Team": "a"}}
                                client_cert {certificates}/server.crt\nclient_key {certificates}/server.locked
                                client_key_pass open""")
        assert "certificate" in deliver(numbered(1), output, status=1)
        deliver([], f"{output}\nca_file {certificates}/ca.crt")
    assert server.numbers() == [0]
    headers = {(call.headers["Authorization"], call.headers["X-Team"]) for call in server.calls}
    assert headers == {("ApiKey aWQ6c2VjcmV0", "a")}


def test_a_cloud_id_names_the_host(deliver, certificates):
    with SearchServer(tls=tls_with_client_check(certificates)) as server:
        cloud = base64.b64encode(f"0.0.1:{server.server_port}$127$kibana".encode()).decode()
        deliver(numbered(1), f"""@type elasticsearch\nhost 127.0.0.1\nport {server.server_port}\ncloud_id name:{cloud}
            cloud_auth a:b:c\nssl_verify false\nclient_cert {certificates}/client.crt
            client_key {certificates}/client.key""")
    assert server.numbers() == [0] and server.calls[0].headers["Authorization"] == "Basic YTpiOmM="


@pytest.mark.parametrize("kind, service", [("aws-elasticsearch-service", "es"), ("opensearch_data_stream", "aoss")])
def test_requests_to_aws_are_signed_as_botocore_would(deliver, search, kind, service):
    options = "data_stream_name a+b" if service == "aoss" else "compression_level no_compression"
    deliver(numbered(2), f"""@type {kind}\n{options}\n<endpoint>\nurl {search.url}\nregion eu-north-1
        aws_service_name {service}\naccess_key_id own-key\nsecret_access_key own-secret\n</endpoint>""")
    assert search.numbers() == [0, 1] and ("_id" in search.actions[0][1]) == (service == "es")
    signer = botocore.auth.SigV4Auth(botocore.credentials.Credentials("own-key", "own-secret"), service, "eu-north-1")
    for call in search.calls:
        names, signature = re.fullmatch(f".*own-key/.*/eu-north-1/{service}/.*SignedHeaders=(.*), ?Signature=(.*)",
                                        call.headers["Authorization"]).groups()
        path, _, query = call.path.partition("?")
        request = botocore.awsrequest.AWSRequest(call.method, search.url + path, data=call.body,
                                                 params=dict([query.split("=")] if query else []),
                                                 headers={name: call.headers[name] for name in names.split(";")})
        request.context["timestamp"] = call.headers["X-Amz-Date"]
        assert signature == signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


def test_templates_are_created_once_and_replaced_only_on_request(deliver, search, tmp_path):
    (tmp_path / "t.json").write_text('{"index_patterns": ["--app--*"]}')
    output = to(search, """template_name t-${tag}\ntemplate_file t.json\ncustomize_template {"--app--": "X${tag}"}
                           templates {"other": "t.json"}\n<buffer tag>\nchunk_limit_records 1\n</buffer>""")
    deliver(numbered(3), output)
    assert search.objects == {"/_template/t-app": {"index_patterns": ["xapp*"]},
                              "/_template/other": {"index_patterns": ["--app--*"]}}
    assert [call.method for call in search.calls[1:]] == ["GET", "PUT"] * 2 + ["POST"] * 3
    (tmp_path / "t.json").write_text("{}")
    deliver([{}], output)
    assert all(search.objects.values())
    deliver([{}], f"{output}\ntemplate_overwrite true")
    assert not any(search.objects.values())


def test_records_wait_for_their_template(deliver, search, tmp_path):
    (tmp_path / "t.json").write_text("{}")
    search.judge_call = refuse(403, "security_exception", when=lambda call: call.path == "/_index_template/t")
    output = to(search, "template_name t\ntemplate_file t.json\nuse_legacy_template false")
    assert "cannot look up /_index_template/t" in deliver(numbered(1), output, status=1) and not search.actions
    deliver([], f"{output}\nfail_on_putting_template_retry_exceed false")
    assert search.numbers() == [0]


@pytest.mark.parametrize("options, alias, first_part, first", [
    ("index_name logs", "logs", "logs", "/<logs-default-{now/d}-000001>"),
    ("logstash_format true\napplication_name Shop", "logstash-2024.03.05", "logstash-shop-2024.03.05",
     "/<logstash-shop-2024.03.05-000001>")])
@pytest.mark.parametrize("api", ["_template", "_index_template"])
def test_lifecycle(deliver, search, tmp_path, options, alias, first_part, first, api):
    own = {"settings": {"index": {"lifecycle": {"name": "old"}, "number_of_shards": 2}}}
    (tmp_path / "t.json").write_text(json.dumps(own if api == "_template" else {"template": own}))
    deliver([{"time": TIME}], to(search, f"""{options}\ntemplate_name t\ntemplate_file t.json\nenable_ilm true
        use_legacy_template {json.dumps(api == "_template")}\nilm_policy_id p\nilm_policy {{"policy": {{"a": 1}}}}"""))
    settings = {"settings": {"index": {"lifecycle": {}, "number_of_shards": 2}, "index.lifecycle.name": "p",
                             "index.lifecycle.rollover_alias": alias}}
    parts = first_part.count("-") + 1
    template = ({**settings, "order": 50 + parts} if api == "_template" else
                {"template": settings, "priority": 100 + parts})
    assert search.objects == {"/_ilm/policy/p": {"policy": {"a": 1}},
                              f"/{api}/{alias}": {**template, "index_patterns": [f"{first_part}-*"]},
                              f"/_alias/{alias}": {}, first: {"aliases": {alias: {"is_write_index": True}}}}
    assert list(search.indices) == [alias]


def test_a_data_stream_is_created_and_takes_each_record_once(deliver, search):
    search.lost_replies = 1
    deliver(numbered(3, time=TIME), to(search, "data_stream_name logs", "elasticsearch_data_stream"))
    assert search.documents() == [{"n": n, "@timestamp": TIME[:-1] + "+00:00"} for n in range(3)]
    assert search.objects["/_index_template/logs_template"] == {
        "index_patterns": ["logs*"], "data_stream": {},
        "template": {"settings": {"index.lifecycle.name": "logs_policy"}}}
    assert "50gb" in json.dumps(search.objects["/_ilm/policy/logs_policy"])
    assert search.bulks()[0].path.startswith("/logs/_bulk")


@pytest.mark.parametrize("kind", ["elasticsearch_data_stream", "opensearch_data_stream"])
@pytest.mark.parametrize("options, warned", [
    ("write_operation index\nindex_name a\ntarget_index_key n\nlogstash_format true\nlogstash_prefix b",
     ["write_operation", "index_name", "target_index_key", "logstash_format", "logstash_prefix"]),
    ('write_operation create\nindex_name logs\ntarget_index_key "#{use_nil}"\nlogstash_format false', [])])
def test_a_data_stream_warns_of_the_options_that_it_overrules(deliver, search, kind, options, warned):
    log = deliver(numbered(1), to(search, f"data_stream_name logs\n{options}", kind))
    assert re.findall(r"lagline.conf:\d+:\d+: (\w+) has no effect on a data stream", log) == warned
    assert list(search.indices) == ["logs"] and search.numbers() == [0]


def test_dynamic_options_see_each_record(deliver, search, set_aside):
    with SearchServer("6.8.0") as other:
        ports = [search.server_port, other.server_port]
        records = [{"n": n, "port": ports[n % 2], "k": {"space": f"S{n % 3}"}} for n in range(6)]
        bad = [{"port": ports[0]}, {"port": "x y", "k": {"space": "a"}}]
        log = deliver(bad + records, """@type elasticsearch_dynamic\nhost 127.0.0.1\nport ${record['port']}
                                        index_name ${tag_parts[0]}-${record['k']['space']}""")
    assert (search.numbers(), other.numbers()) == ([0, 2, 4], [1, 3, 5])
    assert list(search.indices) == ["app-s0", "app-s2", "app-s1"]
    assert set_aside() == bad and "is not an address" in log


def test_a_dynamic_index_may_use_the_date_format(deliver, search):
    deliver([{"time": TIME}], to(search, "index_name a-${Time.at(time).getutc.strftime(@logstash_dateformat)}",
                                 "elasticsearch_dynamic"))
    assert list(search.indices) == ["a-2024.03.05"]


@pytest.mark.parametrize("options, seed", [
    ("record_keys b, missing, c\ninclude_tag_in_seed true\ninclude_time_in_seed true", "app_1709679723_x__1_2"),
    ("use_entire_record true", "|a|1|b|x|c|[1, 2]")])
def test_genid_gives_the_ids_that_fluentd_would(deliver, search, options, seed):
    deliver([{"time": TIME, "c": [1, 2], "b": "x", "a": 1}] * 2, to(search, "id_key _hash\nremove_keys _hash"),
            before=f"<filter>\n@type elasticsearch_genid\nuse_record_as_seed true\n{options}\n</filter>")
    assert search.indices["fluentd"] == {base64.b64encode(hashlib.sha1(seed.encode()).digest()).decode():
                                         {"c": [1, 2], "b": "x", "a": 1}}


def test_genid_is_random_by_default(deliver, search):
    deliver([{}] * 50, to(search, "id_key _hash"), before="<filter>\n@type elasticsearch_genid\n</filter>")
    assert [len(base64.b64decode(key)) for key in search.indices["fluentd"]] == [36] * 50


def test_a_verdict_quotes_the_destination_but_no_secret(configure, start, lagline, search, tmp_path, dead_port):
    def quote_the_login(call):
        login = call.headers["Authorization"]
        raise Refusal(401, "security_exception", f"unable to authenticate {login} {base64.b64decode(login[6:])}")
    search.judge_call = quote_the_login
    # Each store, with the cause and a part of the reason that it must get.
    stores = {
        "refusing": (to(search, "user u\npassword s3cr3t-1"),
                     "destination_refuses", "answered 401: security_exception: unable to authenticate"),
        "down": (f"@type opensearch\nhosts http://u:s3cr3t-2@127.0.0.1:{dead_port}/\ntemplates t:t.json",
                 "destination_down", f"cannot send to http://127.0.0.1:{dead_port}"),
        "loki": (f"@type loki\nurl {search.url}\nusername u\npassword s3cr3t-3",
                 "destination_refuses", "unable to authenticate"),
        "loki_url": (f"@type loki\nurl {search.url.replace('//', '//u:s3cr3t-4@')}",
                     "destination_refuses", "unable to authenticate"),
        "gelf": (f"@type gelf\nhost 127.0.0.1\nport {dead_port}\nprotocol tcp",
                 "destination_down", "Connection refused")}
    (tmp_path / "t.json").write_text("{}")
    (tmp_path / "app.log").write_text("{}\n")
    sections = "".join(f"<store>\n@id {name}\n{store[0]}\n{SOON}\n</store>\n" for name, store in stores.items())
    configure(f"{TAIL}\n<match app>\n@type copy\n{sections}</match>")
    config = tmp_path / "lagline.conf"
    config.write_text(config.read_text().replace("<system>", "<system>\nlate_after 1s"))
    daemon = start().ready()

    def status_that_names_all():
        shown = lagline("status", "-c", "lagline.conf", "--json", status=None).stdout
        found = {each["subject"]: each for each in json.loads(shown or "{}").get("incidents", [])
                 if each["status"] == "stalled"}
        return all(name in found and found[name]["cause"] == cause and quote in found[name]["reason"]
                   for name, (_, cause, quote) in stores.items()) and shown
    shown = daemon.until(status_that_names_all)
    daemon.kill()
    assert not re.search("s3cr3t|dTpzM2Ny", shown + daemon.log() + " ".join(map(str, tmp_path.rglob("*"))))


@pytest.mark.parametrize("options, message", [
    ("write_operation update", "needs id_key"), ("write_operation crate", "did you mean create"),
    ("port many", "not a port's number"), ("hosts ftp://u:s3cr3t@127.0.0.1", "is not an address"),
    ("index_name ${user}", "needs user among the chunk keys"), ("ca_file none", "cannot read none"),
    ("template_name t\ntemplate_file lagline.conf", "is not valid JSON"), ("ilm_policy [1]", "not a JSON object"),
    ("cloud_id a:b", "not an id of Elastic Cloud"), ("parent_key p", "use routing_key"),
    ("bulk_message_request_threshold lots", "lots")])
def test_a_bad_option_is_an_error_with_its_place(deliver, search, options, message):
    log = deliver([], to(search, options), status=1)
    assert re.search(rf"lagline.conf:\d+:\d+: .*{re.escape(message)}", log) and "s3cr3t" not in log


def test_the_options_of_fluentds_kubernetes_images_load(deliver, search):
    unset = "\"#{ENV['LAGLINE_UNSET']}\""
    log = deliver(numbered(1, time=TIME), to(search, f"""include_tag_key true\npath {unset}\nscheme http
        ssl_verify true\nssl_version TLSv1\nuser {unset}\npassword "#{{use_default}}"\nca_file {unset}
        reload_connections false\nreconnect_on_error true\nreload_on_failure true\nlog_es_400_reason false
        logstash_format true\nindex_name logstash\ntarget_index_key "#{{use_nil}}"\ntype_name fluentd
        include_timestamp false\ntemplate_name "#{{use_nil}}"\ntemplate_file "#{{use_nil}}"
        template_overwrite "#{{use_default}}"\nsniffer_class_name Fluent::Plugin::ElasticsearchSimpleSniffer
        request_timeout 5s\napplication_name "#{{use_default}}"\nsuppress_type_name true\nenable_ilm false
        ilm_policy_id "#{{use_default}}"\nilm_policy "#{{use_default}}"\nilm_policy_overwrite false
        <buffer>\nflush_thread_count 8\nchunk_limit_size 2M\nqueue_limit_length 32\nretry_forever true\n</buffer>"""))
    assert list(search.indices) == ["logstash-2024.03.05"] and "Authorization" not in search.calls[0].headers
    assert re.findall(r"has no option (\w+)", log) == ["reload_connections", "reconnect_on_error", "reload_on_failure",
                                                       "log_es_400_reason", "sniffer_class_name", "suppress_type_name"]


@pytest.mark.parametrize("name, index, numbers", [
    ("elasticsearch", "app-2024.03.05", [0, 1]), ("elasticsearch_data_stream", "app-logs", [0, 1]),
    ("elasticsearch_dynamic", "app-shop", [0, 1]), ("elasticsearch_genid", "requests", [1]),
    ("aws-elasticsearch-service", "logstash-2024.03.05", [0, 1]), ("opensearch", "logs-app", [0, 1]),
    ("opensearch_data_stream", "app-logs", [0, 1])])
def test_the_example(run_example, search, name, index, numbers):
    run_example(name, numbered(2, time=TIME, service="shop", request_id=7, message="paid"), SEARCH_URL=search.url)
    assert list(search.indices) == [index] and search.numbers() == numbers
