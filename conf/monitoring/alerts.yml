# Prometheus alert rules for lagline. Add this file to rule_files; docs/runbook.md says what to do about each.
groups:
  - name: lagline
    rules:
      - alert: LaglineStalled
        expr: count by (job, instance, monitor, hop) (lagline_window_blame{status="stalled"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Records are stuck in {{ $labels.hop }} on {{ $labels.instance }}"
          description: "lagline status names the file, buffer or shard where they wait, and what holds them."

      - alert: LaglineLate
        expr: count by (job, instance, monitor, hop) (lagline_window_blame{status="late", cause!~"catching_up|zone"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hop }} makes {{ $value }} group(s) late on {{ $labels.instance }}"
          description: "lagline status lists the worst groups, each with its reason."

      - alert: LaglineStillCatchingUp
        expr: count by (job, instance, monitor) (lagline_window_blame{cause="catching_up"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been reading old records for an hour"
          description: "Check that lagline_tail_unread_bytes and lagline_consumer_lag_seconds are falling."

      - alert: LaglineWrongClock
        expr: count by (job, instance, monitor, hop, cause) (lagline_window_blame{cause=~"clock|zone"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.cause }} is wrong in {{ $labels.hop }} on {{ $labels.instance }}"
          description: "The delays of {{ $value }} group(s) cannot be trusted until it is set right."

      - alert: LaglineStampAbsent
        expr: lagline_window_stamp_absent
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No record on {{ $labels.instance }} has the stamp {{ $labels.stamp }}"
          description: "Its hops are not judged. The daemon's log shows what is in the stamp's field."

      # What no latency source sees: a failing disk, or a failing output that is on no stream's path.
      - alert: LaglineUnhealthy
        expr: lagline_health_problems > 0 unless on (job, instance) lagline_window_blame{status="stalled"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store or deliver records"
          description: "lagline status gives the cause."

      # A reason's counter appears with its first record, which increase() alone would miss.
      - alert: LaglineDroppingRecords
        expr: |
          increase(lagline_plugin_records_dropped_total{reason!="filtered_out"}[10m]) > 0
            or (lagline_plugin_records_dropped_total{reason!="filtered_out"}
              unless lagline_plugin_records_dropped_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plugin_id }} on {{ $labels.instance }} dropped records: {{ $labels.reason }}"
          description: "The daemon's log has examples."

      - alert: LaglineDown
        expr: up == 0 and on (job, instance) last_over_time(lagline_health_problems[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "lagline on {{ $labels.instance }} does not answer"
          description: "Nothing is being collected or watched there."
