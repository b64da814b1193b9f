# The state of the service itself.
groups:
  - name: collector-health
    rules:
      # collector_info picks out this service's targets, whatever their job is called.
      - alert: CollectorDown
        expr: up == 0 and on (job, instance) last_over_time(collector_info[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          runbook_url: docs/runbooks.md#collectordown

      - alert: CollectorBacklog
        expr: collector_backlog_age_seconds > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Runs wait {{ $value | humanizeDuration }} for a worker on {{ $labels.instance }}"
          runbook_url: docs/runbooks.md#collectorbacklog

      - alert: CollectorExportBacklog
        expr: collector_outbox_age_seconds > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Data has waited {{ $value | humanizeDuration }} for {{ $labels.exporter }}"
          runbook_url: docs/runbooks.md#collectorexportbacklog

      - alert: CollectorArchiveDamaged
        expr: increase(collector_archive_damaged_files_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A file of {{ $labels.exporter }} on {{ $labels.instance }} was damaged"
          runbook_url: docs/runbooks.md#collectorarchivedamaged

      # One replica may have no partition, if there are more replicas than partitions.
      - alert: CollectorKafkaUnread
        expr: sum by (job) (collector_kafka_partitions) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} reads from Kafka"
          runbook_url: docs/runbooks.md#collectorkafkaunread

      - alert: CollectorReloadFailed
        expr: collector_config_last_reload_successful == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still runs its old config"
          runbook_url: docs/runbooks.md#collectorreloadfailed

      # The wait lets a new secret roll out.
      - alert: CollectorHashKeysDiffer
        expr: count by (job) (count by (job, key_id) (collector_info)) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Replicas of {{ $labels.job }} use {{ $value }} hash keys, so their pseudonyms do not join"
          runbook_url: docs/runbooks.md#collectorhashkeysdiffer
