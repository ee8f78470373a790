# Alerts for ctcast, with tests in alerts_test.yaml. Alerts name the pipeline and
# not the instance, because a pipeline moves between the processes of a group.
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
          runbook: "If `ctcast status` says idle or flowing, check --listen and the scrape targets. Otherwise start ctcast."

      - alert: CtcastPipelineNotRunning
        expr: |
          group by (pipeline) (last_over_time(ctcast_pipeline_stuck[1d]))
          unless on (pipeline) ctcast_pipeline_condition{condition!~"not_running|starting"} == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No process runs pipeline {{ $labels.pipeline }}.
          runbook: "`ctcast status` or the log gives the error. Fix what `ctcast check` lists, and start ctcast, which continues from its last commit."

      - alert: CtcastPipelineStuck
        expr: max by (pipeline) (ctcast_pipeline_stuck) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The loop of pipeline {{ $labels.pipeline }} is stuck.
          runbook: "Look for a blocked session of ctcast's login. If there is none, send SIGQUIT, keep the stacks that it prints for a bug report, and start ctcast again."

      - alert: CtcastSourceUnreachable
        expr: max by (pipeline) (ctcast_pipeline_condition{condition="source_unreachable"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot read its database.
          runbook: "`ctcast status` gives the cause. Check the server, the network and the login. ctcast keeps trying, and needs no restart."

      - alert: CtcastKafkaRefusing
        expr: max by (pipeline) (ctcast_pipeline_condition{condition="kafka_refusing"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot commit to Kafka.
          runbook: "The log gives the cause. Check the brokers, their replicas in sync, and ctcast's credentials. ctcast keeps trying."

      - alert: CtcastRegistryRefusing
        expr: max by (pipeline) (ctcast_pipeline_condition{condition="registry_refusing"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot use the schema registry.
          runbook: "Fix the registry or its credentials, and the held tables catch up. Do not restart ctcast meanwhile, as it cannot start without the registry."

      - alert: CtcastCaptureStalled
        expr: max by (pipeline) (ctcast_capture_state{state="stalled"}) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Capture has stalled in the database of pipeline {{ $labels.pipeline }}, whose log grows.
          runbook: "Check the free space of the database's log first. Then start its capture job; `ctcast status` gives the cause and the statement."

      - alert: CtcastCaptureUnknown
        expr: |
          max by (pipeline) (ctcast_capture_state{state="unknown"}) == 1
          unless on (pipeline) ctcast_pipeline_condition{condition=~"not_running|starting|source_unreachable"} == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} cannot tell whether capture runs.
          runbook: "`ctcast status` says which check cannot be made, and which right would allow it. Until then, check the capture job yourself."

      - alert: CtcastTableHeld
        expr: group by (pipeline, table) (ctcast_table_state{state="held"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Table {{ $labels.table }} of pipeline {{ $labels.pipeline }} is held.
          runbook: "`ctcast status` gives the reason and the command that fixes it. Act before cleanup removes the table's unpublished changes."

      - alert: CtcastLagHigh
        expr: |
          max by (pipeline) (ctcast_table_lag_seconds unless on (pipeline, topic) ctcast_table_state{state=~"held|paused"}) > 15 * 60
          unless on (pipeline) ctcast_capture_state{state="stalled"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Pipeline {{ $labels.pipeline }} is over 15 minutes behind.
          runbook: "If the lag is falling, wait. Otherwise see whether the capture job is behind (ctcast_capture_lag_seconds), Kafka is slow (ctcast_commit_seconds_total), or a snapshot needs --snapshot-rate."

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
          runbook: "Raise the retention of the change tables to gain time. `ctcast status` shows which table is behind, and what stops it."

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
          runbook: "Run `ctcast resume` for the table. To keep it paused, raise the retention, or plan a `ctcast snapshot` for when you resume it."

      # Set this to a share of the space that the change tables have.
      - alert: CtcastChangeTablesLarge
        expr: sum by (pipeline) (ctcast_change_table_bytes) > 50 * 2^30
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The change tables of pipeline {{ $labels.pipeline }} take over 50 GiB.
          runbook: "Check that the cleanup job runs, shorten the retention, or run `ctcast purge`. `ctcast status` with --source gives each table's size."

      - alert: CtcastCopyOutsideGroup
        expr: ctcast_group_member == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Process {{ $labels.instance }} is not a member of its group, and cannot take over.
          runbook: "The log of that process gives the cause. Check that it reaches the brokers, and that its Kafka login has Read on the group."

      # A new tenant's database may take a while to get CDC.
      - alert: CtcastPipelinesMissing
        expr: ctcast_databases_waiting > 0 or ctcast_listing_faults > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Process {{ $labels.instance }} lacks a pipeline, or has not taken a change of its file.
          runbook: "The log of that process or `ctcast check` gives the cause, such as a database without CDC or a fault in the file. Mend the file before the next restart."
