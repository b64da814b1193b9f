"""Words with a fixed role around names."""

from collector_svc.pii.wordlists import words

TITLES = words("Mr Mrs Ms Mx Miss Dr Prof Herr Frau Mme Mlle Sra Señor Señora mr mrs")
PARTICLES = words("al bin bint da das de del della den der di do dos du el ibn la le ten ter van von zu")
# Each is a name in some language, but beside an English name it is far more likely to be itself.
FUNCTION_WORDS = words("""
    an and are as ask at be but by can dear did do for from had has he hello her hey hi his how if in is it me
    my no not of oh on or our see she so tell than that the then this to us was we who why with you
""")
CALENDAR = words(
    "mon tue tues wed thu thur thurs fri sat sun jan feb mar apr jun jul aug sep sept oct nov dec"
)
# What follows a subject, and seldom a command: "Mark is", but "Mark as read" and "Max retries".
AFTER_A_SUBJECT = words("""
    and asks bought can could did does from gave got had has here is left likes lives made needs paid said
    says sent should thinks told took wants was went who will works would wrote
""")

# The tagger learnt from tweets and Wikipedia, where these are rare or are people. In traces they are
# software, and count as a name only after a title or beside another name.
SOFTWARE = words("""
    adagrad agno aider airbyte algolia alexa alpaca anthropic anyscale arize ansible argo astro autogen avro
    axios azure bard bedrock bert boto braintrust cerebras chroma claude cloudflare codestral codex cohere
    composio copilot cortana crewai dagster dall databricks datadog davinci deepgram deepseek deno devstral
    django docker docling dolly dspy dynatrace elasticsearch exa faiss falcon fargate fastapi figma firecrawl
    gemini gemma genkit golang gradio gradle grafana grok groq gunicorn hadoop haiku haskell haystack
    helicone heroku hubspot httpx imagen istio jaeger jamba java jenkins jinja jira jupyter kafka keras kibana
    kimi kotlin kubernetes laravel langchain langflow langfuse langgraph langsmith letta linux litellm llama
    logfire loki luhn magistral mastra matplotlib maven milvus ministral mistral mixtral mongo mozilla
    nemotron neo netlify nginx nomic nova numpy okta ollama openai opik opus otel pandas perl pgvector phi
    phoenix pinecone pixtral podman portkey postgres presidio prisma prometheus pydantic pytest pytorch
    qdrant qwen ragas redis replit scala scipy serper shopify siri smolagents sonnet sora splunk streamlit
    supabase tavily tensorflow terraform titan tomcat traceloop trello twilio ubuntu uvicorn vercel vertex
    vespa vicuna vite voyage watsonx weaviate webpack whisper zapier zendesk zephyr zipkin zod
""")
