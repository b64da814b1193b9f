# Four SLOs of one shape: a rate of events, a rate of bad ones, and how much bad each event allows.
# For cost, "bad" is dollars. The label `slo` tells them apart.
groups:
  - name: llm-slos
    interval: 30s # llm:slo_events:count* multiply by this
    rules:
      # The objectives
      - {record: "llm:slo:allowed", expr: vector(0.05), labels: {slo: chat_latency}}
      - {record: "llm:slo:allowed", expr: vector(0.05), labels: {slo: run_latency}}
      - {record: "llm:slo:allowed", expr: vector(0.01), labels: {slo: errors}}
      - {record: "llm:slo:allowed", expr: vector(0.05), labels: {slo: correctness}}
      - {record: "llm:slo:allowed", expr: vector(0.05), labels: {slo: cost}}

      - record: llm:slo_events:rate5m
        labels: {slo: chat_latency}
        expr: |
          sum by (gen_ai_provider_name) (
            rate(gen_ai_client_operation_duration_seconds_count{gen_ai_operation_name!="embeddings"}[5m]))
      - record: llm:slo_bad:rate5m
        labels: {slo: chat_latency}
        expr: |
          sum by (gen_ai_provider_name) (
            rate(gen_ai_client_operation_duration_seconds_count{gen_ai_operation_name!="embeddings"}[5m])
            - ignoring (le) rate(gen_ai_client_operation_duration_seconds_bucket{le="3.0"}[5m]))

      - record: llm:slo_events:rate5m
        labels: {slo: run_latency}
        expr: sum by (service_name) (rate(collector_run_duration_seconds_count[5m]))
      - record: llm:slo_bad:rate5m
        labels: {slo: run_latency}
        expr: |
          sum by (service_name) (
            rate(collector_run_duration_seconds_count[5m])
            - ignoring (le) rate(collector_run_duration_seconds_bucket{le="10.0"}[5m]))

      - record: llm:slo_events:rate5m
        labels: {slo: errors}
        expr: sum by (service_name) (rate(collector_run_duration_seconds_count[5m]))
      # As in `report`: a recovered error spends nothing, and a failed evaluation spends the correctness budget.
      - record: llm:slo_bad:rate5m
        labels: {slo: errors}
        expr: |
          sum by (service_name) (
            rate(collector_run_duration_seconds_count{error_category!~"|content_error", recovered!="true"}[5m]))

      - record: llm:slo_events:rate5m
        labels: {slo: correctness}
        expr: sum by (name) (rate(collector_evaluations_total[5m]))
      - record: llm:slo_bad:rate5m
        labels: {slo: correctness}
        expr: sum by (name) (rate(collector_evaluations_total{result="fail"}[5m]))

      - record: llm:slo_events:rate5m
        labels: {slo: cost}
        expr: sum by (service_name) (rate(collector_run_cost_usd_count[5m]))
      - record: llm:slo_bad:rate5m
        labels: {slo: cost}
        expr: sum by (service_name) (rate(collector_run_cost_usd_sum[5m]))

      - record: llm:slo_events:count30m
        expr: 30 * sum_over_time(llm:slo_events:rate5m[30m])
      - record: llm:slo_events:count1h
        expr: 30 * sum_over_time(llm:slo_events:rate5m[1h])
      - record: llm:slo_bad:ratio5m
        expr: llm:slo_bad:rate5m / (llm:slo_events:rate5m > 0)
      - record: llm:slo_bad:ratio30m
        expr: 30 * sum_over_time(llm:slo_bad:rate5m[30m]) / (llm:slo_events:count30m > 0)
      - record: llm:slo_bad:ratio1h
        expr: 30 * sum_over_time(llm:slo_bad:rate5m[1h]) / (llm:slo_events:count1h > 0)

      # 1 is untouched, 0 is spent, and below 0 is overspent.
      - record: llm:slo_budget_left:ratio30d
        expr: |
          1 - (sum_over_time(llm:slo_bad:rate5m[30d]) or 0 * llm:slo_events:rate5m)
            / (sum_over_time(llm:slo_events:rate5m[30d]) > 0)
            / on (slo) group_left llm:slo:allowed

      - alert: LatencySLO
        expr: |
          llm:slo_bad:ratio1h{slo=~"chat_latency|run_latency"} > on (slo) group_left llm:slo:allowed
          and llm:slo_events:count1h >= 20
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.gen_ai_provider_name }}{{ $labels.service_name }}
            {{ if eq $labels.slo "chat_latency" }}calls took over 3 s{{ else }}runs took over 10 s{{ end }}
            in the last hour
          runbook_url: docs/runbooks.md#latencyslo

      - alert: ErrorSLO
        expr: llm:slo_bad:ratio5m{slo="errors"} > on (slo) group_left 2 * llm:slo:allowed
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.service_name }} runs have an error"
          runbook_url: docs/runbooks.md#errorslo

      - alert: CorrectnessSLO
        expr: |
          llm:slo_bad:ratio1h{slo="correctness"} > on (slo) group_left 2 * llm:slo:allowed
          and llm:slo_events:count1h >= 20
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.name }} evaluations failed in the last hour"
          runbook_url: docs/runbooks.md#correctnessslo

      # Twice what it was half an hour ago, or twice the objective.
      - alert: CostSLO
        expr: |
          (
            llm:slo_bad:ratio30m{slo="cost"}
              > 2 * (llm:slo_bad:ratio30m offset 30m and llm:slo_events:count30m offset 30m >= 20)
            or llm:slo_bad:ratio30m{slo="cost"} > on (slo) group_left 2 * llm:slo:allowed
          )
          and llm:slo_events:count30m >= 20
        labels: {severity: warning}
        annotations:
          summary: 'A {{ $labels.service_name }} run cost ${{ $value | printf "%.4f" }} on average in the last 30 minutes'
          runbook_url: docs/runbooks.md#costslo
