# Things that matter the first time they happen.
groups:
  - name: collector-events
    rules:
      # One copy of these counters, so that the next rule is written once.
      # collector_info is in every scrape, and serves as the clock.
      - record: collector:events:total
        expr: |
          label_replace(
            {__name__=~"collector_(info|(guardrails_triggered|violations|unpriced_calls|processor_failures|runs_unrouted|(requests|spans|log_records|data_points)_refused|(spans|log_records|data_points|run_summaries)_dropped)_total)"}
              or collector_redactions_total{entity="DETECTOR_FAILURE"},
            "counter", "$1", "__name__", "(.+)")

      # A counter is born at its first event, already above 0, and increase() cannot see that step.
      # So all of a counter is recent if it was missing from a recent scrape, or its process is new.
      - record: collector:events:increase10m
        expr: |
          collector:events:total{counter!="collector_info"} and (
            count_over_time(collector:events:total[10m]) < on (job, instance) group_left
              sum by (job, instance) (count_over_time(collector:events:total{counter="collector_info"}[10m]))
            or collector:events:total and on (job, instance) time() - process_start_time_seconds < 600
          )
          or increase(collector:events:total{counter!="collector_info"}[10m])

      - alert: PromptInjection
        expr: |
          sum by (reason, prompt_version) (
            collector:events:increase10m{counter="collector_guardrails_triggered_total"}) > 0
        labels: {severity: critical}
        annotations:
          summary: 'A guardrail fired ({{ $labels.reason }}) for prompt version "{{ $labels.prompt_version }}"'
          runbook_url: docs/runbooks.md#promptinjection

      - alert: InvariantViolated
        expr: |
          sum by (rule, prompt_version) (collector:events:increase10m{counter="collector_violations_total"}) > 0
        labels: {severity: critical}
        annotations:
          summary: 'A run broke {{ $labels.rule }} with prompt version "{{ $labels.prompt_version }}"'
          runbook_url: docs/runbooks.md#invariantviolated

      - alert: UnpricedCalls
        expr: |
          sum by (provider, model, reason) (collector:events:increase10m{counter="collector_unpriced_calls_total"}) > 0
        labels: {severity: info}
        annotations:
          summary: 'Calls to "{{ $labels.model }}" are missing from the spend: {{ $labels.reason }}'
          runbook_url: docs/runbooks.md#unpricedcalls

      - alert: CollectorRefusing
        expr: |
          sum by (job, instance, reason) (
            collector:events:increase10m{counter=~".+_refused_total", reason!="shutting_down"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused data: {{ $labels.reason }}"
          runbook_url: docs/runbooks.md#collectorrefusing

      # A duplicate is a client's retry, and nothing is lost.
      - alert: CollectorDropping
        expr: |
          sum by (job, instance, exporter, reason) (
            collector:events:increase10m{counter=~".+_dropped_total", reason!~"duplicate|signal_unsupported|not_routed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Data did not reach {{ $labels.exporter }}: {{ $labels.reason }}"
          runbook_url: docs/runbooks.md#collectordropping

      - alert: CollectorRunsUnrouted
        expr: sum by (job, instance) (collector:events:increase10m{counter="collector_runs_unrouted_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has runs that no exporter wants"
          runbook_url: docs/runbooks.md#collectorrunsunrouted

      - alert: CollectorDetectorFailing
        expr: sum by (job, instance) (collector:events:increase10m{counter="collector_redactions_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not scan some values, and redacted them whole"
          runbook_url: docs/runbooks.md#collectordetectorfailing

      - alert: CollectorProcessorFailing
        expr: |
          sum by (job, instance, processor) (
            collector:events:increase10m{counter="collector_processor_failures_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.processor }} processor failed on some runs"
          runbook_url: docs/runbooks.md#collectorprocessorfailing
