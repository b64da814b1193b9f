# Sudden changes in how the application and its providers behave.
groups:
  - name: llm-incidents
    rules:
      - record: llm:faithfulness:mean15m
        expr: |
          sum by (name, prompt_version) (
            increase(collector_evaluation_score_sum{name=~"(?i).*faithful.*|groundedness"}[15m]))
          / (sum by (name, prompt_version) (increase(collector_evaluation_score_count[15m])) >= 10)

      - alert: HallucinationSpike
        expr: llm:faithfulness:mean15m < 0.8
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'Mean {{ $labels.name }} is {{ $value | printf "%.2f" }} for prompt version "{{ $labels.prompt_version }}"'
          runbook_url: docs/runbooks.md#hallucinationspike

      # A service's first five minutes are left out, or its start would look like a rise.
      - record: llm:tokens:increase5m
        expr: |
          sum by (service_name) (increase(collector_tokens_total[5m]))
          and sum by (service_name) (collector_tokens_total offset 5m)

      # Against the last half hour for a jump, and against the start of it for a climb.
      - alert: CostExplosion
        expr: |
          (
            llm:tokens:increase5m > 2 * avg_over_time(llm:tokens:increase5m[25m] offset 5m)
            or llm:tokens:increase5m > 2 * avg_over_time(llm:tokens:increase5m[5m] offset 30m)
          ) > 50000
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Token use of {{ $labels.service_name }} has doubled, to {{ $value | humanize }} in 5 minutes"
          runbook_url: docs/runbooks.md#costexplosion

      - record: llm:call_seconds:p95
        expr: |
          histogram_quantile(0.95, sum by (gen_ai_provider_name, gen_ai_request_model, le) (
            rate(gen_ai_client_operation_duration_seconds_bucket{gen_ai_operation_name!="embeddings"}[5m])))
      - record: llm:first_token_seconds:p95
        expr: |
          histogram_quantile(0.95, sum by (gen_ai_provider_name, gen_ai_request_model, le) (
            rate(gen_ai_client_operation_time_to_first_chunk_seconds_bucket[5m])))
      - record: llm:server_first_token_seconds:p95
        expr: |
          histogram_quantile(0.95, sum by (gen_ai_provider_name, gen_ai_request_model, le) (
            rate(gen_ai_server_time_to_first_token_seconds_bucket[5m])))

      # Each objective is a bucket's edge, where the quantile is exact.
      - alert: LatencyDegradation
        expr: |
          (
            label_replace(llm:call_seconds:p95 > 3, "measure", "duration", "", "")
            or label_replace(llm:first_token_seconds:p95 > 1.28, "measure", "first_token", "", "")
            or label_replace(llm:server_first_token_seconds:p95 > 1, "measure", "server_first_token", "", "")
          )
          and on (gen_ai_provider_name, gen_ai_request_model)
          sum by (gen_ai_provider_name, gen_ai_request_model) (
            increase(gen_ai_client_operation_duration_seconds_count[5m])
            or increase(gen_ai_server_request_duration_seconds_count[5m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'p95 {{ $labels.measure }} of {{ $labels.gen_ai_request_model }} is {{ $value | printf "%.1f" }} s'
          runbook_url: docs/runbooks.md#latencydegradation

      # The window is shorter than the wait, so that one failed call cannot fire it.
      # The application's own bug is no provider's failure, even inside a call.
      - record: llm:failed_calls:ratio3m
        expr: |
          sum by (gen_ai_provider_name) (rate(gen_ai_client_operation_duration_seconds_count{error_type!~"|application"}[3m]))
          / sum by (gen_ai_provider_name) (rate(gen_ai_client_operation_duration_seconds_count[3m]))

      - alert: ProviderOutage
        expr: llm:failed_calls:ratio3m > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.gen_ai_provider_name }} fail"
          runbook_url: docs/runbooks.md#provideroutage
