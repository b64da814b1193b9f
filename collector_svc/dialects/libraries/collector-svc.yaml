# What an earlier instance of this service wrote.
name: collector-svc
rank: 0
fields:
  cost: collector.cost.reported
  estimated: collector.cost.estimated
  input_tokens: collector.usage.input_tokens
  output_tokens: collector.usage.output_tokens
  cache_write_1h_tokens: collector.usage.cache_write_1h_tokens
  citation_tokens: collector.usage.citation_tokens
  input_audio_tokens: collector.usage.input_audio_tokens
  output_audio_tokens: collector.usage.output_audio_tokens
  input_image_tokens: collector.usage.input_image_tokens
  output_image_tokens: collector.usage.output_image_tokens
  input_video_tokens: collector.usage.input_video_tokens
  output_video_tokens: collector.usage.output_video_tokens
  cache_read_audio_tokens: collector.usage.cache_read_audio_tokens
  cache_read_image_tokens: collector.usage.cache_read_image_tokens
  characters: collector.usage.characters
  text_messages: collector.usage.text_messages
  audio_seconds: collector.usage.audio_seconds
  input_audio_seconds: collector.usage.input_audio_seconds
  pages: collector.usage.pages
  annotated_pages: collector.usage.annotated_pages
  web_searches: collector.usage.web_searches
  file_searches: collector.usage.file_searches
  search_units: collector.usage.search_units
  cache_hit: {key: collector.cost.skipped, values: {other_run: "yes"}}
  compaction_input_tokens: collector.usage.compaction_input_tokens
  compaction_output_tokens: collector.usage.compaction_output_tokens
  refusal: collector.output.refused
  tool_arguments_hash: collector.tool.args_hash
usage:
  - only_for: {has: collector.usage.input_tokens}
    input_includes_cache: true
    output_includes_reasoning: true
  # It has marked the call if the cache was in doubt, and may have hidden the response that settled that.
  - only_for: {has: collector.cost.source}
    omits_cache: false
