rule_files: [../rules/health.yaml]
evaluation_interval: 30s

tests:
  - name: CollectorDown fires after five minutes
    interval: 1m
    input_series:
      - series: 'up{job="c", instance="a"}'
        values: 1x5 0x14
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x5 stale
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorDown", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{value: 1}]

  - name: CollectorDown is quiet for a restart, and for other software
    interval: 1m
    input_series:
      - series: 'up{job="c", instance="a"}'
        values: 1x5 0 0 1x12
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x5 stale _ 1x12
      - series: 'up{job="other", instance="b"}'
        values: 0x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorDown", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []

  - name: CollectorBacklog fires when runs keep waiting
    interval: 1m
    input_series:
      - series: 'collector_backlog_age_seconds{job="c", instance="a"}'
        values: 0+30x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorBacklog", alertstate="firing"})
        eval_time: 10m
        exp_samples: [{value: 1}]

  - name: CollectorBacklog is quiet for a short burst
    interval: 1m
    input_series:
      - series: 'collector_backlog_age_seconds{job="c", instance="a"}'
        values: 0 90 120 0x7
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorBacklog", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []

  - name: CollectorExportBacklog fires when a backend stays down
    interval: 1m
    input_series:
      - series: 'collector_outbox_age_seconds{job="c", instance="a"}'
        values: 0+60x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorExportBacklog", alertstate="firing"})
        eval_time: 9m
        exp_samples: [{value: 1}]

  - name: CollectorExportBacklog is quiet when it is back in four minutes
    interval: 1m
    input_series:
      - series: 'collector_outbox_age_seconds{job="c", instance="a"}'
        values: 0+60x4 0x5
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorExportBacklog", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []

  - name: CollectorArchiveDamaged fires for damage found at a restart
    interval: 1m
    input_series:
      - series: 'collector_archive_damaged_files_total{job="c", instance="a", exporter="archive"}'
        values: 0 0 _ _ 1x5
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorArchiveDamaged", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{value: 1}]

  - name: CollectorArchiveDamaged is quiet about old damage after a restart
    interval: 1m
    input_series:
      - series: 'collector_archive_damaged_files_total{job="c", instance="a", exporter="archive"}'
        values: 2 2 _ _ 2x6
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorArchiveDamaged", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []

  - name: CollectorKafkaUnread fires when no replica has a partition
    interval: 1m
    input_series:
      - series: 'collector_kafka_partitions{job="c", instance="a"}'
        values: 0x10
      - series: 'collector_kafka_partitions{job="c", instance="b"}'
        values: 6 0x9
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorKafkaUnread", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{value: 1}]

  - name: CollectorKafkaUnread is quiet through a rebalance, with a spare replica
    interval: 1m
    input_series:
      - series: 'collector_kafka_partitions{job="c", instance="a"}'
        values: 0x10
      - series: 'collector_kafka_partitions{job="c", instance="b"}'
        values: 6 0 6x8
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorKafkaUnread", alertstate="firing"}[1d])
        eval_time: 8m
        exp_samples: []

  - name: CollectorReloadFailed fires while the file stays bad
    interval: 1m
    input_series:
      - series: 'collector_config_last_reload_successful{job="c", instance="a"}'
        values: 1 0x9
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorReloadFailed", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{value: 1}]

  - name: CollectorReloadFailed is quiet when it is mended at once
    interval: 1m
    input_series:
      - series: 'collector_config_last_reload_successful{job="c", instance="a"}'
        values: 1 0 1x8
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorReloadFailed", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []

  - name: CollectorHashKeysDiffer fires for two keys in a job
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a", key_id="k1"}'
        values: 1x20
      - series: 'collector_info{job="c", instance="b", key_id="k2"}'
        values: 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorHashKeysDiffer", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{value: 1}]

  - name: CollectorHashKeysDiffer is quiet for one key in each job
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a", key_id="k1"}'
        values: 1x20
      - series: 'collector_info{job="c", instance="b", key_id="k1"}'
        values: 1x20
      - series: 'collector_info{job="d", instance="a", key_id="k2"}'
        values: 1x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorHashKeysDiffer", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []
