# Alerts for ctcast. Each has an entry in docs/operate/runbook.md, and tests in
# alerts_test.yaml. Alerts name the pipeline and not the instance, because a
# pipeline moves between the processes of a group.
groups:
  - name: ctcast
    rules:
      - alert: CtcastAbsent
        expr: absent(ctcast_build_info)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No ctcast process is being scraped.
          runbook: docs/operate/runbook.md#ctcastabsent

      - alert: CtcastPipelineNotRunning
        expr: |
          group by (pipeline) (last_over_time(ctcast_pipeline_stuck[1d]))
          unless on (pipeline) ctcast_pipeline_condition{condition!~"not_running|starting"} == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No process runs pipeline {{ $labels.pipeline }}.
          runbook: docs/operate/runbook.md#ctcastpipelinenotrunning

      - alert: CtcastPipelineStuck
        expr: max by (pipeline) (ctcast_pipeline_stuck) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The loop of pipeline {{ $labels.pipeline }} is stuck.
          runbook: docs/operate/runbook.md#ctcastpipelinestuck

      - alert: CtcastSourceUnreachable
        expr: max by (pipeline) (ctcast_pipeline_condition{condition="source_unreachable"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot read its database.
          runbook: docs/operate/runbook.md#ctcastsourceunreachable

      - alert: CtcastKafkaRefusing
        expr: max by (pipeline) (ctcast_pipeline_condition{condition="kafka_refusing"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot commit to Kafka.
          runbook: docs/operate/runbook.md#ctcastkafkarefusing

      - alert: CtcastRegistryRefusing
        expr: max by (pipeline) (ctcast_pipeline_condition{condition="registry_refusing"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot use the schema registry.
          runbook: docs/operate/runbook.md#ctcastregistryrefusing

      - alert: CtcastCaptureStalled
        expr: max by (pipeline) (ctcast_capture_state{state="stalled"}) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Capture has stalled in the database of pipeline {{ $labels.pipeline }}, whose log grows.
          runbook: docs/operate/runbook.md#ctcastcapturestalled

      - alert: CtcastCaptureUnknown
        expr: |
          max by (pipeline) (ctcast_capture_state{state="unknown"}) == 1
          unless on (pipeline) ctcast_pipeline_condition{condition=~"not_running|starting|source_unreachable"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot tell whether capture runs.
          runbook: docs/operate/runbook.md#ctcastcaptureunknown

      - alert: CtcastTableHeld
        expr: group by (pipeline, table) (ctcast_table_state{state="held"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} is held.
          runbook: docs/operate/runbook.md#ctcasttableheld

      - alert: CtcastLagHigh
        expr: |
          max by (pipeline) (ctcast_table_lag_seconds unless on (pipeline, topic) ctcast_table_state{state=~"held|paused"}) > 15 * 60
          unless on (pipeline) ctcast_capture_state{state="stalled"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is over 15 minutes behind.
          runbook: docs/operate/runbook.md#ctcastlaghigh

      # Half of the retention is used up, or less than an hour is left.
      - alert: CtcastCleanupNear
        expr: |
          min by (pipeline) (
            (ctcast_table_cleanup_margin_seconds < ctcast_table_lag_seconds or ctcast_table_cleanup_margin_seconds < 3600)
            unless on (pipeline, topic) ctcast_table_state{state="paused"}
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Cleanup will soon remove changes that pipeline {{ $labels.pipeline }} has not published.
          runbook: docs/operate/runbook.md#ctcastcleanupnear

      # The same for a paused table, whose remedy is another.
      - alert: CtcastPausedTableNearCleanup
        expr: |
          min by (pipeline, table) (
            (ctcast_table_cleanup_margin_seconds < ctcast_table_lag_seconds or ctcast_table_cleanup_margin_seconds < 3600)
            and on (pipeline, topic) ctcast_table_state{state="paused"}
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} is paused, with {{ $value | humanizeDuration }} left before cleanup.
          runbook: docs/operate/runbook.md#ctcastpausedtablenearcleanup

      # Set this to a share of the space that the change tables have.
      - alert: CtcastChangeTablesLarge
        expr: sum by (pipeline) (ctcast_change_table_bytes) > 50 * 2^30
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The change tables of pipeline {{ $labels.pipeline }} take over 50 GiB.
          runbook: docs/operate/runbook.md#ctcastchangetableslarge

      - alert: CtcastCopyOutsideGroup
        expr: ctcast_group_member == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Process {{ $labels.instance }} is not a member of its group, and cannot take over.
          runbook: docs/operate/runbook.md#ctcastcopyoutsidegroup

      # A new tenant's database may take a while to get CDC.
      - alert: CtcastPipelinesMissing
        expr: ctcast_databases_waiting > 0 or ctcast_listing_faults > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Process {{ $labels.instance }} lacks a pipeline, or has not taken a change of its file.
          runbook: docs/operate/runbook.md#ctcastpipelinesmissing
