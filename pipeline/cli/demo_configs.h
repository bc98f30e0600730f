#pragma once

#include <string_view>

namespace lagline {

constexpr std::string_view kDemoConfig = R"conf(<system>
  root_dir "#{ENV['LAGLINE_DEMO']}/data"
  node_name aggregator
  late_after 6s    # the default is 30s
</system>

<stream logs>
  shards 2
  retention 10m
</stream>

<source>
  @type tail
  path "#{ENV['LAGLINE_DEMO']}/logs/*.log"
  read_from_head true
  tag app
  <parse>
    @type json
    time_key ts
    time_format %iso8601
    keep_time_key true
  </parse>
</source>

<source>
  @type forward
  bind 127.0.0.1
  port 0
  tag app
  @log_level info
</source>

<filter app>
  @type record_modifier
  <record>
    ts_aggr ${Time.now.iso8601(3)}
  </record>
</filter>

<match app>
  @type copy
  <store>
    @type stream
    stream logs
    partition_key user_id
  </store>
  <store>
    @type http
    @id archive
    endpoint "http://#{ENV['LAGLINE_DEMO_DESTINATION']}/"
    proxy ""
    <buffer>
      flush_interval 1s
      chunk_limit_records 25
      flush_at_shutdown false
    </buffer>
  </store>
</match>

<source>
  @type latency
  stream logs
  window 2s
  threshold 2s
  group_by service
  <stamp event>
    key ts
  </stamp>
  <stamp aggregator>
    key ts_aggr
  </stamp>
</source>

<match latency>
  @type stdout
  @id print_report
  <format>
    @type table
  </format>
</match>

<source>
  @type incidents
</source>

<filter incidents>
  @type record_modifier
  <record>
    title \n** Incident ${record['id']} ${record['event']}: ${record['subject']}
    opened is ${record['status']}${record['cause'] ? " (#{record['cause']})" : ''}.\n   ${record['reason']}
    closed is no longer ${record['status']}.
    message ${record['title']} ${record[record['event']]}
  </record>
</filter>

<match incidents>
  @type stdout
  @id print_incidents
  <format>
    @type single_value
  </format>
</match>

<source>
  @type dashboard
  port "#{ENV['LAGLINE_DEMO_PORT']}"
  @log_level info
</source>
)conf";

constexpr std::string_view kDemoForwarderConfig = R"conf(<system>
  root_dir "#{ENV['LAGLINE_DEMO']}/web-1-data"
  node_name web-1
  late_after 6s
</system>

<source>
  @type tail
  path "#{ENV['LAGLINE_DEMO']}/web-1-logs/*.log"
  read_from_head true
  tag app
  <parse>
    @type json
    time_key ts
    time_format %iso8601
    keep_time_key true
  </parse>
</source>

<match app>
  @type forward
  <server>
    host 127.0.0.1
    port "#{ENV['LAGLINE_DEMO_FORWARD_PORT']}"
  </server>
  <buffer>
    flush_interval 0.2s
  </buffer>
</match>
)conf";

}  // namespace lagline
