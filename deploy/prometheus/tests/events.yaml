rule_files: [../rules/events.yaml]
evaluation_interval: 30s

tests:
  - name: PromptInjection fires on the very first hit
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="PromptInjection", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: PromptInjection fires on a later hit
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: 3x19 4x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="PromptInjection", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: PromptInjection fires on a hit before a new process's first scrape
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: _x20 1x20
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: _x20 1190x20
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="PromptInjection", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{value: 1}]

  - name: PromptInjection fires when a restart leaves the count as it was
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x19 1190x20
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: 1x40
    promql_expr_test:
      - expr: count(ALERTS{alertname="PromptInjection", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{value: 1}]

  - name: PromptInjection is quiet for an old hit, in a new Prometheus
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: 3x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="PromptInjection", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: PromptInjection is quiet for an old hit, after failed scrapes
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x10 stale _x12 1x16
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x10 stale _x12 -9000x16
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: 3x10 stale _x12 3x16
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="PromptInjection", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: PromptInjection ends ten minutes after the first hit
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_guardrails_triggered_total{job="c", instance="a", reason="guardrail"}'
        values: _x20 1x20
    alert_rule_test:
      - {alertname: PromptInjection, eval_time: 31m, exp_alerts: []}

  - name: InvariantViolated fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_violations_total{job="c", instance="a", rule="requires_approval"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="InvariantViolated", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: InvariantViolated is quiet for an old violation
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_violations_total{job="c", instance="a", rule="requires_approval"}'
        values: 3x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="InvariantViolated", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: UnpricedCalls fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_unpriced_calls_total{job="c", instance="a", reason="unknown_model"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="UnpricedCalls", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: UnpricedCalls is quiet once the model has a price
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_unpriced_calls_total{job="c", instance="a", reason="unknown_model"}'
        values: 3x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="UnpricedCalls", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: CollectorRefusing fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_requests_refused_total{job="c", instance="a", reason="disk_full"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorRefusing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorRefusing fires for data points
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_data_points_refused_total{job="c", instance="a", reason="point_too_large"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorRefusing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorRefusing is quiet during a shutdown
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_requests_refused_total{job="c", instance="a", reason="shutting_down"}'
        values: 0+1x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorRefusing", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: CollectorDropping fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_spans_dropped_total{job="c", instance="a", reason="outbox_full"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorDropping", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorDropping fires for data points
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_data_points_dropped_total{job="c", instance="a", reason="outbox_full"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorDropping", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorRunsUnrouted fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_runs_unrouted_total{job="c", instance="a"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorRunsUnrouted", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorRunsUnrouted is quiet for spans that another exporter took
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_spans_dropped_total{job="c", instance="a", reason="not_routed"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorRunsUnrouted", alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: CollectorDropping is quiet for duplicates
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_spans_dropped_total{job="c", instance="a", reason="duplicate"}'
        values: 0+1x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorDropping", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: CollectorDetectorFailing fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_redactions_total{job="c", instance="a", entity="DETECTOR_FAILURE"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorDetectorFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorDetectorFailing is quiet for ordinary masking
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_redactions_total{job="c", instance="a", entity="PERSON"}'
        values: 0+1x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorDetectorFailing", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []

  - name: CollectorProcessorFailing fires the very first time
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_processor_failures_total{job="c", instance="a", processor="cost"}'
        values: _x20 1x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="CollectorProcessorFailing", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CollectorProcessorFailing is quiet for an old failure
    interval: 1m
    input_series:
      - series: 'collector_info{job="c", instance="a"}'
        values: 1x40
      - series: 'process_start_time_seconds{job="c", instance="a"}'
        values: -9000x40
      - series: 'collector_processor_failures_total{job="c", instance="a", processor="cost"}'
        values: 3x40
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CollectorProcessorFailing", alertstate="firing"}[1d])
        eval_time: 40m
        exp_samples: []
