# The queries are the dashboard's, with its range filled in.
rule_files: [../rules/budgets.yaml]
evaluation_interval: 30s

tests:
  - name: Two new pods that spend $9 show $9, though one is gone after a single scrape
    interval: 15s
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: _x40 600x200}
      - {series: 'collector_cost_usd_total{instance="a"}', values: _x41 4x20 5x178}
      - {series: 'process_start_time_seconds{instance="b"}', values: _x81 1200 stale}
      - {series: 'collector_cost_usd_total{instance="b"}', values: _x81 4 stale}
    promql_expr_test:
      - expr: sum(sum_over_time(llm:totals:step{counter="collector_cost_usd_total"}[1h]))
        eval_time: 59m
        exp_samples: [{value: 9}]

  - name: An old pod adds its new model, its restart and its missed scrapes, and not its past
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: -9000x39 2400x20}
      - {series: 'collector_info{instance="a"}', values: 1x60}
      - {series: 'collector_cost_usd_total{instance="a", model="old"}', values: 500x9 _x10 502x19 3x20}
      - {series: 'collector_cost_usd_total{instance="a", model="new"}', values: _x30 7x9}
    promql_expr_test:
      - expr: sum(sum_over_time(llm:totals:step{counter="collector_cost_usd_total"}[1h]))
        eval_time: 59m
        exp_samples: [{value: 12}]
