# promtool test rules deploy/prometheus/alerts.test.yml
# In each test the job `bad` must ring, and the jobs that only look like it must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: down when the last replica goes, not when one of two does
    interval: 1m
    input_series:
      - { series: 'kref_build_info{job="bad", instance="a"}', values: 1x5 stale }
      - { series: 'kref_build_info{job="shrunk", instance="a"}', values: 1x5 stale }
      - { series: 'kref_build_info{job="shrunk", instance="b"}', values: 1x20 }
    alert_rule_test:
      - { eval_time: 7m, alertname: KrefDown }
      - eval_time: 9m
        alertname: KrefDown
        exp_alerts:
          - exp_labels: { job: bad, severity: critical }
            exp_annotations:
              summary: No replica of bad answers Prometheus.
              runbook: docs/operations.md#krefdown

  - name: down for days, or from the start, but not once its targets are removed
    interval: 5m
    input_series:
      - { series: 'kref_build_info{job="bad"}', values: 1x5 stale }
      - { series: 'up{job="bad"}', values: 1x5 0x400 }
      - { series: 'up{job="kref-unborn"}', values: 0x400 }
      - { series: 'kref_build_info{job="removed"}', values: 1x5 stale }
      - { series: 'up{job="removed"}', values: 1x5 stale }
      - { series: 'kref_build_info{job="kref"}', values: 1x400 }
      - { series: 'up{job="kref"}', values: 1x400 }
      - { series: 'up{job="kref-redis"}', values: 1x400 }
      - { series: 'up{job="another-program"}', values: 0x400 }
    alert_rule_test:
      - eval_time: 27h
        alertname: KrefDown
        exp_alerts:
          - exp_labels: { job: bad, severity: critical }
            exp_annotations:
              summary: No replica of bad answers Prometheus.
              runbook: docs/operations.md#krefdown
          - exp_labels: { job: kref-unborn, severity: critical }
            exp_annotations:
              summary: No replica of kref-unborn answers Prometheus.
              runbook: docs/operations.md#krefdown

  - name: down when there has never been a target
    alert_rule_test:
      - eval_time: 3m
        alertname: KrefDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica of kref answers Prometheus.
              runbook: docs/operations.md#krefdown

  - name: a gap or a rewind rings for an hour, even if it was found before the first scrape
    interval: 1m
    input_series:
      - { series: 'kref_input_gaps_total{job="bad", cause="deleted"}', values: 0x70 1x90 }
      - { series: 'kref_input_gaps_total{job="bad", cause="skipped"}', values: _x70 1x90 }
      - { series: 'kref_input_gaps_total{job="sound", cause="deleted"}', values: 0x160 }
      - { series: 'kref_input_gaps_total{job="long-ago", cause="deleted"}', values: 3x160 }
      - { series: 'kref_input_rewinds_total{job="bad", cause="truncated"}', values: 1x70 2x90 }
      - { series: 'kref_input_rewinds_total{job="bad", cause="remade"}', values: _x70 1x90 }
      - { series: 'kref_input_rewinds_total{job="sound", cause="rewound"}', values: 0x160 }
    alert_rule_test:
      - eval_time: 72m
        alertname: KrefInputGap
        exp_alerts:
          - exp_labels: { job: bad, cause: deleted, severity: critical }
            exp_annotations:
              summary: Records of bad were deleted before it read them.
              runbook: docs/operations.md#krefinputgap
          - exp_labels: { job: bad, cause: skipped, severity: critical }
            exp_annotations:
              summary: Records of bad were skipped before it read them.
              runbook: docs/operations.md#krefinputgap
      - eval_time: 72m
        alertname: KrefInputRewind
        exp_alerts:
          - exp_labels: { job: bad, cause: truncated, severity: warning }
            exp_annotations:
              summary: The input of bad was truncated.
              runbook: docs/operations.md#krefinputrewind
          - exp_labels: { job: bad, cause: remade, severity: warning }
            exp_annotations:
              summary: The input of bad was remade.
              runbook: docs/operations.md#krefinputrewind
      - { eval_time: 135m, alertname: KrefInputGap }
      - { eval_time: 135m, alertname: KrefInputRewind }

  - name: not ready for minutes, not for a restart
    interval: 1m
    input_series:
      - { series: 'kref_ready{job="bad", instance="a"}', values: 0x10 }
      - { series: 'kref_healthy{job="bad", instance="a"}', values: 0x10 }
      - { series: 'kref_ready{job="restarted", instance="b"}', values: 1x3 0 0 1x5 }
    alert_rule_test:
      - eval_time: 6m
        alertname: KrefNotReady
        exp_alerts:
          - exp_labels: { job: bad, instance: a, severity: warning }
            exp_annotations:
              summary: a is not working. Its /readyz says why.
              runbook: docs/operations.md#krefnotready

  - name: stalled with records waiting or when cut off, not when idle
    interval: 1m
    input_series:
      - { series: 'kref_records_total{job="bad", outcome="projected"}', values: 500x10 }
      - { series: 'kref_partition_lag_records{job="bad", partition="0"}', values: 0+100x10 }
      - { series: 'kref_records_total{job="cut-off", outcome="projected"}', values: 500x10 }
      - { series: 'kref_ready{job="cut-off"}', values: 0x10 }
      - { series: 'kref_records_total{job="idle", outcome="projected"}', values: 500x10 }
      - { series: 'kref_partition_lag_records{job="idle", partition="0"}', values: 0x10 }
      - { series: 'kref_ready{job="idle"}', values: 1x10 }
      - { series: 'kref_records_total{job="busy", outcome="projected"}', values: 0+900x10 }
      - { series: 'kref_partition_lag_records{job="busy", partition="0"}', values: 40x10 }
    alert_rule_test:
      - eval_time: 8m
        alertname: KrefStalled
        exp_alerts:
          - exp_labels: { job: bad, severity: critical }
            exp_annotations:
              summary: bad has stopped handling records.
              runbook: docs/operations.md#krefstalled
          - exp_labels: { job: cut-off, severity: critical }
            exp_annotations:
              summary: cut-off has stopped handling records.
              runbook: docs/operations.md#krefstalled

  - name: lagging when falling behind, not when catching up or merely fast
    interval: 1m
    input_series:
      - { series: 'kref_records_total{job="bad"}', values: 0+6000x20 }
      - { series: 'kref_partition_lag_records{job="bad", partition="0"}', values: 5000+500x20 }
      - { series: 'kref_partition_lag_records{job="bad", partition="1"}', values: 5000+500x20 }
      - { series: 'kref_records_total{job="catching-up"}', values: 0+6000x20 }
      - { series: 'kref_partition_lag_records{job="catching-up"}', values: 900000-5000x20 }
      - { series: 'kref_records_total{job="fast"}', values: 0+6000000x20 }
      - { series: 'kref_partition_lag_records{job="fast"}', values: 50000+10x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: KrefLagging
        exp_alerts:
          - exp_labels: { job: bad, severity: warning }
            exp_annotations:
              summary: bad is 25k records behind.
              runbook: docs/operations.md#kreflagging

  - name: rejects as a share of all replicas' records
    interval: 1m
    input_series:
      - { series: 'kref_records_total{job="bad", instance="a", outcome="projected"}', values: 0+950x20 }
      - { series: 'kref_records_total{job="bad", instance="b", outcome="rejected"}', values: 0+50x20 }
      - { series: 'kref_records_total{job="few", outcome="projected"}', values: 0+999x20 }
      - { series: 'kref_records_total{job="few", outcome="rejected"}', values: 0+1x20 }
      - { series: 'kref_records_total{job="idle", outcome="rejected"}', values: 7x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: KrefRejects
        exp_alerts:
          - exp_labels: { job: bad, severity: warning }
            exp_annotations:
              summary: bad rejects 5% of its records.
              runbook: docs/operations.md#krefrejects

  - name: quality that falls or trails PCA, not quality that the data never allowed
    interval: 1m
    input_series:
      - { series: 'kref_projection_quality{job="bad", view="kref", measure="pearson"}', values: 0.95x120 0.7x30 }
      - { series: 'kref_projection_quality{job="trails", view="kref", measure="pearson"}', values: 0.7x150 }
      - { series: 'kref_pca_quality{job="trails", view="kref", measure="pearson"}', values: 0.9x150 }
      - { series: 'kref_projection_quality{job="hard", view="kref", measure="pearson"}', values: 0.5x150 }
      - { series: 'kref_pca_quality{job="hard", view="kref", measure="pearson"}', values: 0.45x150 }
    alert_rule_test:
      - eval_time: 145m
        alertname: KrefQualityFalling
        exp_alerts:
          - exp_labels: { job: bad, severity: warning }
            exp_annotations:
              summary: The map of bad has fallen to a quality of 0.70.
              runbook: docs/operations.md#krefqualityfalling
          - exp_labels: { job: trails, severity: warning }
            exp_annotations:
              summary: The map of trails has fallen to a quality of 0.70.
              runbook: docs/operations.md#krefqualityfalling

  - name: drift that no refit has taken in, once for all replicas
    interval: 1m
    input_series:
      - { series: 'kref_field_drifting{job="bad", instance="a", field="ms"}', values: 1x40 }
      - { series: 'kref_field_drifting{job="bad", instance="b", field="ms"}', values: 1x40 }
      - { series: 'kref_field_drifting{job="adopted", field="ms"}', values: 1x16 0x24 }
    alert_rule_test:
      - eval_time: 35m
        alertname: KrefDrift
        exp_alerts:
          - exp_labels: { job: bad, field: ms, severity: warning }
            exp_annotations:
              summary: ms in bad no longer looks as the frame expects.
              runbook: docs/operations.md#krefdrift

  - name: an open alert, unless kref itself has told Alertmanager
    interval: 1m
    input_series:
      - { series: 'kref_alert_info{job="bad", instance="a", incident="7", kind="rate", field="status", link="L"}', values: 1x15 }
      - { series: 'kref_alert_info{job="bad", instance="b", incident="7", kind="rate", field="status", link="L"}', values: 1x15 }
      - { series: 'kref_alert_info{job="told", incident="1", kind="silence", link="L"}', values: 1x15 }
      - { series: 'kref_notifications_pending{job="told", destination="alertmanager"}', values: 1 0x14 }
      - { series: 'kref_alert_info{job="stuck", incident="2", kind="silence", link="L"}', values: 1x15 }
      - { series: 'kref_notifications_pending{job="stuck", destination="alertmanager"}', values: 1x15 }
    alert_rule_test:
      - eval_time: 5m
        alertname: KrefIncident
        exp_alerts:
          - exp_labels: { job: bad, incident: "7", kind: rate, field: status, link: L, severity: warning }
            exp_annotations:
              summary: "Incident 7 of bad: rate in status."
              link: L
              runbook: docs/operations.md#krefincident
          - exp_labels: { job: stuck, incident: "2", kind: silence, link: L, severity: warning }
            exp_annotations:
              summary: "Incident 2 of stuck: silence."
              link: L
              runbook: docs/operations.md#krefincident
      - eval_time: 12m
        alertname: KrefUndelivered
        exp_alerts:
          - exp_labels: { job: stuck, destination: alertmanager, severity: warning }
            exp_annotations:
              summary: Notifications of stuck are not reaching the alertmanager.
              runbook: docs/operations.md#krefundelivered
