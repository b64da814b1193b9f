# The OpenTelemetry conventions for the Model Context Protocol.
name: mcp
title: MCP
checked: No recording
rank: 66
fields:
  kind: {key: [mcp.method.name, gen_ai.operation.name], values: {tools/call: tool}}
  tool: mcp.tool.name
tags:
  mcp.method.name: checked
  mcp.protocol.version: checked
  mcp.resource.uri: url
  mcp.session.id: hash
