# Prometheus alert rules for lagline. Add this file to rule_files; docs/runbook.md says what to do about each.
#
# An incident stays open until there is evidence of recovery, so lateness that comes in bursts keeps its alert on.
# Its blame and cause may change meanwhile. As labels they would restart the alert, so the description looks them up.
groups:
  - name: lagline
    rules:
      - alert: LaglineStalled
        expr: max by (job, instance, subject) (lagline_incident{status="stalled"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.subject }} is stalled, says {{ $labels.instance }}"
          description: &incidents_of_the_subject >-
            {{ range printf "lagline_incident{instance=%q,subject=%q}" $labels.instance $labels.subject | query -}}
            {{ .Labels.status }}{{ with .Labels.blame }} in {{ . }}{{ end }}{{ with .Labels.cause }} ({{ . }}){{ end }};
            {{ end }}lagline status gives the place and the figures.

      - alert: LaglineSilent
        expr: max by (job, instance, subject) (lagline_incident{status="silent"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Nothing comes from {{ $labels.subject }}, says {{ $labels.instance }}"
          description: "Look at that sender and its link. If it is gone for good, use lagline forget."

      - alert: LaglineLate
        expr: max by (job, instance, subject) (lagline_incident{status="late", cause!~"catching_up|zone"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} is late, says {{ $labels.instance }}"
          description: *incidents_of_the_subject

      - alert: LaglineStillCatchingUp
        expr: max by (job, instance, subject) (lagline_incident{cause="catching_up"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} has been catching up for an hour, says {{ $labels.instance }}"
          description: "Check that lagline_tail_unread_bytes and lagline_consumer_lag_seconds are falling."

      - alert: LaglineWrongClock
        expr: max by (job, instance, subject) (lagline_incident{status="skewed"} or lagline_incident{cause="zone"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A clock or time zone is wrong for {{ $labels.subject }}, says {{ $labels.instance }}"
          description: *incidents_of_the_subject

      - alert: LaglineUnmeasured
        expr: max by (job, instance, subject) (lagline_incident{status="unmeasured"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A delay of {{ $labels.subject }} would go unseen, says {{ $labels.instance }}"
          description: *incidents_of_the_subject

      # Records are gone even if the incident was brief, so this stays on for ten minutes after it.
      - alert: LaglineDroppingRecords
        expr: max by (job, instance, subject, cause) (max_over_time(lagline_incident{status="dropping"}[10m]))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.subject }} drops records as {{ $labels.cause }}, says {{ $labels.instance }}"
          description: "Over 1% of its records were dropped or set aside. Its daemon's log has examples."

      # The rest are for what is no incident.

      # Good records that are lost matter below 1% too. A reason's counter appears with its first record, which
      # increase() alone would miss.
      - alert: LaglineLostRecords
        expr: |
          increase(lagline_plugin_records_dropped_total{
              reason=~"damaged|deleted_unread|expired|lost_at_shutdown|overflow|retry_limit|socket_overflow|unrecoverable"}[10m]) > 0
            or (lagline_plugin_records_dropped_total{
              reason=~"damaged|deleted_unread|expired|lost_at_shutdown|overflow|retry_limit|socket_overflow|unrecoverable"}
              unless lagline_plugin_records_dropped_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.plugin_id }} on {{ $labels.instance }} did not deliver some records: {{ $labels.reason }}"
          description: "The daemon's log says more."

      - alert: LaglineStampAbsent
        expr: lagline_window_stamp_absent
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No record on {{ $labels.instance }} has the stamp {{ $labels.stamp }}"
          description: "Its hops are not judged. The daemon's log shows what is in the stamp's field."

      - alert: LaglineUnhealthy
        expr: lagline_health_problems > 0 unless on (job, instance) lagline_incident{status="stalled"}
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store or deliver records"
          description: "lagline status gives the cause."

      - alert: LaglineDown
        expr: up == 0 and on (job, instance) last_over_time(lagline_health_problems[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "lagline on {{ $labels.instance }} does not answer"
          description: "Nothing is being collected or watched there."
