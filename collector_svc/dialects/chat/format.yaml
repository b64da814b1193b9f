# The words and members of chat messages, across providers and libraries.

# Each role, with its name in OpenAI's API.
roles: {system: system, developer: developer, user: user, assistant: assistant, tool: tool,
        human: user, ai: assistant, model: assistant, function: tool}

# The values of a part's `type`, by what the part is.
part_types:
  text: [text, input_text, output_text, message]
  thought: [reasoning, thinking, redacted_thinking, summary_text]
  call: [function, tool_call, tool-call, tool_use, function_call]
  result: [tool_call_response, tool-result, tool_result, function_call_output, tool-return]
  provider_tool: [server_tool_call, server_tool_use, mcp_tool_use, server_tool_call_response]
  media: [blob, base64, image, input_image, audio, input_audio, video, file, input_file, document, binary]
  other: [refusal, uri, url, image_url, json, constructor]

# Other members whose values are fixed words.
words:
  modality: [image, video, audio, text, document]
  finish_reason: &finishes
    [stop, length, tool_calls, tool_call, tool-calls, function_call, content_filter, content-filter, error, end_turn,
     max_tokens, stop_sequence, tool_use, refusal, pause_turn, STOP, MAX_TOKENS, SAFETY]
  finishReason: *finishes
  stop_reason: *finishes

# Members by what they hold. Where an object has several of one list, the first is read.
members:
  alternatives: [choices, candidates]
  contents: [output, message, parts, blocks, contents, content]
  more_messages: [messages, delta, system, prompt, input, kwargs, generations, inputs, outputs, assistant]
  call_lists: [tool_calls, toolCalls]
  calls: [function, function_call, functionCall, toolUse, toolRequest]
  results: [function_response, functionResponse, toolResponse]
  call_ids: [tool_call_id, toolCallId, tool_use_id, call_id, tool_id]
  tool_names: [toolName, tool_name]
  arguments: [arguments, input, args, tool_kwargs, tool_arguments]
  result_values: [response, result, output, content]
  schemas: [parameters, input_schema, inputSchema, parameters_json_schema, json_schema, schema, function, json]
  media_objects: [inline_data, inlineData, input_audio, audio, source]
  media: [content, data, image, audio, file_data, bytes]
  media_types: [mime_type, media_type, mimeType, mediaType]
  texts: [text, arguments, args, result, response, reasoning, thinking, refusal, name, id, description, parameters,
          uri, url, image_url, data, source, signature, role, type, user]
