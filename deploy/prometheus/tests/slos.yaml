rule_files: [../rules/slos.yaml]
evaluation_interval: 30s

tests:
  - name: LatencySLO fires when 6% of calls pass 3 s
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", gen_ai_operation_name="chat"}'
        values: 0+100x70
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_provider_name="openai", gen_ai_operation_name="chat", le="3.0"}'
        values: 0+94x70
    promql_expr_test:
      - expr: count(ALERTS{alertname="LatencySLO", alertstate="firing"})
        eval_time: 1h
        exp_samples: [{value: 1}]

  - name: LatencySLO fires when 6% of runs pass 10 s
    interval: 1m
    input_series:
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+100x70
      - series: 'collector_run_duration_seconds_bucket{service_name="shop", le="10.0"}'
        values: 0+94x70
    promql_expr_test:
      - expr: count(ALERTS{alertname="LatencySLO", alertstate="firing"})
        eval_time: 1h
        exp_samples: [{value: 1}]

  - name: LatencySLO is quiet at 4% of each
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", gen_ai_operation_name="chat"}'
        values: 0+100x70
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_provider_name="openai", gen_ai_operation_name="chat", le="3.0"}'
        values: 0+96x70
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+100x70
      - series: 'collector_run_duration_seconds_bucket{service_name="shop", le="10.0"}'
        values: 0+96x70
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="LatencySLO", alertstate="firing"}[1d])
        eval_time: 1h
        exp_samples: []

  - name: LatencySLO is quiet for slow embeddings
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", gen_ai_operation_name="embeddings"}'
        values: 0+100x70
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_provider_name="openai", gen_ai_operation_name="embeddings", le="3.0"}'
        values: 0+0x70
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="LatencySLO", alertstate="firing"}[1d])
        eval_time: 1h
        exp_samples: []

  - name: LatencySLO is quiet for a handful of slow calls
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", gen_ai_operation_name="chat"}'
        values: 0+1x10
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_provider_name="openai", gen_ai_operation_name="chat", le="3.0"}'
        values: 0+0x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="LatencySLO", alertstate="firing"}[1d])
        eval_time: 10m
        exp_samples: []

  - name: ErrorSLO fires at 3% for 15 minutes
    interval: 1m
    input_series:
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+97x30
      - series: 'collector_run_duration_seconds_count{service_name="shop", error_category="provider_error"}'
        values: 0+3x30
    promql_expr_test:
      - expr: count(ALERTS{alertname="ErrorSLO", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]

  - name: ErrorSLO is quiet at 1.5%
    interval: 1m
    input_series:
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+197x30
      - series: 'collector_run_duration_seconds_count{service_name="shop", error_category="provider_error"}'
        values: 0+3x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ErrorSLO", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: ErrorSLO is quiet for a burst of five minutes
    interval: 1m
    input_series:
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+100x30
      - series: 'collector_run_duration_seconds_count{service_name="shop", error_category="provider_error"}'
        values: 0+50x5 250x25
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ErrorSLO", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: ErrorSLO is quiet for failed evaluations
    interval: 1m
    input_series:
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+50x30
      - series: 'collector_run_duration_seconds_count{service_name="shop", error_category="content_error"}'
        values: 0+50x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ErrorSLO", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: ErrorSLO is quiet for errors that a retry recovered
    interval: 1m
    input_series:
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+50x30
      - series: 'collector_run_duration_seconds_count{service_name="shop", error_category="provider_error", recovered="true"}'
        values: 0+50x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ErrorSLO", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: CorrectnessSLO fires when 11% fail
    interval: 1m
    input_series:
      - series: 'collector_evaluations_total{name="relevance", result="pass"}'
        values: 0+89x70
      - series: 'collector_evaluations_total{name="relevance", result="fail"}'
        values: 0+11x70
    promql_expr_test:
      - expr: count(ALERTS{alertname="CorrectnessSLO", alertstate="firing"})
        eval_time: 1h
        exp_samples: [{value: 1}]

  - name: CorrectnessSLO is quiet when 9% fail
    interval: 1m
    input_series:
      - series: 'collector_evaluations_total{name="relevance", result="pass"}'
        values: 0+91x70
      - series: 'collector_evaluations_total{name="relevance", result="fail"}'
        values: 0+9x70
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CorrectnessSLO", alertstate="firing"}[1d])
        eval_time: 1h
        exp_samples: []

  - name: CostSLO fires when the mean goes from $0.02 to $0.05
    interval: 1m
    input_series:
      - series: 'collector_run_cost_usd_count{service_name="shop"}'
        values: 0+100x80
      - series: 'collector_run_cost_usd_sum{service_name="shop"}'
        values: 0+2x40 85+5x39
    promql_expr_test:
      - expr: count(ALERTS{alertname="CostSLO", alertstate="firing"})
        eval_time: 70m
        exp_samples: [{value: 1}]

  - name: CostSLO fires at twice the objective
    interval: 1m
    input_series:
      - series: 'collector_run_cost_usd_count{service_name="shop"}'
        values: 0+100x80
      - series: 'collector_run_cost_usd_sum{service_name="shop"}'
        values: 0+11x80
    promql_expr_test:
      - expr: count(ALERTS{alertname="CostSLO", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{value: 1}]

  - name: CostSLO is quiet when the mean goes from $0.04 to $0.07
    interval: 1m
    input_series:
      - series: 'collector_run_cost_usd_count{service_name="shop"}'
        values: 0+100x80
      - series: 'collector_run_cost_usd_sum{service_name="shop"}'
        values: 0+4x40 167+7x39
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CostSLO", alertstate="firing"}[1d])
        eval_time: 80m
        exp_samples: []

  - name: CostSLO is quiet when there are only more runs
    interval: 1m
    input_series:
      - series: 'collector_run_cost_usd_count{service_name="shop"}'
        values: 0+100x40 4500+500x39
      - series: 'collector_run_cost_usd_sum{service_name="shop"}'
        values: 0+2x40 90+10x39
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CostSLO", alertstate="firing"}[1d])
        eval_time: 80m
        exp_samples: []

  - name: The budget left is 1 when nothing was bad, and falls with the share that was
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", gen_ai_operation_name="chat"}'
        values: 0+100x70
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_provider_name="openai", gen_ai_operation_name="chat", le="3.0"}'
        values: 0+90x70
      - series: 'collector_run_duration_seconds_count{service_name="shop"}'
        values: 0+100x70
      - series: 'collector_run_duration_seconds_bucket{service_name="shop", le="10.0"}'
        values: 0+99x70
      - series: 'collector_evaluations_total{name="relevance", result="pass"}'
        values: 0+99x70
      - series: 'collector_evaluations_total{name="relevance", result="fail"}'
        values: 0+1x70
      - series: 'collector_run_cost_usd_count{service_name="shop"}'
        values: 0+100x80
      - series: 'collector_run_cost_usd_sum{service_name="shop"}'
        values: 0+2x70
    promql_expr_test:
      - expr: sum by (slo) (round(100 * llm:slo_budget_left:ratio30d))
        eval_time: 1h
        exp_samples:
          - {labels: '{slo="chat_latency"}', value: -100}
          - {labels: '{slo="run_latency"}', value: 80}
          - {labels: '{slo="errors"}', value: 100}
          - {labels: '{slo="correctness"}', value: 80}
          - {labels: '{slo="cost"}', value: 60}
