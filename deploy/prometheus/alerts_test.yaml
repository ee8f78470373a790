# promtool test rules deploy/prometheus/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: the last process goes
    interval: 1m
    input_series:
      - {series: 'ctcast_build_info{instance="a"}', values: '1x4 stale'}
    alert_rule_test:
      - {eval_time: 8m, alertname: CtcastAbsent, exp_alerts: []}
      - eval_time: 11m
        alertname: CtcastAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No ctcast process is being scraped.
              runbook: "If `ctcast status` says idle or flowing, check --listen and the scrape targets. Otherwise start ctcast."

  - name: a pipeline vanishes, while another moves to a second process
    interval: 1m
    input_series:
      - {series: 'ctcast_pipeline_stuck{instance="a",pipeline="shop"}', values: '0x4 stale'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="idle"}', values: '1x4 stale'}
      - {series: 'ctcast_pipeline_stuck{instance="a",pipeline="moved"}', values: '0x4 stale'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="moved",condition="idle"}', values: '1x4 stale'}
      - {series: 'ctcast_pipeline_stuck{instance="b",pipeline="moved"}', values: '_x6 0x20'}
      - {series: 'ctcast_pipeline_condition{instance="b",pipeline="moved",condition="flowing"}', values: '_x6 1x20'}
    alert_rule_test:
      - {eval_time: 7m, alertname: CtcastPipelineNotRunning, exp_alerts: []}
      - eval_time: 15m
        alertname: CtcastPipelineNotRunning
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: No process runs pipeline shop.
              runbook: "`ctcast status` or the log gives the error. Fix what `ctcast check` lists, and start ctcast, which continues from its last commit."

  - name: a pipeline fails each time that it starts
    interval: 1m
    input_series:
      - {series: 'ctcast_pipeline_stuck{instance="a",pipeline="shop"}', values: '0x5'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="starting"}', values: '1 0 1 0 1 0'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="not_running"}', values: '0 1 0 1 0 1'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="idle"}', values: '0x5'}
    alert_rule_test:
      - eval_time: 4m
        alertname: CtcastPipelineNotRunning
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: No process runs pipeline shop.
              runbook: "`ctcast status` or the log gives the error. Fix what `ctcast check` lists, and start ctcast, which continues from its last commit."

  - name: a loop is stuck
    interval: 1m
    input_series:
      - {series: 'ctcast_pipeline_stuck{instance="a",pipeline="shop"}', values: '0x2 1x5'}
    alert_rule_test:
      - {eval_time: 4m, alertname: CtcastPipelineStuck, exp_alerts: []}
      - eval_time: 6m
        alertname: CtcastPipelineStuck
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: The loop of pipeline shop is stuck.
              runbook: "Look for a blocked session of ctcast's login. If there is none, send SIGQUIT, keep the stacks that it prints for a bug report, and start ctcast again."

  - name: the source is down briefly, and then for long
    interval: 1m
    input_series:
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="source_unreachable"}', values: '1x3 0 1x9'}
    alert_rule_test:
      - {eval_time: 6m, alertname: CtcastSourceUnreachable, exp_alerts: []}
      - eval_time: 11m
        alertname: CtcastSourceUnreachable
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: Pipeline shop cannot read its database.
              runbook: "`ctcast status` gives the cause. Check the server, the network and the login. ctcast keeps trying, and needs no restart."

  - name: Kafka refuses briefly, and then for long
    interval: 1m
    input_series:
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="kafka_refusing"}', values: '1x3 0 1x9'}
    alert_rule_test:
      - {eval_time: 6m, alertname: CtcastKafkaRefusing, exp_alerts: []}
      - eval_time: 11m
        alertname: CtcastKafkaRefusing
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: Pipeline shop cannot commit to Kafka.
              runbook: "The log gives the cause. Check the brokers, their replicas in sync, and ctcast's credentials. ctcast keeps trying."

  - name: the registry refuses briefly, and then for long
    interval: 1m
    input_series:
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="registry_refusing"}', values: '1x3 0 1x9'}
    alert_rule_test:
      - {eval_time: 6m, alertname: CtcastRegistryRefusing, exp_alerts: []}
      - eval_time: 11m
        alertname: CtcastRegistryRefusing
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: warning}
            exp_annotations:
              summary: Pipeline shop cannot use the schema registry.
              runbook: "Fix the registry or its credentials, and the held tables catch up. Do not restart ctcast meanwhile, as it cannot start without the registry."

  - name: capture stalls and runs again
    interval: 1m
    input_series:
      - {series: 'ctcast_capture_state{pipeline="shop",state="stalled"}', values: '0 1x5 0x3'}
    alert_rule_test:
      - {eval_time: 2m, alertname: CtcastCaptureStalled, exp_alerts: []}
      - eval_time: 5m
        alertname: CtcastCaptureStalled
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: Capture has stalled in the database of pipeline shop, whose log grows.
              runbook: "Check the free space of the database's log first. Then start its capture job; `ctcast status` gives the cause and the statement."
      - {eval_time: 8m, alertname: CtcastCaptureStalled, exp_alerts: []}

  - name: capture is unknown, which is no news while the source is down
    interval: 1m
    input_series:
      - {series: 'ctcast_capture_state{pipeline="shop",state="unknown"}', values: '1x20'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="shop",condition="source_unreachable"}', values: '0x20'}
      - {series: 'ctcast_capture_state{pipeline="down",state="unknown"}', values: '1x20'}
      - {series: 'ctcast_pipeline_condition{instance="a",pipeline="down",condition="source_unreachable"}', values: '1x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: CtcastCaptureUnknown, exp_alerts: []}
      - eval_time: 16m
        alertname: CtcastCaptureUnknown
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: warning}
            exp_annotations:
              summary: Pipeline shop cannot tell whether capture runs.
              runbook: "`ctcast status` says which check cannot be made, and which right would allow it. Until then, check the capture job yourself."

  - name: one table is held
    interval: 1m
    input_series:
      - {series: 'ctcast_table_state{pipeline="shop",table="dbo.t",topic="shop.t",state="held"}', values: '1x9'}
      - {series: 'ctcast_table_state{pipeline="shop",table="dbo.u",topic="shop.u",state="streaming"}', values: '1x9'}
    alert_rule_test:
      - {eval_time: 3m, alertname: CtcastTableHeld, exp_alerts: []}
      - eval_time: 6m
        alertname: CtcastTableHeld
        exp_alerts:
          - exp_labels: {pipeline: shop, table: dbo.t, severity: warning}
            exp_annotations:
              summary: Table dbo.t of pipeline shop is held.
              runbook: "`ctcast status` gives the reason and the command that fixes it. Act before cleanup removes the table's unpublished changes."

  - name: lag grows, but is not told twice for a hold, a stall or an idle database
    interval: 1m
    input_series:
      - {series: 'ctcast_table_lag_seconds{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '0+120x20'}
      - {series: 'ctcast_capture_state{pipeline="shop",state="stalled"}', values: '0x20'}
      - {series: 'ctcast_table_lag_seconds{pipeline="held",table="dbo.t",topic="held.t"}', values: '9000x20'}
      - {series: 'ctcast_table_state{pipeline="held",table="dbo.t",topic="held.t",state="held"}', values: '1x20'}
      - {series: 'ctcast_table_lag_seconds{pipeline="stalled",table="dbo.t",topic="stalled.t"}', values: '9000x20'}
      - {series: 'ctcast_capture_state{pipeline="stalled",state="stalled"}', values: '1x20'}
      - {series: 'ctcast_table_lag_seconds{pipeline="idle",table="dbo.t",topic="idle.t"}', values: '300x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: CtcastLagHigh, exp_alerts: []}
      - eval_time: 14m
        alertname: CtcastLagHigh
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: warning}
            exp_annotations:
              summary: Pipeline shop is over 15 minutes behind.
              runbook: "If the lag is falling, wait. Otherwise see whether the capture job is behind (ctcast_capture_lag_seconds), Kafka is slow (ctcast_commit_seconds_total), or a snapshot needs --snapshot-rate."

  - name: half of the retention is used up
    interval: 1m
    input_series:
      - {series: 'ctcast_table_cleanup_margin_seconds{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '129900-60x15'}
      - {series: 'ctcast_table_lag_seconds{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '129300+60x15'}
    alert_rule_test:
      - {eval_time: 5m, alertname: CtcastCleanupNear, exp_alerts: []}
      - eval_time: 10m
        alertname: CtcastCleanupNear
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: Cleanup will soon remove changes that pipeline shop has not published.
              runbook: "Raise the retention of the change tables to gain time. `ctcast status` shows which table is behind, and what stops it."

  - name: the last hour begins while the lag is unknown
    interval: 1m
    input_series:
      - {series: 'ctcast_table_cleanup_margin_seconds{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '3900-60x15'}
    alert_rule_test:
      - {eval_time: 5m, alertname: CtcastCleanupNear, exp_alerts: []}
      - eval_time: 10m
        alertname: CtcastCleanupNear
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: critical}
            exp_annotations:
              summary: Cleanup will soon remove changes that pipeline shop has not published.
              runbook: "Raise the retention of the change tables to gain time. `ctcast status` shows which table is behind, and what stops it."

  - name: a pause raises nothing until half of the retention is used up
    interval: 1m
    input_series:
      - {series: 'ctcast_table_state{pipeline="shop",table="dbo.t",topic="shop.t",state="paused"}', values: '1x20'}
      - {series: 'ctcast_table_cleanup_margin_seconds{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '130200-60x20'}
      - {series: 'ctcast_table_lag_seconds{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '129000+60x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: CtcastPausedTableNearCleanup, exp_alerts: []}
      - {eval_time: 20m, alertname: CtcastLagHigh, exp_alerts: []}
      - {eval_time: 20m, alertname: CtcastCleanupNear, exp_alerts: []}
      - eval_time: 20m
        alertname: CtcastPausedTableNearCleanup
        exp_alerts:
          - exp_labels: {pipeline: shop, table: dbo.t, severity: critical}
            exp_annotations:
              summary: Table dbo.t of pipeline shop is paused, with 1d 11h 50m 0s left before cleanup.
              runbook: "Run `ctcast resume` for the table. To keep it paused, raise the retention, or plan a `ctcast snapshot` for when you resume it."

  - name: change tables are large only together
    interval: 1m
    input_series:
      - {series: 'ctcast_change_table_bytes{pipeline="shop",table="dbo.t",topic="shop.t"}', values: '3e10x20'}
      - {series: 'ctcast_change_table_bytes{pipeline="shop",table="dbo.u",topic="shop.u"}', values: '3e10x20'}
      - {series: 'ctcast_change_table_bytes{pipeline="small",table="dbo.t",topic="small.t"}', values: '3e10x20'}
    alert_rule_test:
      - {eval_time: 10m, alertname: CtcastChangeTablesLarge, exp_alerts: []}
      - eval_time: 16m
        alertname: CtcastChangeTablesLarge
        exp_alerts:
          - exp_labels: {pipeline: shop, severity: warning}
            exp_annotations:
              summary: The change tables of pipeline shop take over 50 GiB.
              runbook: "Check that the cleanup job runs, shorten the retention, or run `ctcast purge`. `ctcast status` with --source gives each table's size."

  - name: a process loses its group
    interval: 1m
    input_series:
      - {series: 'ctcast_group_member{instance="a"}', values: '1x9'}
      - {series: 'ctcast_group_member{instance="b"}', values: '1 0x8'}
    alert_rule_test:
      - {eval_time: 3m, alertname: CtcastCopyOutsideGroup, exp_alerts: []}
      - eval_time: 7m
        alertname: CtcastCopyOutsideGroup
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: Process b is not a member of its group, and cannot take over.
              runbook: "The log of that process gives the cause. Check that it reaches the brokers, and that its Kafka login has Read on the group."

  - name: one database gets CDC in time, and another never does
    interval: 1m
    input_series:
      - {series: 'ctcast_databases_waiting{instance="a"}', values: '1x10 0x30'}
      - {series: 'ctcast_databases_waiting{instance="b"}', values: '1x40'}
      - {series: 'ctcast_listing_faults{instance="b"}', values: '1x40'}
    alert_rule_test:
      - {eval_time: 20m, alertname: CtcastPipelinesMissing, exp_alerts: []}
      - eval_time: 35m
        alertname: CtcastPipelinesMissing
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: Process b lacks a pipeline, or has not taken a change of its file.
              runbook: "The log of that process or `ctcast check` gives the cause, such as a database without CDC or a fault in the file. Mend the file before the next restart."
