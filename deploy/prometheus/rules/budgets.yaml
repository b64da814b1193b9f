# Spend, and the monthly budgets of `processors.cost.budgets`, summed over every replica. Keep 31 days of data for them.
groups:
  - name: llm-totals
    interval: 30s
    rules:
      # The last value, since a pod may have gone since the last evaluation. collector_info shows that a pod was seen.
      - record: llm:totals:seen
        expr: |
          label_replace(
            last_over_time({__name__=~"collector_(info|(cost_usd|budget_spend_usd|tokens)_total|run_(duration_seconds_count|cost_usd_(sum|count)))"}[1m]),
            "counter", "$1", "__name__", "(.+)")

      # What each counter gained since the last evaluation. increase() would miss all that a counter is born with.
      # A counter that is new or has been reset counts whole, unless its process was running long before it was seen.
      - record: llm:totals:step
        expr: |
          sum by (counter, model, service_name, prompt_version, key, value) (
            llm:totals:seen{counter!="collector_info"} - last_over_time(llm:totals:seen[1h] offset 1s) >= 0
            or llm:totals:seen{counter!="collector_info"} unless on (job, instance) (
              time() - process_start_time_seconds > 600
              unless on (job, instance) last_over_time(llm:totals:seen[1h] offset 1s)))

  - name: llm-budgets
    interval: 2m # the range of llm:budget_spend_usd:increase2m, which leaves out its far end
    rules:
      # PromQL has no range for "this month", so each step is labelled with its own.
      - record: llm:month:current
        expr: count_values("month", 100 * year() + month())
      - record: llm:budget_spend_usd:increase2m
        expr: |
          sum by (key, value) (
            sum_over_time(llm:totals:step{counter="collector_budget_spend_usd_total"}[119s999ms] offset 30s))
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
