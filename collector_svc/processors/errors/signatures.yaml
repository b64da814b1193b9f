# What an error's type, code or message says about it. Users add their own under `errors.signatures`.
# A type matches whole, or by its last dotted part, ignoring case, `_` and `-`; `*` stands for any text.
# A message is an RE2 pattern, searched for without regard to case.
# Here only, `unless` has patterns that rule a signature out, if the message or a type has one, and
# `calls_only` keeps it to model calls unless another signature matches too.
signatures:
  # Frameworks raise these to pause or to steer.
  - category: none
    reason: control_flow
    types: [GraphInterrupt, NodeInterrupt, GraphBubbleUp, ParentCommand, Interrupt, ApprovalRequired,
            CallDeferred, GeneratorExit, StopIteration, StopAsyncIteration, WorkflowDone, WaitingForEvent,
            NEXT_REDIRECT, NEXT_NOT_FOUND, RerunException, StopException, ContinueAsNewError, ControlFlowException]
    messages: ['^[(\[]*(Graph|Node)?Interrupt\(', '^(\w+\.)*(GraphInterrupt|NodeInterrupt|ParentCommand)\b',
               '^(Error: )?NEXT_(REDIRECT|NOT_FOUND|HTTP_ERROR_FALLBACK)\b']
  - category: none
    reason: refusal
    types: [ModelRefusalError, OpenAIRefusalError]
    messages: ['model refused to produce output', '^(\w+: )?content filter triggered\. refusal:']
  # These are tried last, so that a timeout which surfaces as a cancellation is still a timeout. The messages are
  # runtimes' own, and anchored, because applications cancel orders and bookings too.
  - category: none
    reason: cancelled
    types: [CancelledError, CanceledError, AbortError, ABORT_ERR, ERR_CANCELED, OperationCanceledException,
            TaskCanceledException, CancellationException, JobCancellationException, APIUserAbortError, ResponseAborted,
            WorkflowCancelledByUser, KeyboardInterrupt, trio.Cancelled, "google.*.Cancelled", "*StatusCode.CANCELLED",
            context.Canceled, "499", "ClientDisconnect*", ClientAbortException, WebSocketDisconnect]
    messages: ['(?m)(^|: )context canceled$', 'rpc error: code = Canceled\b', 'StatusCode(\.|=")Cancelled\b',
               '(?m)^([\w.]+: )?(1 )?(?-i:CANCELLED)(:|$)', '(?m)^([\w.]+: )?(the operation|a task) was canceled\.$',
               '(?m)^(\w+: )?((this|the) operation|request) was aborted\.?$', '(?m)^(\w+: )?the user aborted a request',
               '^cancelled (via|by) cancel scope',
               '(?m)^([\w.]+: )?(the )?client (has |was )?(disconnected|closed (the )?(request|connection))']
  # gRPC's status, but not an application's code that ends in the word, such as `order.cancelled`.
  - category: none
    reason: cancelled
    types: [Cancelled, Canceled]
    unless: ['\w\.cancell?ed$']

  # Whatever their messages say, these come from the application's own code, database or framework.
  - category: provider_error
    reason: application
    types: [KeyError, TypeError, AttributeError, IndexError, NameError, ReferenceError, UnboundLocalError,
            ZeroDivisionError, NullPointerException, NullReferenceException, "psycopg*", "sqlalchemy.*", "asyncpg.*",
            "pymysql.*", "sqlite3.*", "pymongo.*", "redis.*", "java.sql.*", "django.*", "fastapi.*", "starlette.*"]
    unless: ['fetch failed', '^(TypeError: )?terminated', 'network error', 'disconnect', 'validation']

  - category: format_error
    reason: parse
    types: [JSONDecodeError, "*OutputParser*", "*OutputParsing*", "*JSONParse*", JsonProcessingException,
            AI_NoObjectGeneratedError, AdapterParseError, AgentParsingError, json_validate_failed,
            output_parse_failed]
    messages: ['invalid json', 'not valid json', '(could not|failed to|unable to) parse (the )?(llm |model )?(output|json|response)',
               'expecting [^:]{1,60}: line \d+ column \d+', 'unexpected (token .{1,40} in|end of) json']
    unless: ['invalid json payload received', 'json body of your request']  # the request's, not the answer's
  - category: format_error
    reason: schema
    types: ["pydantic*ValidationError", "jsonschema*ValidationError", "*ZodError", AI_TypeValidationError,
            AI_InvalidToolArgumentsError, AI_InvalidToolInputError, "StructuredOutput*Error",
            "StructuredOutput*Exception"]
    messages: ['\d+ validation errors? for \w', 'exceeded maximum retries \(\d+\) for (output|result) validation',
               'exceeded maximum output retries', '(?m)^\$?ZodError:', 'validation failed for \w+\. please fix the following errors',
               'did not match (the )?(expected )?schema']
  - category: format_error
    reason: tool_arguments
    types: [tool_use_failed]
    messages: ['tool_use_failed', 'failed to call a function', 'tool call validation failed', 'malformed[ _](function|tool)[ _]call']

  - category: cost_error
    reason: context_overflow
    types: ["*ContextWindow*", "*ContextLength*", "*ContextOverflow*", string_above_max_length, request_too_large,
            exceed_context_size_error, prompt_too_long]
    messages: ['maximum context length', 'context[ _](length|window|size)[ _](was |is )?(exceeded|overflow)',
               'exceed(s|ed)? (the )?(model.s |available |maximum )*context', '(prompt|input) (is )?too long',
               'input token count.{0,40} exceeds', 'too many input tokens', 'longer than the maximum model length',
               'maximum prompt length', 'reduce the length of the messages', 'maximum (allowed )?input length',
               '(longer|greater) than the (model.s )?context length', 'model.s maximum context limit',
               'input tokens exceed the configured limit', 'exceeds the maximum number of tokens allowed',
               'input token count is \d+ but model only supports', 'prompt token count of \d+ exceeds',
               'too many tokens: (total number|size limit)', 'prompt has too many tokens', 'exceeded max context length',
               '`inputs` (tokens \+ `max_new_tokens` must be|must have less than)', 'exceeded model token limit',
               'range of input length should be', 'current length is \d+ while limit is']
  - category: cost_error
    reason: truncated
    types: [LengthFinishReasonError, IncompleteOutputException, MaxTokensReachedException, IncompleteToolCall]
    messages: ['reason\W{1,4}(max_output_tokens|max_tokens|length)\b', 'length limit was reached',
               'token limit \([^)]{1,30}\) exceeded']
  - category: cost_error
    reason: quota
    types: [insufficient_quota, billing_hard_limit_reached, billing_error, insufficient_credits, billing_not_active,
            credit_limit, "PaymentRequired*", "402"]
    messages: ['insufficient[ _]quota', 'credit balance is too low', 'billing hard limit',
               'reached your specified (workspace )?api usage limits', 'requires more credits', 'more credits are required',
               'used all available credits', 'key limit exceeded',
               'exceeded your monthly included credits', 'limited to \d+ api calls / month', 'quota_?id\W+\w*PerDay',
               '(^|code\W{1,3}|status\W{1,3}|http )402\b']
  # A bank or a shop says these of its own customers too.
  - category: cost_error
    reason: quota
    calls_only: true
    messages: ['insufficient[ _](credits|balance)', '(reach|exceed|block).{0,60}spend(ing)?[ _-](cap|limit)',
               'spend(ing)? (cap|limit).{0,30}(reached|exceeded)', 'run out of credits']
  # OpenAI means that the money has run out. Gemini says the same of a limit for the minute.
  - category: cost_error
    reason: quota
    messages: ['exceeded your current quota']
    unless: ['resource[ _]?exhausted', 'google', 'gemini', 'retry in \d']
  - category: cost_error
    reason: budget
    types: ["*BudgetExceeded*", UsageLimitExceeded, ModelCallLimitExceededError, ToolCallLimitExceededError,
            LlmCallsLimitExceededError, MaxTurnsExceeded, GraphRecursionError]
    messages: ['budget (has been |was )?exceeded', 'exceeded ?budget', '^(\w+: )?max turns (\(\d+\) )?exceeded']

  - category: safety_error
    reason: injection
    types: ["*PromptInjection*", "*Jailbreak*"]
    messages: ['(prompt[ _]injection|jailbreak)( attempt| attack)? (was )?detected',
               'detected (a )?(possible |potential )?(prompt[ _]injection|jailbreak)']
  - category: safety_error
    reason: guardrail
    types: ["*Guardrail*Triggered*", "*Guardrail*Violation*", "*GuardrailIntervened*", GuardrailRaisedException,
            PIIDetectionError, guardrails.errors.ValidationError]
    messages: ['guardrail.{0,60}(triggered|intervened|tripwire)', '(blocked by|violated) (a |the )?guardrail']
  - category: safety_error
    reason: content_filter
    types: ["*ContentFilter*", "*ContentPolicy*", ResponsibleAIPolicyViolation, BlockedPromptException,
            moderation_blocked]
    messages: ['content[ _-](filter|policy|management policy)', 'rejected .{0,30}safety system',
               'violating our usage polic', '(block|finish)[ _]?reason\W{1,4}(\w+\.)?(safety|prohibited_content|blocklist)',
               'blocked (due to|for|by) safety', 'content exists risk', 'data_?inspection_?failed']

  - category: provider_error
    reason: rate_limit
    types: ["*RateLimit*", "*Throttl*", "*TooManyRequests*", "ResourceExhausted*", ServiceQuotaExceededException,
            "429"]
    messages: ['rate[ _-]?limit', 'too many requests', 'throttl', 'resource[ _](has been )?exhausted',
               'exceeded your current quota', 'quota exceeded for (quota )?(metric|aiplatform)',
               '(tokens|requests) per (min|day)', 'api calls / minute', 'too many tokens(, please wait| per day)',
               'service tier capacity exceeded', '(^|code\W{1,3}|status\W{1,3}|http )429\b']
  - category: provider_error
    reason: timeout
    types: ["*Timeout*", "DeadlineExceeded*", ETIMEDOUT, "408", "504", "524"]
    messages: ['timed? ?out\b', 'deadline[ _]exceeded', '(^|code\W{1,3}|status\W{1,3}|http )(408|504)\b']
  - category: provider_error
    reason: auth
    types: ["*Authentication*", "*PermissionDenied*", permission_error, "Unauthorized*", Unauthenticated, "AccessDenied*",
            "Forbidden*", invalid_api_key, "ExpiredToken*", UnrecognizedClientException, NoCredentialsError,
            DefaultCredentialsError, InvalidSignatureException, API_KEY_INVALID, AI_LoadAPIKeyError, "401", "403"]
    messages: ['(invalid|incorrect|missing) (x-)?api[ _-]?key', 'api key not valid', 'unauthori[sz]ed', 'unauthenticated',
               'api key (expired|is invalid)', 'api key you provided is invalid', 'invalid (api|bearer) token',
               'invalid subscription key', 'security token included in the request is (invalid|expired)',
               'unable to locate credentials', 'authentication fails\b', 'no auth credentials found',
               '(^|code\W{1,3}|status\W{1,3}|http )40[13]\b']
  - category: provider_error
    reason: connection
    types: ["*Connection*", "ConnectError", RemoteProtocolError, ReadError, "SSL*Error", gaierror, "ECONN*", ENOTFOUND,
            ConnectException, UnknownHostException]
    messages: ['connection (error|refused|reset|aborted|closed)', '(cannot|could not|failed to) connect', 'fetch failed',
               'name or service not known', 'socket hang up']
  - category: provider_error
    reason: server
    types: ["*InternalServer*", "*ServerError", "*ServiceUnavailable*", "*Overloaded*", "BadGateway*", Unavailable, Internal,
            ModelNotReadyException, "Model*ErrorException", "5??"]
    messages: ['overloaded', 'server (had an )?error', 'service unavailable', 'bad gateway', 'server busy, please',
               '(^|code\W{1,3}|status\W{1,3}|http )5\d\d\b']
