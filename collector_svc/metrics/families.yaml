# Every metric that the service reports. docs/monitoring.md is written from this file.
# A family named collector_spans_* exists for every other payload too, such as collector_log_records_*.
# GROUP_BY stands for a label for each key of `cost.group_by`. Duration buckets have edges at the SLOs, 3 s and 10 s.

# The labels whose values come from spans, each with the attribute whose tag it obeys.
label_sources:
  gen_ai_operation_name: gen_ai.operation.name
  gen_ai_provider_name: gen_ai.provider.name
  gen_ai_request_model: gen_ai.request.model
  gen_ai_response_model: gen_ai.response.model
  model: gen_ai.response.model
  name: gen_ai.evaluation.name
  prompt_version: prompt.version
  provider: gen_ai.provider.name
  service_name: service.name
  tool: gen_ai.tool.name

families:
  collector_archive_damaged_files_total:
    kind: counter
    help: Files of an archive that were found damaged or missing. A restart does not reset it.
    labels: [exporter]
  collector_archive_lost_rows_total:
    kind: counter
    help: Rows that those files held. A restart does not reset it.
    labels: [exporter]
  collector_backlog_age_seconds:
    kind: gauge
    help: How long the next due run has waited for a worker.
  collector_budget_spend_usd_total:
    kind: counter
    help: Spend in USD that counts against one of `cost.budgets`.
    labels: [key, value]
  collector_budget_usd:
    kind: gauge
    help: What that budget allows in a calendar month.
    labels: [key, value]
  collector_config_last_reload_successful:
    kind: gauge
    help: 0 while the files differ from the config in force.
  collector_kafka_partitions:
    kind: gauge
    help: The partitions that this instance reads. It is 0 while Kafka cannot be reached.
  collector_config_reloads_total:
    kind: counter
    help: Reloads, by success or failure.
    labels: [result]
  collector_cost_usd_total:
    kind: counter
    help: Spend in USD, each call once.
    labels: [provider, model, prompt_version, GROUP_BY]
  collector_dead_letters:
    kind: gauge
    help: Items in the dead letters.
    labels: [exporter]
  collector_dead_letters_evicted_total:
    kind: counter
    help: Items deleted from the dead letters at their limit.
  collector_decisions_total:
    kind: counter
    help: "Passes over a run, by what made it due: root, remote_root, idle, age, size, pressure, shutdown or late."
    labels: [cause]
  collector_errors_total:
    kind: counter
    help: Errors, each counted where it began.
    labels: [category, reason, origin, recovered, provider, prompt_version]
  collector_estimated_calls_total:
    kind: counter
    help: Calls whose cost rests on a guess.
    labels: [provider, model, prompt_version, GROUP_BY, reason]
  collector_estimated_cost_usd_total:
    kind: counter
    help: The part of the spend that rests on a guess, in USD.
    labels: [provider, model, prompt_version, GROUP_BY]
  collector_evaluation_score:
    kind: histogram
    help: Scores of evaluations.
    labels: [name, prompt_version]
    buckets: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 2, 3, 4, 5, 10]
  collector_evaluation_cost_usd_total:
    kind: counter
    help: Spend on the judge and on other evaluators, which is not in the application's.
    labels: [provider, model]
  collector_judge_results_total:
    kind: counter
    help: What came of each question to the judge; scored, or why not.
    labels: [exporter, evaluation, outcome]
  collector_scores_without_run_total:
    kind: counter
    help: Scores that named a response which no known run has.
  collector_evaluations_total:
    kind: counter
    help: Evaluations, by pass or fail.
    labels: [name, prompt_version, result]
  collector_export_failures_total:
    kind: counter
    help: "Requests that a backend did not take: retryable, unauthorized, too_large, unsupported or refused."
    labels: [exporter, reason]
  collector_guardrails_triggered_total:
    kind: counter
    help: Guardrails that fired and injections that were detected, whatever category their span got.
    labels: [reason, prompt_version]
  collector_info:
    kind: gauge
    help: Always 1. Replicas that should agree on pseudonyms must show the same key id.
    labels: [version, key_id, schema_version]
  collector_model_refusals_total:
    kind: counter
    help: Answers in which a model declined. They are not errors.
    labels: [provider, model, prompt_version]
  collector_open_runs:
    kind: gauge
    help: Runs that wait for a decision.
  collector_outbox_age_seconds:
    kind: gauge
    help: How long the oldest data has waited for its backend.
    labels: [exporter]
  collector_outbox_bytes:
    kind: gauge
    help: What an exporter's outbox holds.
    labels: [exporter]
  collector_outbox_limit_bytes:
    kind: gauge
    help: What an exporter's outbox may hold.
    labels: [exporter]
  collector_output_enum_values_total:
    kind: counter
    help: How often each enum value of a configured schema is used.
    labels: [schema, field, value, model]
  collector_output_fields_total:
    kind: counter
    help: How often each field of a configured schema is filled or empty.
    labels: [schema, field, state, model]
  collector_oversized_total:
    kind: counter
    help: "Too large for `limits.memory`: a value that was hidden whole, or an entry (attribute, event or link) that was dropped."
    labels: [what]
  collector_processor_failures_total:
    kind: counter
    help: Runs on which a processor raised. They are kept and redacted without its results.
    labels: [processor]
  collector_redactions_total:
    kind: counter
    help: "Values hidden, once for each policy. Entity DETECTOR_FAILURE: redacted whole since scanning failed. TOO_LARGE: JSON with too many values to parse."
    labels: [action, entity]
  collector_requests_refused_total:
    kind: counter
    help: Requests refused whole, including those whose spans could not be counted.
    labels: [transport, reason]
  collector_tenant_backlog_bytes:
    kind: gauge
    help: What the store holds of a tenant, in open runs and outboxes. It has the 100 tenants that hold most.
    labels: [tenant]
  collector_tenant_requests_refused_total:
    kind: counter
    help: Requests of a tenant that were refused for lack of room.
    labels: [tenant, reason]
  collector_routing_choices_total:
    kind: counter
    help: "What each exporter's `when` rule made of a run: chosen, declined, missing_key, hidden_value, run_not_whole or failed, with the key that it lacked."
    labels: [exporter, outcome, key]
  collector_rule_failures_total:
    kind: counter
    help: CEL rules that could not be evaluated, for a cause other than a missing key, and so did not match.
  collector_run_cost_usd:
    kind: histogram
    help: Cost of a run with a priced call, as of its decision.
    labels: [service_name, prompt_version]
    buckets: [0.0001, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 100]
  collector_run_duration_seconds:
    kind: histogram
    help: Duration of a run with GenAI spans, as of its decision. `recovered` is true if a retry made up for its error.
    labels: [service_name, prompt_version, error_category, recovered]
    buckets: [0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 20, 30, 60, 120, 300, 600, 1800]
  collector_runs_missing_parents_total:
    kind: counter
    help: "Runs in which a span's parent had not arrived: the sign of an uninstrumented hop."
    labels: [service_name]
  collector_runs_unrouted_total:
    kind: counter
    help: Kept runs, and requests of data outside any run, that no exporter's `when` rule chose.
  collector_runs_total:
    kind: counter
    help: "Runs by their first decision: keep, drop or would_drop. A later change to kept counts as revive."
    labels: [decision, rule]
  collector_scans_total:
    kind: counter
    help: "Texts given to the detectors: cached or scanned."
    labels: [result]
  collector_second_chance_missed_total:
    kind: counter
    help: Dropped runs that matched a keep rule after their spans had left the store.
  collector_spans_dropped_total:
    kind: counter
    help: Not delivered, for a reason other than sampling.
    labels: [exporter, reason]
  collector_data_points_unwanted_total:
    kind: counter
    help: Data points that were acknowledged and discarded, because no exporter takes metrics.
  collector_spans_exported_total:
    kind: counter
    help: Accepted by the backend.
    labels: [exporter]
  collector_spans_lifetime_total:
    kind: counter
    help: Sampled out, revived, or dropped for a reason, since the store was made. It survives restarts and crashes.
    labels: [exporter, outcome]
  collector_spans_pending:
    kind: gauge
    help: In the store, waiting for a decision or for the backend.
    labels: [exporter]
  collector_spans_received_total:
    kind: counter
    help: Acknowledged, and so in the store.
    labels: [transport]
  collector_spans_recovered_total:
    kind: counter
    help: Found in the store at start, or retried from dead letters.
    labels: [exporter]
  collector_spans_refused_total:
    kind: counter
    help: Not acknowledged, or rejected by partial success.
    labels: [transport, reason]
  collector_spans_revived_total:
    kind: counter
    help: Sampled out, then kept after all by a late span or evaluation.
    labels: [exporter]
  collector_spans_sampled_out_total:
    kind: counter
    help: Left out by sampling.
    labels: [exporter]
  collector_store_bytes:
    kind: gauge
    help: What each part of the store holds.
    labels: [part]
  collector_store_limit_bytes:
    kind: gauge
    help: What each part of the store may hold.
    labels: [part]
  collector_structured_outputs_total:
    kind: counter
    help: Checks of JSON answers and tool arguments. The schema label names a configured one, or is empty.
    labels: [outcome, target, schema, model, prompt_version]
  collector_tokens_total:
    kind: counter
    help: Tokens, each call once. The types input, cache_read, cache_write and output do not overlap.
    labels: [provider, model, prompt_version, GROUP_BY, token_type]
  collector_tool_duration_seconds:
    kind: histogram
    help: Duration of a tool call.
    labels: [tool, prompt_version, error_type]
    buckets: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 3, 5.12, 10, 10.24, 20.48, 40.96, 81.92]
  collector_truncated_total:
    kind: counter
    help: Times that an item's content was cut to fit a backend.
    labels: [exporter]
  collector_unpriced_calls_total:
    kind: counter
    help: Calls whose cost is unknown, and so missing from the spend.
    labels: [provider, model, prompt_version, GROUP_BY, reason]
  collector_untagged_keys_total:
    kind: counter
    help: Distinct attribute keys met that have no tag.
  collector_violations_total:
    kind: counter
    help: Runs that broke an invariant, once for each rule.
    labels: [rule, prompt_version]
  collector_worker_restarts_total:
    kind: counter
    help: Workers replaced after they died or hung.
  gen_ai_client_operation_duration_seconds:
    kind: histogram
    help: Duration of a model call. The error type is the reason for its failure, or empty.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version, error_type]
    buckets: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 3, 5.12, 10, 10.24, 20.48, 40.96, 81.92]
  gen_ai_client_operation_time_per_output_chunk_seconds:
    kind: histogram
    help: Time between a stream's chunks.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version]
    buckets: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92]
  gen_ai_client_operation_time_to_first_chunk_seconds:
    kind: histogram
    help: Wait for a stream's first chunk.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version]
    buckets: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 3, 5.12, 10, 10.24, 20.48, 40.96, 81.92]
  gen_ai_client_token_usage:
    kind: histogram
    help: Tokens in a model call. Input includes the cache, and output includes reasoning.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version, gen_ai_token_type]
    buckets: [1, 4, 16, 64, 256, 1024, 4096, 16384, 65536, 262144, 1048576, 4194304, 16777216, 67108864]
  gen_ai_server_request_duration_seconds:
    kind: histogram
    help: Duration of a request at a model server.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version, error_type]
    buckets: [0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 3, 5.12, 10, 10.24, 20.48, 40.96, 81.92]
  gen_ai_server_time_per_output_token_seconds:
    kind: histogram
    help: Time that a model server took for each later token.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version]
    buckets: [0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5]
  gen_ai_server_time_to_first_token_seconds:
    kind: histogram
    help: Time that a model server took to make the first token.
    labels: [gen_ai_operation_name, gen_ai_provider_name, gen_ai_request_model, gen_ai_response_model,
      prompt_version]
    buckets: [0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]
