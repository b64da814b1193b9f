# OpenTelemetry's ASGI instrumentation, under FastAPI and Starlette.
name: asgi
fields:
  # The span that sends a response repeats the status of the request's own.
  not_a_failure: {key: asgi.event.type, values: {http.response.start: "true"}}
