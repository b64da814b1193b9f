# For a stream, its counts are its own. The provider's are in the output.
name: promptflow
title: promptflow-tracing
checked: Recording of 1.18.1
applies_to: {scope: promptflow}
fields:
  streaming: {key: output_type, values: {iterated: "true"}}
usage: {counts_streams_itself: true}
