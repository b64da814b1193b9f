"""Redacts the values of a large span or log record, the smallest first, until its limit on work is reached."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from collector_svc.effort import EFFORT, TooMuchEffort
from collector_svc.genai.coerce import TOO_LARGE
from collector_svc.genai.tags import REDACTED
from collector_svc.otlp.attributes import Attributes, split_pair
from collector_svc.otlp.values import Pair, encode_value, listed_pair, pair_start
from collector_svc.redaction.edits import Edit, Editor, Given
from collector_svc.redaction.policy import Notes

LARGE_BYTES = 32 * 1024  # less than this takes well under a second, whatever it holds
ENTRY_BYTES = 32  # counted for each event and link
_KEY, _NEW_SEGMENT = 60, 100

Edits = dict[Any, Edit]  # by pair or by place


def edit_within_limit(
    editor: Editor, limit: int, attributes: list[Attributes], places: Iterable[Given]
) -> Edits:
    """A value past the limit is hidden whole. Keys may take half of it, past which attributes are dropped."""
    keys = dict(_affordable(dict.fromkeys(key for each in attributes for key in each.shape.keys), limit // 2))
    pairs = {pair: key for each in attributes for key, pair in zip(each.shape.keys, each.pairs, strict=True)}
    edits: Edits = {
        pair: Edit(b"", Notes([("drop", TOO_LARGE)])) for pair, key in pairs.items() if key not in keys
    }
    values: list[Any] = [pair for pair in pairs if pair not in edits]
    values += dict.fromkeys(places)
    EFFORT.used, EFFORT.limit = sum(keys.values()), limit
    try:
        for given in sorted(values, key=lambda each: len(each[1] if isinstance(each, tuple) else each)):
            cache: Any = editor.places if isinstance(given, tuple) else editor.attributes
            try:
                edits[given] = EFFORT.look_up(cache, given)
            except TooMuchEffort:
                EFFORT.used, EFFORT.limit = 0, 0
                edits[given] = _hidden(editor, given)
    finally:
        EFFORT.limit = math.inf
    return edits


def past_limit(edits: Edits) -> Edits:
    return {
        given: edit
        for given, edit in edits.items()
        if any(cause == TOO_LARGE for _, cause in edit.notes.counts)
    }


def _affordable(keys: Iterable[str], limit: int) -> Iterator[tuple[str, int]]:
    """Each with its cost. Keys that differ only in an index, as those of flattened messages do, cost little."""
    seen: set[str] = set()
    for key in keys:
        new = {each for each in key.split(".") if each not in seen and not (each.isdigit() and len(each) < 6)}
        if (cost := _KEY + _NEW_SEGMENT * len(new)) <= limit:
            limit -= cost
            seen |= new
            yield key, cost


def _hidden(editor: Editor, given: Pair | Given) -> Edit:
    notes = Notes([("redact", TOO_LARGE)])
    if isinstance(given, tuple):
        return Edit(REDACTED, notes)
    key = editor.keys[split_pair(given)[0]]
    return Edit(listed_pair(pair_start(key.result), encode_value(REDACTED)), Notes.joined([notes, key.notes]))
