# The columns of the archive's Parquet files. A change here needs a new `FORMAT` in parquet/formats.py.
# `id` is the column that, with `trace_id`, tells one row from another.

spans:
  id: span_id
  columns:
    trace_id: VARCHAR
    span_id: VARCHAR
    start_time: TIMESTAMP
    archived_at: TIMESTAMP
    parent_span_id: VARCHAR
    name: VARCHAR
    service: VARCHAR
    kind: VARCHAR
    operation: VARCHAR
    provider: VARCHAR
    model: VARCHAR
    request_model: VARCHAR
    tool_name: VARCHAR
    args_hash: VARCHAR
    policy_decision: VARCHAR
    policy_rule: VARCHAR
    actor: VARCHAR
    agent: VARCHAR
    prompt_version: VARCHAR
    error_category: VARCHAR
    error_reason: VARCHAR
    status: VARCHAR
    duration_ms: DOUBLE
    is_call: BOOLEAN
    input_tokens: BIGINT
    output_tokens: BIGINT
    cache_read_tokens: BIGINT
    cache_write_tokens: BIGINT
    reasoning_tokens: BIGINT
    cost: DOUBLE
    sampling_weight: DOUBLE
    attributes: JSON
    resource: JSON
    scope: VARCHAR
    events: STRUCT(name VARCHAR, time_us BIGINT, attributes JSON)[]
    links: STRUCT(trace_id VARCHAR, span_id VARCHAR, attributes JSON)[]
    identities: VARCHAR[]

logs:
  id: log_id
  columns:
    trace_id: VARCHAR
    log_id: VARCHAR
    start_time: TIMESTAMP
    archived_at: TIMESTAMP
    span_id: VARCHAR
    name: VARCHAR
    service: VARCHAR
    severity: VARCHAR
    position: INTEGER   # in its batch: a call's messages are often logged in the same microsecond
    attributes: JSON
    resource: JSON
    identities: VARCHAR[]

content:
  id: item_id
  columns:
    trace_id: VARCHAR
    item_id: VARCHAR
    start_time: TIMESTAMP
    archived_at: TIMESTAMP
    span_id: VARCHAR
    key_id: VARCHAR
    sealed: BLOB

runs:
  id: pass_id
  columns:
    trace_id: VARCHAR
    pass_id: VARCHAR
    start_time: TIMESTAMP
    archived_at: TIMESTAMP
    name: VARCHAR
    service: VARCHAR
    prompt_version: VARCHAR
    actor: VARCHAR
    sampling_rule: VARCHAR
    error_category: VARCHAR
    error_reason: VARCHAR
    decided_us: BIGINT
    items: BIGINT
    spans: BIGINT
    tool_calls: BIGINT
    genai: BOOLEAN
    kept: BOOLEAN
    error_recovered: BOOLEAN
    erased: BOOLEAN
    identities: VARCHAR[]
    tools: VARCHAR[]
    violations: VARCHAR[]
    review_reasons: VARCHAR[]
    priced_later: VARCHAR[]
    end_time: TIMESTAMP
    attributes: MAP(VARCHAR, VARCHAR)
    scores: MAP(VARCHAR, DOUBLE)
    evaluations: STRUCT(span_id VARCHAR, name VARCHAR, score DOUBLE, passed BOOLEAN, by_judge BOOLEAN)[]
    calls: >-
      STRUCT(span_id VARCHAR, start_us BIGINT, duration_ms DOUBLE, is_call BOOLEAN, operation VARCHAR, provider
      VARCHAR, model VARCHAR, request_model VARCHAR, service VARCHAR, agent VARCHAR, prompt_version VARCHAR, actor
      VARCHAR, input_tokens BIGINT, output_tokens BIGINT, cost DOUBLE, unpriced VARCHAR, error_category VARCHAR,
      attributes MAP(VARCHAR, VARCHAR), estimated VARCHAR, units MAP(VARCHAR, DOUBLE), service_tier VARCHAR,
      response_id VARCHAR, session VARCHAR, cost_source VARCHAR, price_version VARCHAR, entered_from VARCHAR,
      spans_below VARCHAR[], digest UBIGINT)[]
    session: VARCHAR
    has_root: BOOLEAN
    group_by: VARCHAR[]
    second_hand: BOOLEAN
    sender: VARCHAR
    broken_at: MAP(VARCHAR, VARCHAR)
    negative_feedback: BOOLEAN
    part: VARCHAR
    left_out: VARCHAR[]

# Sums of the calls of one day whose summaries have expired. A row is like a call, `records` times over.
spend:
  id: total_id
  columns:
    trace_id: VARCHAR   # empty
    total_id: VARCHAR
    start_time: TIMESTAMP   # midnight
    archived_at: TIMESTAMP
    is_call: BOOLEAN
    operation: VARCHAR
    provider: VARCHAR
    model: VARCHAR
    request_model: VARCHAR
    service: VARCHAR
    agent: VARCHAR
    prompt_version: VARCHAR
    service_tier: VARCHAR
    cost_source: VARCHAR
    price_version: VARCHAR
    unpriced: VARCHAR
    estimated: VARCHAR
    attributes: MAP(VARCHAR, VARCHAR)   # every key that is kept; empty where the calls lacked it
    shortest_input: BIGINT
    longest_input: BIGINT
    records: BIGINT
    input_tokens: BIGINT
    output_tokens: BIGINT
    units: MAP(VARCHAR, DOUBLE)
    picodollars: DECIMAL(38, 0)
    call_digests: UBIGINT[]   # so that a call which is still there, or comes again, is not counted twice
    run_digests: UBIGINT[]
