"""A FastAPI agent that knows nothing of the service. It runs in .tools/agent, under `opentelemetry-instrument`."""

import logging

from fastapi import FastAPI
from openai import OpenAI
from opentelemetry import metrics
from pydantic import BaseModel

logging.getLogger().addHandler(logging.StreamHandler())  # so that an exporter's complaints can be seen
logger = logging.getLogger("agent")
logger.setLevel(logging.INFO)

app, model = FastAPI(), OpenAI()
questions = metrics.get_meter("agent").create_counter("agent.questions")


class Question(BaseModel):
    text: str


@app.post("/customers/{email}/ask")
def ask(email: str, question: Question) -> dict[str, str | None]:
    logger.info("Request from %s", email)
    questions.add(1, {"customer": email})
    messages = [{"role": "user", "content": question.text}]
    reply = model.chat.completions.create(model="gpt-4o-mini", messages=messages)
    return {"answer": reply.choices[0].message.content}
