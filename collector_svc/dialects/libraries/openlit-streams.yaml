name: openlit-openai
applies_to: {scope: openlit.instrumentation.openai*}
usage: {counts_streams_itself: true}
