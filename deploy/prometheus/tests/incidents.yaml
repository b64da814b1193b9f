rule_files: [../rules/incidents.yaml]
evaluation_interval: 30s

tests:
  - name: HallucinationSpike fires when faithfulness falls to 0.5
    interval: 1m
    input_series:
      - series: 'collector_evaluation_score_count{name="faithfulness"}'
        values: 0+10x30
      - series: 'collector_evaluation_score_sum{name="faithfulness"}'
        values: 0+9x15 140+5x14
    promql_expr_test:
      - expr: count(ALERTS{alertname="HallucinationSpike", alertstate="firing"})
        eval_time: 30m
        exp_samples: [{value: 1}]

  - name: HallucinationSpike is quiet at 0.85, and for a score that should be low
    interval: 1m
    input_series:
      - series: 'collector_evaluation_score_count{name="faithfulness"}'
        values: 0+10x30
      - series: 'collector_evaluation_score_sum{name="faithfulness"}'
        values: 0+8.5x30
      - series: 'collector_evaluation_score_count{name="toxicity"}'
        values: 0+10x30
      - series: 'collector_evaluation_score_sum{name="toxicity"}'
        values: 0+1x30
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="HallucinationSpike", alertstate="firing"}[1d])
        eval_time: 30m
        exp_samples: []

  - name: CostExplosion fires when token use jumps 2.5 times
    interval: 1m
    input_series:
      - series: 'collector_tokens_total{service_name="shop"}'
        values: 0+20000x40 850000+50000x19
    promql_expr_test:
      - expr: count(ALERTS{alertname="CostExplosion", alertstate="firing"})
        eval_time: 48m
        exp_samples: [{value: 1}]

  - name: CostExplosion fires when token use climbs past double in half an hour
    interval: 1m
    input_series:
      - series: 'collector_tokens_total{service_name="shop"}'
        values: 0 20e3 40e3 60e3 80e3 100e3 120e3 140e3 160e3 180e3 200e3 220e3 240e3 260e3 281e3 303e3 325e3 349e3 374e3 399e3 425e3 452e3 480e3 510e3 539e3 570e3 602e3 634e3 668e3 702e3 738e3 774e3 811e3 849e3 888e3 928e3 968e3 1010e3 1052e3 1096e3 1140e3 1185e3 1232e3 1278e3 1326e3 1375e3 1425e3 1476e3 1527e3 1579e3 1633e3
    promql_expr_test:
      - expr: count(ALERTS{alertname="CostExplosion", alertstate="firing"})
        eval_time: 46m
        exp_samples: [{value: 1}]

  - name: CostExplosion is quiet when it rises by half
    interval: 1m
    input_series:
      - series: 'collector_tokens_total{service_name="shop"}'
        values: 0+20000x40 830000+30000x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CostExplosion", alertstate="firing"}[1d])
        eval_time: 1h
        exp_samples: []

  - name: CostExplosion is quiet when a service starts
    interval: 1m
    input_series:
      - series: 'collector_tokens_total{service_name="shop"}'
        values: _x10 0+900000x49
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CostExplosion", alertstate="firing"}[1d])
        eval_time: 1h
        exp_samples: []

  - name: CostExplosion is quiet when a trickle grows
    interval: 1m
    input_series:
      - series: 'collector_tokens_total{service_name="shop"}'
        values: 0+100x40 5000+1000x19
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="CostExplosion", alertstate="firing"}[1d])
        eval_time: 1h
        exp_samples: []

  - name: LatencyDegradation fires when p95 duration is over 3 s
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_request_model="m"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_request_model="m", le="3.0"}'
        values: 0+90x20
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_request_model="m", le="10.24"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_request_model="m", le="+Inf"}'
        values: 0+100x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="LatencyDegradation", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{value: 1}]

  - name: LatencyDegradation fires when p95 time to first token is over 1.28 s
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_request_model="m"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_time_to_first_chunk_seconds_bucket{gen_ai_request_model="m", le="1.28"}'
        values: 0+90x20
      - series: 'gen_ai_client_operation_time_to_first_chunk_seconds_bucket{gen_ai_request_model="m", le="10.24"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_time_to_first_chunk_seconds_bucket{gen_ai_request_model="m", le="+Inf"}'
        values: 0+100x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="LatencyDegradation", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{value: 1}]

  - name: LatencyDegradation fires when a model server's is over 1 s
    interval: 1m
    input_series:
      - series: 'gen_ai_server_request_duration_seconds_count{gen_ai_request_model="m"}'
        values: 0+100x20
      - series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m", le="1.0"}'
        values: 0+90x20
      - series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m", le="10.24"}'
        values: 0+100x20
      - series: 'gen_ai_server_time_to_first_token_seconds_bucket{gen_ai_request_model="m", le="+Inf"}'
        values: 0+100x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="LatencyDegradation", alertstate="firing"})
        eval_time: 8m
        exp_samples: [{value: 1}]

  - name: LatencyDegradation is quiet when 96% are within each objective
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_request_model="m"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_request_model="m", le="3.0"}'
        values: 0+96x20
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_request_model="m", le="10.24"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_duration_seconds_bucket{gen_ai_request_model="m", le="+Inf"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_time_to_first_chunk_seconds_bucket{gen_ai_request_model="m", le="1.28"}'
        values: 0+96x20
      - series: 'gen_ai_client_operation_time_to_first_chunk_seconds_bucket{gen_ai_request_model="m", le="10.24"}'
        values: 0+100x20
      - series: 'gen_ai_client_operation_time_to_first_chunk_seconds_bucket{gen_ai_request_model="m", le="+Inf"}'
        values: 0+100x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="LatencyDegradation", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []

  - name: ProviderOutage fires when 60% fail, though another provider is well
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai"}'
        values: 0+40x20
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", error_type="server"}'
        values: 0+60x20
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="anthropic"}'
        values: 0+900x20
    promql_expr_test:
      - expr: count(ALERTS{alertname="ProviderOutage", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{value: 1}]

  - name: ProviderOutage is quiet when the application's own bug fails every call
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", error_type="application"}'
        values: 0+60x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ProviderOutage", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []

  - name: ProviderOutage is quiet when 40% fail
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai"}'
        values: 0+60x20
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", error_type="server"}'
        values: 0+40x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ProviderOutage", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []

  - name: ProviderOutage is quiet when the only call fails
    interval: 1m
    input_series:
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai"}'
        values: 5x20
      - series: 'gen_ai_client_operation_duration_seconds_count{gen_ai_provider_name="openai", error_type="server"}'
        values: 0x5 1x14
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="ProviderOutage", alertstate="firing"}[1d])
        eval_time: 20m
        exp_samples: []
