rule_files: [../../conf/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stall pages once for all its groups, and not as ill health too
    interval: 1m
    input_series:
      - {series: 'lagline_window_blame{instance="a",monitor="m",service="x",status="stalled",hop="h"}', values: _x2 1x9 stale}
      - {series: 'lagline_window_blame{instance="a",monitor="m",service="y",status="stalled",hop="h"}', values: _x2 1x9 stale}
      - {series: 'lagline_health_problems{instance="a"}', values: 0 0 1x9 0x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: LaglineStalled}
      - eval_time: 3m
        alertname: LaglineStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, monitor: m, hop: h}
            exp_annotations:
              summary: Records are stuck in h on a
              description: lagline status names the file, buffer or shard where they wait, and what holds them.
      - {eval_time: 8m, alertname: LaglineUnhealthy}
      - {eval_time: 13m, alertname: LaglineStalled}

  - name: catching up and a wrong zone are not lateness
    interval: 1m
    input_series:
      - {series: 'lagline_window_blame{instance="a",monitor="m",status="late",hop="h"}', values: 1x70}
      - {series: 'lagline_window_blame{instance="b",monitor="m",status="late",hop="h",cause="catching_up"}', values: 1x70}
      - {series: 'lagline_window_blame{instance="c",monitor="m",status="late",hop="h",cause="zone"}', values: 1x70}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LaglineLate",instance="a"}', value: 1}
          - {labels: '{alertname="LaglineWrongClock",instance="c"}', value: 1}
      - expr: count by (instance) (ALERTS{alertstate="firing",alertname="LaglineStillCatchingUp"})
        eval_time: 61m
        exp_samples: [{labels: '{instance="b"}', value: 1}]

  - name: the first dropped record alerts for ten minutes, and a filtered one never
    interval: 1m
    input_series:
      - {series: 'lagline_plugin_records_dropped_total{reason="bad_time"}', values: _x20 1x19 2x20}
      - {series: 'lagline_plugin_records_dropped_total{reason="filtered_out"}', values: 0+100x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 19m}
      - {expr: 'count by (reason) (ALERTS)', eval_time: 21m, exp_samples: [{labels: '{reason="bad_time"}', value: 1}]}
      - {expr: ALERTS, eval_time: 35m}
      - {expr: 'count by (reason) (ALERTS)', eval_time: 41m, exp_samples: [{labels: '{reason="bad_time"}', value: 1}]}

  - name: a sick or silent lagline pages, and neither a well one nor another program does
    interval: 1m
    input_series:
      - {series: 'lagline_health_problems{job="j",instance="sick"}', values: 1x20}
      - {series: 'lagline_health_problems{job="j",instance="well"}', values: 0x20}
      - {series: 'lagline_health_problems{job="j",instance="gone"}', values: 0x3 stale}
      - {series: 'up{job="j",instance="well"}', values: 1x20}
      - {series: 'up{job="j",instance="gone"}', values: 1x3 0x16}
      - {series: 'up{job="j",instance="other"}', values: 0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="LaglineUnhealthy",instance="sick"}', value: 1}
          - {labels: '{alertname="LaglineDown",instance="gone"}', value: 1}

  - name: a stamp that stays absent alerts, and one that is absent briefly does not
    interval: 1m
    input_series:
      - {series: 'lagline_window_stamp_absent{stamp="mistyped"}', values: 1x20}
      - {series: 'lagline_window_stamp_absent{stamp="rare"}', values: 1x3 stale}
    promql_expr_test:
      - expr: count by (alertname, stamp) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="LaglineStampAbsent",stamp="mistyped"}', value: 1}]
