# The replicas of one stream share a `job`, and a `namespace` if they have one.
# Each `runbook` names a section of docs/operations.md.
groups:
  - name: kref
    rules:
      - alert: KrefDown
        # Three ways: a stream answered in the last day and no longer does; all the targets of a
        # job are down, and it is named for kref or has rung before; or no kref answers at all.
        expr: |
          max by (namespace, job) (max_over_time(kref_build_info[1d]))
          unless max by (namespace, job) (kref_build_info)
          or max by (namespace, job) (up) == 0 and on (namespace, job) (
            up{job=~".*kref.*"} or max_over_time(ALERTS{alertname="KrefDown"}[1h])
          )
          or on () absent(kref_build_info)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of {{ or $labels.job "kref" }} answers Prometheus.
          runbook: docs/operations.md#krefdown

      - alert: KrefNotReady
        expr: kref_ready == 0 or kref_healthy == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not working. Its /readyz says why."
          runbook: docs/operations.md#krefnotready

      - alert: KrefStalled
        # An idle topic has no lag, so it is not a stall. A replica cut off from Kafka knows no lag.
        expr: |
          sum by (namespace, job) (rate(kref_records_total[2m])) == 0
          and (
            sum by (namespace, job) (kref_partition_lag_records) > 0
            or max by (namespace, job) (kref_ready) == 0
          )
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has stopped handling records."
          runbook: docs/operations.md#krefstalled

      - alert: KrefLagging
        # More than a minute's work behind, and not catching up.
        expr: |
          sum by (namespace, job) (kref_partition_lag_records) > 1000
          > 60 * sum by (namespace, job) (rate(kref_records_total[5m]))
          and deriv(sum by (namespace, job) (kref_partition_lag_records)[5m:30s]) >= 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} records behind."
          runbook: docs/operations.md#kreflagging

      - alert: KrefInputGap
        # A gap is often found at a start, when its counter is new and has no rise to show.
        expr: |
          sum by (namespace, job, cause) (
            increase(kref_input_gaps_total[1h]) > 0
            or kref_input_gaps_total > 0 unless min_over_time(kref_input_gaps_total[5m] offset 1h)
          )
        labels: { severity: critical }
        annotations:
          summary: "Records of {{ $labels.job }} were {{ $labels.cause }} before it read them."
          runbook: docs/operations.md#krefinputgap

      - alert: KrefInputRewind
        expr: |
          sum by (namespace, job, cause) (
            increase(kref_input_rewinds_total[1h]) > 0
            or kref_input_rewinds_total > 0 unless min_over_time(kref_input_rewinds_total[5m] offset 1h)
          )
        labels: { severity: warning }
        annotations:
          summary: "The input of {{ $labels.job }} was {{ $labels.cause }}."
          runbook: docs/operations.md#krefinputrewind

      - alert: KrefRejects
        expr: |
          sum by (namespace, job) (rate(kref_records_total{outcome="rejected"}[5m]))
          / sum by (namespace, job) (rate(kref_records_total[5m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job }} rejects {{ $value | humanizePercentage }} of its records."
          runbook: docs/operations.md#krefrejects

      - alert: KrefQualityFalling
        # What quality is possible depends on the data, so compare with PCA and with the past.
        expr: |
          max by (namespace, job) (kref_projection_quality{view="kref", measure="pearson"})
          < max by (namespace, job) (kref_pca_quality{view="kref", measure="pearson"}) - 0.1
          or
          max by (namespace, job) (kref_projection_quality{view="kref", measure="pearson"})
          < max by (namespace, job) (
            quantile_over_time(0.5, kref_projection_quality{view="kref", measure="pearson"}[6h])
          ) - 0.1
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: The map of {{ $labels.job }} has fallen to a quality of {{ printf "%.2f" $value }}.
          runbook: docs/operations.md#krefqualityfalling

      - alert: KrefDrift
        # kref adopts a lasting change by itself, after 15 minutes by default.
        expr: max by (namespace, job, field) (kref_field_drifting) == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.field }} in {{ $labels.job }} no longer looks as the frame expects."
          runbook: docs/operations.md#krefdrift

      - alert: KrefIncident
        # For as long as kref's own, fuller alerts do not reach Alertmanager.
        expr: |
          max by (namespace, job, incident, kind, field, link) (kref_alert_info)
          unless on (namespace, job) kref_notifications_pending{destination="alertmanager"} == 0
        for: 15s
        labels: { severity: warning }
        annotations:
          summary: "Incident {{ $labels.incident }} of {{ $labels.job }}: {{ $labels.kind }}{{ with $labels.field }} in {{ . }}{{ end }}."
          link: "{{ $labels.link }}"
          runbook: docs/operations.md#krefincident

      - alert: KrefUndelivered
        expr: max by (namespace, job, destination) (kref_notifications_pending) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Notifications of {{ $labels.job }} are not reaching the {{ $labels.destination }}."
          runbook: docs/operations.md#krefundelivered
