# Values that many libraries share, in lower case, each listed under its standard spelling.

# What a dialect file may say that a span is: its kind, and the standard name of its operation.
kind_meanings:
  model: [model, chat]
  text_completion: [model, text_completion]
  generate_content: [model, generate_content]
  embedding: [embedding, embeddings]
  tool: [tool, execute_tool]
  retrieval: [retrieval, retrieval]
  agent: [agent, invoke_agent]
  create_agent: [agent, create_agent]
  workflow: [agent, invoke_workflow]
  policy: [policy, ""]
  other: [other, ""]

# A library's file needs `values` only for other words than these. `other` is for the steps of a framework,
# which may name a model and repeat usage but call nothing themselves.
kinds:
  model: [chat, llm, model.invoke, generation, chat_model]
  text_completion: [text_completion, completion]
  generate_content: [generate_content]
  embedding: [embeddings, embedding, embed]
  tool: [execute_tool, tool, tool.call]
  retrieval: [retrieval, retriever, retrieve, vectordb]
  agent: [invoke_agent, agent]
  create_agent: [create_agent]
  workflow: [invoke_workflow, workflow]
  policy: [policy.check, guardrail]
  other: [chain, task, step, agent_step, prompt, parser, evaluator, reranker, fetch_response]

# Any other provider keeps the name that it came with.
providers:
  openai: [openai, text-completion-openai]
  anthropic: [anthropic]
  aws.bedrock: [aws.bedrock, aws, amazon, bedrock, aws_bedrock, amazon_bedrock, amazon-bedrock, bedrock_converse]
  azure.ai.openai: [azure.ai.openai, azure, azure_openai, azure-openai, azureopenai, az.ai.openai]
  azure.ai.inference: [azure.ai.inference, az.ai.inference, azure_ai]
  gcp.gemini: [gcp.gemini, gemini, google_genai, google-gla, google.generative-ai]
  gcp.vertex_ai: [gcp.vertex_ai, vertex, vertex_ai, vertexai, vertex_ai_beta, google_vertexai, google-vertex,
    google.vertex]
  gcp.gen_ai: [gcp.gen_ai, google]
  mistral_ai: [mistral_ai, mistral, mistralai]
  x_ai: [x_ai, xai, x-ai]
  cohere: [cohere, cohere_chat]
  deepseek: [deepseek]
  groq: [groq]
  perplexity: [perplexity]
  openrouter: [openrouter]
  together: [together, together_ai, togetherai]
  fireworks: [fireworks, fireworks_ai]
  ibm.watsonx.ai: [ibm.watsonx.ai, watsonx]
  ollama: [ollama, ollama_chat]
  vllm: [vllm, hosted_vllm]

# How the names of each provider's own models start, as regular expressions.
model_names:
  aws.bedrock: 'arn:aws[\w-]*:bedrock:|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen)\.\w'
  openai: 'gpt-(?!oss)|chatgpt|o\d\b|text-embedding-(3|ada)'
  anthropic: 'claude'
  gcp.gen_ai: '(models/)?gemini'
  x_ai: 'grok'

# Models that only one seller serves, so that their price is the same behind any gateway, besides those above.
closed_models: 'ft:|deepseek-(chat|reasoner)$|[a-z]+stral-(.*-)?latest$|mistral-(medium|embed|ocr)|codestral-\d{4}|voyage-|sonar|
  composer-|whisper-1|tts-1|eleven_|moonshot-v|command-(a|r)(-plus)?(-\d\d-\d{4})?$|embed-(v|english|multilingual)|
  databricks-|@cf/|accounts/fireworks/|codex-|computer-use-|rerank-'

# How the names of open models start.
open_models: 'gpt-oss|(meta-|code)?llama|gemma|qwen|qwq|[a-z]+[sx]tral|deepseek|phi-?\d|glm-|kimi|minimax|nemotron'

