# OpenTelemetry's ASGI instrumentation, under FastAPI and Starlette.
name: asgi
title: OpenTelemetry ASGI, under FastAPI
checked: Recording of 0.66b2
fields:
  # The span that sends a response repeats the status of the request's own.
  not_a_failure: {key: asgi.event.type, values: {http.response.start: "true"}}
