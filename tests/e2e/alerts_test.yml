rule_files: [../../conf/monitoring/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a stall pages once, stays on when its cause changes, and is not ill health too
    interval: 1m
    input_series:
      - series: lagline_incident{instance="a",subject="search",status="stalled",blame="read_to_delivery",cause="destination_down"}
        values: _x2 1x2 stale
      - series: lagline_incident{instance="a",subject="search",status="stalled",blame="read_to_delivery",cause="destination_refuses"}
        values: _x5 1x6 stale
      - {series: 'lagline_health_problems{instance="a"}', values: 0 0 1x9 0x9}
    alert_rule_test:
      - {eval_time: 2m, alertname: LaglineStalled}
      - eval_time: 3m
        alertname: LaglineStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, subject: search}
            exp_annotations:
              summary: search is stalled, says a
              description: stalled in read_to_delivery (destination_down); lagline status gives the place and the figures.
      - eval_time: 5m
        alertname: LaglineStalled
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, subject: search}
            exp_annotations:
              summary: search is stalled, says a
              description: stalled in read_to_delivery (destination_refuses); lagline status gives the place and the figures.
      - {eval_time: 8m, alertname: LaglineUnhealthy}
      - {eval_time: 13m, alertname: LaglineStalled}

  # A forwarder that flushes once a minute: the windows between its bursts are idle, and blame nothing.
  - name: lateness in bursts fires, and stays on until the incident closes
    interval: 20s
    input_series:
      - series: lagline_window_blame{instance="a",monitor="m",service="cart",status="late",hop="h"}
        values: >-
          1 stale stale stale 1 stale 1 stale stale stale 1 stale 1 stale stale stale 1 stale
          1 stale stale stale 1 stale 1 stale stale stale 1 stale 1 stale stale stale 1 stale
          1 stale stale stale 1 stale 1 stale stale stale
      - {series: 'lagline_incident{instance="a",subject="cart",status="late",blame="h"}', values: 1x45 stale}
    promql_expr_test:
      - {expr: count(lagline_window_blame), eval_time: 6m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: count(lagline_window_blame), eval_time: 7m}
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m}
      # At each of the eleven evaluations from 5m to 15m.
      - expr: sum by (alertname, subject) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 15m
        exp_samples: [{labels: '{alertname="LaglineLate",subject="cart"}', value: 11}]
      - {expr: ALERTS, eval_time: 16m}

  - name: each kind of incident has one alert
    interval: 1m
    input_series:
      - {series: 'lagline_incident{subject="slow",status="late",cause="slow_destination"}', values: 1x70}
      - {series: 'lagline_incident{subject="restarted",status="late",cause="own_downtime"}', values: 1x1 stale}
      - {series: 'lagline_incident{subject="old",status="late",cause="catching_up"}', values: 1x70}
      - {series: 'lagline_incident{subject="west",status="late",cause="zone"}', values: 1x70}
      - {series: 'lagline_incident{subject="east",status="skewed",cause="zone"}', values: 1x70}
      - {series: 'lagline_incident{subject="ahead",status="skewed",cause="clock"}', values: 1x70}
      - {series: 'lagline_incident{subject="web-3",status="silent"}', values: 1x70}
      - {series: 'lagline_incident{subject="rebooted",status="silent"}', values: 1x1 stale}
      - {series: 'lagline_incident{subject="tail",status="unmeasured"}', values: 1x70}
    promql_expr_test:
      - expr: count by (alertname, subject) (count_over_time(ALERTS{alertstate="firing"}[1h]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="LaglineLate",subject="slow"}', value: 1}
          - {labels: '{alertname="LaglineWrongClock",subject="west"}', value: 1}
          - {labels: '{alertname="LaglineWrongClock",subject="east"}', value: 1}
          - {labels: '{alertname="LaglineWrongClock",subject="ahead"}', value: 1}
          - {labels: '{alertname="LaglineSilent",subject="web-3"}', value: 1}
          - {labels: '{alertname="LaglineUnmeasured",subject="tail"}', value: 1}
      - expr: count by (subject) (ALERTS{alertstate="firing",alertname="LaglineStillCatchingUp"})
        eval_time: 61m
        exp_samples: [{labels: '{subject="old"}', value: 1}]

  - name: a brief incident of dropping alerts for ten minutes
    interval: 1m
    input_series:
      - {series: 'lagline_incident{subject="tail",status="dropping",cause="unmatched_line"}', values: _x5 1 stale}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 4m}
      - expr: count by (alertname, cause) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: [{labels: '{alertname="LaglineDroppingRecords",cause="unmatched_line"}', value: 1}]
      - {expr: ALERTS, eval_time: 16m}

  - name: the first lost record alerts for ten minutes, and a stray bad line or a filtered one never
    interval: 1m
    input_series:
      - {series: 'lagline_plugin_records_dropped_total{reason="damaged"}', values: _x20 1x19 2x20}
      - {series: 'lagline_plugin_records_dropped_total{reason="bad_time"}', values: _x20 1x19 2x20}
      - {series: 'lagline_plugin_records_dropped_total{reason="filtered_out"}', values: 0+100x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 19m}
      - {expr: 'count by (reason) (ALERTS)', eval_time: 21m, exp_samples: [{labels: '{reason="damaged"}', value: 1}]}
      - {expr: ALERTS, eval_time: 35m}
      - {expr: 'count by (reason) (ALERTS)', eval_time: 41m, exp_samples: [{labels: '{reason="damaged"}', value: 1}]}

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
