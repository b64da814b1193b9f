"""A redacted run as plain rows."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]

ENCRYPTED = "<ENCRYPTED>"


@dataclass
class StoredRun:
    """Stored rows. Content is back in its place, or stays `<ENCRYPTED>` if it is out of reach."""

    trace_id: str
    summary: Row  # its row of `runs`, if it has one
    spans: list[Row]  # by start time
    logs: list[Row]
    content_problem: str = ""  # why some content is out of reach
    scored_spans: list[str] = field(default_factory=list)  # their ids, the worst result first
    broken_at: dict[str, str] = field(default_factory=dict)  # the id of the span at which each rule broke

    @property
    def model_calls(self) -> list[Row]:
        return [span for span in self.spans if span["kind"] == "model"]

    def records_of(self, span: Row) -> list[Row]:
        """Its events and its log records."""
        return [*(span["events"] or ()), *(log for log in self.logs if log["span_id"] == span["span_id"])]


def typed_id(given: str) -> str:
    """A trace or span id as it is stored, from the ways in which people and SDKs write one."""
    digits, mark, tenant = given.strip().partition("@")
    return digits.lower().removeprefix("0x").replace("-", "") + mark + tenant
