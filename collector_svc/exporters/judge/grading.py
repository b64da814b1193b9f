"""One question to the judge, and the check of its reply."""

import re
from typing import Annotated, Any

import msgspec

from collector_svc.settings.yaml_file import read_packaged

_PROMPTS = read_packaged(__package__, "prompts.yaml")
BUILT_IN: dict[str, str] = _PROMPTS["built_in"]
SAME_MEANING: str = _PROMPTS["same_meaning"]
NEEDS_EVIDENCE = BUILT_IN["faithfulness"]
OPTIONAL = ("response_format",)  # the reply is checked in any case

_in_a_fence = re.compile(r"```(?:json)?(.*)```", re.DOTALL).fullmatch
_SCHEMA = {
    "type": "object",
    "properties": {
        "explanation": {"type": "string", "maxLength": 600},  # a small model may not stop by itself
        "score": {"type": "number", "minimum": 0, "maximum": 1},
    },
    "required": ["explanation", "score"],
    "additionalProperties": False,
}


class Grade(msgspec.Struct):
    explanation: str
    score: Annotated[float, msgspec.Meta(ge=0, le=1)]


def grading_request(model: str, max_tokens: int, criterion: str, data: dict[str, Any]) -> dict[str, Any]:
    """JSON's own quoting keeps any text of `data` inside its string."""
    return {
        "model": model,
        "messages": [
            {"role": "system", "content": _PROMPTS["frame"].replace("{criterion}", criterion)},
            {"role": "user", "content": msgspec.json.encode(data).decode()},
        ],
        "temperature": 0,
        "max_tokens": max_tokens,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "grade", "strict": True, "schema": _SCHEMA},
        },
    }


def read_grade(reply: str) -> Grade | None:
    """The whole reply must be the object. One that is found among other words could be quoted from the answer."""
    fenced = _in_a_fence(reply.strip())
    try:
        return msgspec.json.decode(fenced[1] if fenced else reply, type=Grade)
    except (ValueError, RecursionError):
        return None
