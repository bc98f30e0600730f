"""What holds for every AWS output: its verdict quotes the service, and the configs that people have load."""
import json

import pytest

from aws import xml_error
from configs import TAIL
from fleet import having

# For each output: its options, the service's error, and the cause and the words of the incident.
FAULTS = {
    "s3": ("s3_bucket logs", "AccessDenied", "destination_refuses", "S3 answers AccessDenied: in its words"),
    "cloudwatch_logs": ("log_group_name g\nlog_stream_name s", "ResourceNotFoundException", "destination_refuses",
                        "for the stream s of g, CloudWatch Logs answers ResourceNotFoundException: in its words"),
    "kinesis_firehose": ("delivery_stream_name s", "InternalFailure", "destination_down",
                         "Firehose answers InternalFailure: in its words"),
    "kinesis_streams_aggregated": ("stream_name s", "ProvisionedThroughputExceededException", "destination_refuses",
                                   "Kinesis answers ProvisionedThroughputExceededException: in its words"),
}


def test_the_verdict_quotes_each_service_until_it_recovers(stand_in, fleet):
    def answer(request):
        kind = request.headers["Authorization"].partition("Credential=")[2].partition("/")[0]
        if kind == "s3":
            return xml_error(403, FAULTS[kind][1], "in its words") if is_failing else (
                404 if request.method == "HEAD" else 200, "")
        if is_failing:
            return 400, json.dumps({"__type": FAULTS[kind][1], "message": "in its words"})
        return 200, json.dumps({"Records": [{}], "RequestResponses": [{}]})

    stand_in.answer, is_failing = answer, True
    stores = "".join(f"""
        <store>
          @type {kind}
          @id {kind}
          {"s3_endpoint" if kind == "s3" else "endpoint"} {stand_in.endpoint}
          aws_key_id {kind}
          aws_sec_key test-secret
          {options}
          <buffer []>
            flush_interval 0
            retry_wait 0.1
            retry_max_interval 0.2
          </buffer>
        </store>""" for kind, (options, *_) in FAULTS.items())
    node = fleet.node("web", f"{TAIL}<match app>\n@type copy{stores}\n</match>")
    (node.folder / "app.log").write_text('{"n":0}\n')

    def quoted(kind, cause, words):
        return node.until(lambda now: [each for each in having(now["incidents"], subject=kind, cause=cause, until=None)
                                       if words in each["reason"]])[0]
    incidents = [quoted(kind, cause, words) for kind, (_, _, cause, words) in FAULTS.items()]
    is_failing = False
    node.recovers(*incidents)


@pytest.mark.parametrize("output", [
    """@type s3
       s3_bucket logs
       s3_region "#{ENV['NOT_SET']}"
       aws_key_id "#{ENV['NOT_SET']}"
       aws_sec_key "#{ENV['NOT_SET']}"
       path "#{ENV['NOT_SET']}"
       s3_object_key_format %{path}%Y/%m/%d/cluster-log-%{index}.%{file_extension}
       storage_class STANDARD
       <inject>
         time_key time
         tag_key tag
         localtime false
       </inject>
       <buffer>
         @type file
         path buffer
         timekey 3600
         timekey_use_utc true
         chunk_limit_size 256m
       </buffer>""",
    """@type s3
       s3_bucket logs
       path logs/
       buffer_path buffer
       time_slice_format %Y%m%d%H
       time_slice_wait 10m
       utc
       buffer_chunk_limit 256m
       format json
       include_time_key true""",
    """@type cloudwatch_logs
       log_group_name "#{ENV['NOT_SET'] || 'cluster'}"
       auto_create_stream true
       use_tag_as_stream true
       retention_in_days "#{ENV['NOT_SET'] || 'nil'}"
       json_handler yajl
       log_rejected_request "#{ENV['NOT_SET']}" """,
    """@type kinesis_firehose
       delivery_stream_name logs
       include_time_key true
       retries_on_batch_request 8
       flush_interval 1""",
], ids=["s3 on a cluster", "s3 of 0.12", "cloudwatch_logs", "kinesis_firehose"])
def test_usual_configs_load(configure, lagline, output):
    configure(f"{TAIL}<match app>\n{output}\n</match>")
    lagline("-c", "lagline.conf", "--dry-run")
