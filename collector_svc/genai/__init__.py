"""Spans and runs, read once from any instrumentation's dialect.

reader      `Reader` and `DialectSettings`: an encoded span becomes a `Span` with its `Facts`
dialects    the keys of every dialect; `vocabulary` has their values
content     `is_genai(span)`, `tool_arguments(span)` and `actor(span)`
survey      `survey(run)`: the run's tree, its real calls, and the counts in `run.totals`
"""
