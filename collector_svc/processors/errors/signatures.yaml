# What an error's type, code or message says about it. Users add their own under `errors.signatures`.
# A type matches whole, or by its last dotted part, ignoring case, `_` and `-`; `*` stands for any text.
# A message is an RE2 pattern, searched for without regard to case.
signatures:
  # Frameworks raise these to pause or to steer.
  - category: none
    reason: control_flow
    types: [GraphInterrupt, NodeInterrupt, GraphBubbleUp, ParentCommand, Interrupt, ApprovalRequired,
            CallDeferred, GeneratorExit, StopIteration, StopAsyncIteration, WorkflowDone, WaitingForEvent]
    messages: ['^[(\[]*(Graph|Node)?Interrupt\(', '^(\w+\.)*(GraphInterrupt|NodeInterrupt|ParentCommand)\b']
  - category: none
    reason: refusal
    types: [ModelRefusalError, OpenAIRefusalError]
    messages: ['model refused to produce output', '^(\w+: )?content filter triggered\. refusal:']

  - category: format_error
    reason: parse
    types: [JSONDecodeError, "*OutputParser*", "*OutputParsing*", "*JSONParse*", JsonProcessingException,
            AI_NoObjectGeneratedError, AdapterParseError, AgentParsingError, json_validate_failed,
            output_parse_failed]
    messages: ['invalid json', 'not valid json', '(could not|failed to|unable to) parse (the )?(llm |model )?(output|json|response)',
               'expecting [^:]{1,60}: line \d+ column \d+', 'unexpected (token .{1,40} in|end of) json']
  - category: format_error
    reason: schema
    types: ["pydantic*ValidationError", "jsonschema*ValidationError", ZodError, AI_TypeValidationError,
            AI_InvalidToolArgumentsError, AI_InvalidToolInputError, "StructuredOutput*Error",
            "StructuredOutput*Exception", tool_use_failed]
    messages: ['\d+ validation errors? for \w', 'exceeded maximum (output )?retries \(\d+\) for (output|result) validation',
               'did not match (the )?(expected )?schema']

  - category: cost_error
    reason: context_overflow
    types: ["*ContextWindow*", "*ContextLength*", "*ContextOverflow*", string_above_max_length, request_too_large]
    messages: ['maximum context length', 'context[ _](length|window|size)[ _](was |is )?(exceeded|overflow)',
               'exceed(s|ed)? (the )?(model.s |available |maximum )*context', '(prompt|input) (is )?too long',
               'input token count.{0,40} exceeds', 'too many input tokens', 'longer than the maximum model length',
               'maximum prompt length', 'reduce the length of the messages']
  - category: cost_error
    reason: truncated
    types: [LengthFinishReasonError, IncompleteOutputException, MaxTokensReachedException, IncompleteToolCall]
    messages: ['reason\W{1,4}(max_output_tokens|max_tokens|length)\b', 'length limit was reached',
               'token limit \([^)]{1,30}\) exceeded']
  - category: cost_error
    reason: quota
    types: [insufficient_quota, billing_hard_limit_reached, billing_error, insufficient_credits, "402"]
    messages: ['insufficient[ _](quota|credits|balance|funds)', 'credit balance is too low', 'billing hard limit',
               'exceeded your current quota', 'reached your specified (workspace )?api usage limits']
  - category: cost_error
    reason: budget
    types: ["*BudgetExceeded*", UsageLimitExceeded]
    messages: ['budget (has been |was )?exceeded', 'exceeded ?budget']

  - category: safety_error
    reason: injection
    types: ["*PromptInjection*", "*Jailbreak*"]
    messages: ['(prompt[ _]injection|jailbreak)( attempt| attack)? (was )?detected',
               'detected (a )?(possible |potential )?(prompt[ _]injection|jailbreak)']
  - category: safety_error
    reason: guardrail
    types: ["*Guardrail*Triggered*", "*Guardrail*Violation*", "*GuardrailIntervened*", GuardrailRaisedException]
    messages: ['guardrail.{0,60}(triggered|intervened|tripwire)', '(blocked by|violated) (a |the )?guardrail']
  - category: safety_error
    reason: content_filter
    types: ["*ContentFilter*", "*ContentPolicy*", ResponsibleAIPolicyViolation, BlockedPromptException,
            moderation_blocked]
    messages: ['content[ _-](filter|policy|management policy)', 'rejected .{0,30}safety system',
               'violating our usage polic', '(block|finish)[ _]?reason\W{1,4}(\w+\.)?(safety|prohibited_content|blocklist)',
               'blocked (due to|for|by) safety']

  - category: provider_error
    reason: rate_limit
    types: ["*RateLimit*", "*Throttl*", "*TooManyRequests*", "ResourceExhausted*", ServiceQuotaExceededException, "429"]
    messages: ['rate[ _-]?limit', 'too many requests', 'throttl', 'resource[ _]exhausted', '(^|code\W{1,3}|status\W{1,3}|http )429\b']
  - category: provider_error
    reason: timeout
    types: ["*Timeout*", "DeadlineExceeded*", ETIMEDOUT, "408", "504"]
    messages: ['timed? ?out\b', 'deadline[ _]exceeded', '(^|code\W{1,3}|status\W{1,3}|http )(408|504)\b']
  - category: provider_error
    reason: auth
    types: ["*Authentication*", "*PermissionDenied*", permission_error, "Unauthorized*", Unauthenticated, "AccessDenied*",
            "Forbidden*", invalid_api_key, "ExpiredToken*", UnrecognizedClientException, NoCredentialsError, "401", "403"]
    messages: ['(invalid|incorrect|missing) (x-)?api[ _-]?key', 'api key not valid', 'unauthori[sz]ed', 'unauthenticated',
               '(^|code\W{1,3}|status\W{1,3}|http )40[13]\b']
  - category: provider_error
    reason: connection
    types: ["*Connection*", "ConnectError", RemoteProtocolError, ReadError, "SSL*Error", gaierror, "ECONN*", ENOTFOUND]
    messages: ['connection (error|refused|reset|aborted|closed)', '(cannot|could not|failed to) connect', 'fetch failed',
               'name or service not known', 'socket hang up']
  - category: provider_error
    reason: server
    types: ["*InternalServer*", "*ServerError", "*ServiceUnavailable*", "*Overloaded*", "BadGateway*", Unavailable, Internal,
            ModelNotReadyException, ModelErrorException, "5??"]
    messages: ['overloaded', 'server (had an )?error', 'service unavailable', 'bad gateway',
               '(^|code\W{1,3}|status\W{1,3}|http )5\d\d\b']
