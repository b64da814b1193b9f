# The monthly budgets of `processors.cost.budgets`, summed over every replica. Keep 31 days of data for them.
groups:
  - name: llm-budgets
    interval: 2m # llm:budget_spend_usd:increase2m multiplies by this
    rules:
      # PromQL has no range for "this month", so each step is labelled with its own.
      - record: llm:month:current
        expr: count_values("month", 100 * year() + month())
      - record: llm:budget_spend_usd:increase2m
        expr: |
          120 * sum by (key, value) (rate(collector_budget_spend_usd_total[4m]))
            * on () group_left (month) llm:month:current
      - record: llm:budget_used:ratio
        expr: |
          (sum_over_time(llm:budget_spend_usd:increase2m[31d]) and on (month) llm:month:current)
            / on (key, value) group_left max by (key, value) (last_over_time(collector_budget_usd[1h]))

      - alert: BudgetNearlySpent
        expr: llm:budget_used:ratio >= 0.8 < 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.key }} {{ $labels.value }} has spent {{ $value | humanizePercentage }} of this month's budget"
          runbook_url: docs/runbooks.md#budgetnearlyspent

      - alert: BudgetSpent
        expr: llm:budget_used:ratio >= 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.key }} {{ $labels.value }} has spent {{ $value | humanizePercentage }} of this month's budget"
          runbook_url: docs/runbooks.md#budgetspent