# The gravest first: of several choices, it is the one that the span is known by.
finish_reasons:
  length: [length, max_tokens, max_output_tokens, maxtokens, max_completion_tokens, model_length, token_limit,
    token_limit_reached, max_tokens_reached, incomplete]
  context_overflow: [model_context_window_exceeded]
  content_filter: [content_filter, content_filtered, contentfilter, safety, recitation, blocklist,
    prohibited_content, spii, image_safety, image_prohibited_content, model_armor, error_toxic]
  guardrail: [guardrail_intervened]
  malformed_tool_call: [malformed_function_call, malformed_tool_use, malformed_model_output, unexpected_tool_call,
    too_many_tool_calls, missing_thought_signature]
  refusal: [refusal]
  error: [error, failed, timeout, insufficient_system_resource]
  tool_calls: [tool_calls, tool_call, tool_use, function_call]
  stop: [stop, end_turn, stop_sequence, complete, completed, eos, eos_token]

# The words that the names of counts are made of, each under what it says of the count.
count_words:
  tokens: [token, tokens]
  input: [input, prompt, in]
  output: [output, completion, candidates, out, generated, generation]
  total: [total]
  cache: [cache, cached]
  write: [write, writes, written, creation, ephemeral]
  1h: [1h]
  5m: [5m]
  reasoning: [reasoning, thinking, thought, thoughts]
  citation: [citation]
  compaction: [compaction]
  audio: [audio]
  image: [image, images, document]
  video: [video]
  text: [text]
  tool: [tool]
  details: [details, detail]
  nothing: [count, counts, used, num, number, n, of, content, read, reads, hit, use, server, iterations, billed,
    units, priority, flex]

# Counts whose names are not made of those words, without underscores. Those with a `+` count only in a usage object.
count_names:
  input: [promptevalcount, requesttokens]
  output: [evalcount, responsetokens, responsetokencount]
  web_searches: [websearchrequests, websearches, numsearchqueries, websearchcalls]
  file_searches: [filesearchrequests, filesearches, filesearchcalls]
  input_audio_seconds: [inputaudioseconds, promptaudioseconds, +seconds]
  audio_seconds: [+audioseconds, +audiodurationseconds]
  characters: [+characters, +inputcharacters, +charactercount, +characterscount]
  pages: [+pagesprocessed, +pages]
  search_units: [searchunits]

# A number with one of these in its name is a limit, a rate, a guess or a running sum, and not what a call used.
not_counts: [max, maximum, min, limit, limits, ratelimit, remaining, budget, quota, per, cost, costs, price, prices,
  pricing, estimate, estimated, expected, avg, average, mean, cumulative, accumulated, session, lifetime, daily,
  monthly, threshold, header, headers, uncached, non, "no", saved]

# Any other number in a usage object marks its call, unless its name has only these words and those above: it is a time,
# a position, or a part of another count at that count's price.
free_words: [time, duration, latency, ms, queue, load, eval, first, to, timestamp, created, index, accepted, rejected,
  prediction, miss, web, fetch, request, requests]

# A value under a key with one of these words may be a provider's response.
response_words: [output, outputs, response, responses, result, results, reply, completion, generation, usage, tokens,
  meta, metadata, raw, ret, return, stats, metrics]

# What is under one of these is what a model was asked or what it wrote, where a usage object is only quoted.
quoting_words: [input, inputs, prompt, prompts, request, query, question, messages, history, content, contents, text,
  parts, answer, args, arguments, params, parameters, variables, template, instructions, tool, tools, documents,
  schema, example, examples]

# The values of the `policy_decision` field.
policy_decisions:
  allow: [allow, allowed, permit]
  deny: [deny, denied, block, blocked, reject, rejected]
  approve: [approve, approved]

# A user's feedback, and the labels of evaluations.
verdicts:
  negative_feedback: [bad, dislike, down, downvote, negative, thumbs_down, thumbsdown, unhelpful, "👎"]
  fail: [fail, failed, hallucinated, incorrect, irrelevant, not_relevant, toxic, unfaithful]
  pass: [correct, factual, faithful, non_toxic, pass, passed, relevant]
