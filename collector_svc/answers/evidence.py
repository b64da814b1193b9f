"""What an answer rested on, and what evaluators said of it."""

import re

from collector_svc.answers.exchanges import Exchange, is_readable, stored_fields
from collector_svc.dialects.dialect import Dialect
from collector_svc.genai.coerce import as_text
from collector_svc.genai.facts import RETRIEVAL, TOOL
from collector_svc.otlp.scores import EXPLANATION, FEEDBACK
from collector_svc.record.stored_run import Row, StoredRun

MAX_EVIDENCE = 20  # pieces that a reviewer is shown
_holds_documents = re.compile(
    r"gen_ai\.retrieval\.documents|retrieval\.documents\.\d+\.document\.content"
).fullmatch


def evidence_of(run: StoredRun, exchange: Exchange | None, dialect: Dialect) -> list[str]:
    """The documents that were retrieved and the results of tools, each once."""
    found = [
        value for span in run.spans if span["kind"] in (TOOL, RETRIEVAL) for value in _results(span, dialect)
    ]
    found += [each["content"] for each in (exchange.messages if exchange else ()) if each["role"] == "tool"]
    return list(dict.fromkeys(filter(is_readable, map(as_text, found))))


def _results(span: Row, dialect: Dialect) -> list[object]:
    fields = stored_fields(span["attributes"], span["scope"], dialect)
    documents = [value for key, value in span["attributes"].items() if _holds_documents(key)]
    return documents or [fields.read("tool_result") or fields.read("output")]


def explanations(run: StoredRun, dialect: Dialect) -> list[tuple[str, str]]:
    """Each once, with the name of its evaluation."""
    found, events = [], (event for span in run.spans for event in span["events"] or ())
    for attributes in (each["attributes"] for each in (*run.spans, *events, *run.logs)):
        if is_readable(explanation := attributes.get(EXPLANATION)):
            fields = stored_fields(attributes, None, dialect)
            name = FEEDBACK if "user_feedback" in fields else as_text(fields.read("eval_name"))
            found.append((name, as_text(explanation)))
    return list(dict.fromkeys(found))
