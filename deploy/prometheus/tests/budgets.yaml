rule_files: [../rules/budgets.yaml]
evaluation_interval: 2m

tests:
  - name: BudgetNearlySpent fires when two sidecars spend 45% each
    interval: 1m
    input_series:
      - series: 'collector_budget_usd{instance="a", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_usd{instance="b", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_spend_usd_total{instance="a", key="app.team", value="search"}'
        values: 0x5 0+1x45 45x10
      - series: 'collector_budget_spend_usd_total{instance="b", key="app.team", value="search"}'
        values: 0x5 0+1x45 45x10
    promql_expr_test:
      - expr: count(ALERTS{alertname="BudgetNearlySpent", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{value: 1}]

  - name: BudgetNearlySpent is quiet at 70%
    interval: 1m
    input_series:
      - series: 'collector_budget_usd{instance="a", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_usd{instance="b", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_spend_usd_total{instance="a", key="app.team", value="search"}'
        values: 0x5 0+1x35 35x20
      - series: 'collector_budget_spend_usd_total{instance="b", key="app.team", value="search"}'
        values: 0x5 0+1x35 35x20
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="BudgetNearlySpent", alertstate="firing"}[1d])
        eval_time: 60m
        exp_samples: []

  - name: BudgetSpent fires though one sidecar has gone and the other has restarted
    interval: 1m
    input_series:
      - series: 'collector_budget_usd{instance="a", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_usd{instance="b", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_spend_usd_total{instance="a", key="app.team", value="search"}'
        values: 0x5 0+2x20 40x4 stale
      - series: 'collector_budget_spend_usd_total{instance="b", key="app.team", value="search"}'
        values: 0x5 0+2x20 0+2x20 40x15
    promql_expr_test:
      - expr: count(ALERTS{alertname="BudgetSpent", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{value: 1}]

  - name: BudgetSpent is quiet at 90%
    interval: 1m
    input_series:
      - series: 'collector_budget_usd{instance="a", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_usd{instance="b", key="app.team", value="search"}'
        values: 100x60
      - series: 'collector_budget_spend_usd_total{instance="a", key="app.team", value="search"}'
        values: 0x5 0+1x45 45x10
      - series: 'collector_budget_spend_usd_total{instance="b", key="app.team", value="search"}'
        values: 0x5 0+1x45 45x10
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="BudgetSpent", alertstate="firing"}[1d])
        eval_time: 60m
        exp_samples: []

  - name: BudgetSpent is quiet when January spent 70% and February 60%
    interval: 2m
    input_series:
      - series: 'collector_budget_usd{instance="a", key="app.team", value="search"}'
        values: 100x22500
      - series: 'collector_budget_usd{instance="b", key="app.team", value="search"}'
        values: 100x22500
      - series: 'collector_budget_spend_usd_total{instance="a", key="app.team", value="search"}'
        values: _x22200 0+1x70 70x100 70+1x60 130x50
      - series: 'collector_budget_spend_usd_total{instance="b", key="app.team", value="search"}'
        values: _x22200 0x280
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="BudgetSpent", alertstate="firing"}[1d])
        eval_time: 749h
        exp_samples: []

  - name: A budget counts what a new pod spent before its first scrape
    interval: 1m
    input_series:
      - {series: 'collector_budget_usd{instance="a", key="app.team", value="search"}', values: _x10 10x20}
      - {series: 'collector_budget_spend_usd_total{instance="a", key="app.team", value="search"}', values: _x10 4 5+1x3 9x15}
    promql_expr_test:
      - expr: sum(llm:budget_used:ratio)
        eval_time: 30m
        exp_samples: [{value: 0.9}]
