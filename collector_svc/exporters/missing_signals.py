"""Finds out that a backend does not have a signal, as against being down."""

from collections.abc import Collection

from collector_svc.exporters.protocol import NoSuchSignal, SendFailure
from collector_svc.otlp.signals import Signal

SKIP_SECONDS = 300  # before the signal is tried again


class MissingSignals:
    """A signal is missing if it is refused as unknown between two requests of traces that pass, and once more."""

    def __init__(self, optional: Collection[str], taken: Collection[str]) -> None:
        self._optional = set(optional).difference(taken)
        self._takes_traces = False  # the last request of traces passed
        self._refused: set[str] = set()  # since then
        self._enclosed: set[str] = set()  # refused between two
        self._skipped_until: dict[str, float] = {}

    def is_skipped(self, payload: str, now: float) -> bool:
        return now < self._skipped_until.get(payload, 0)

    def was_missing(self, payload: str) -> bool:
        return payload in self._skipped_until and payload in self._optional

    def passed(self, payload: str) -> set[str]:
        """Returns the payloads that are now worth another try."""
        self._optional.discard(payload)
        if payload != Signal.TRACES:
            return set()
        worth_trying = self._refused if self._takes_traces else set(self._optional)
        self._enclosed |= self._refused
        self._takes_traces, self._refused = True, set()
        return worth_trying

    def failed(self, payload: str, failure: SendFailure, now: float) -> bool:
        """Returns whether the payload is found missing for the first time."""
        if payload == Signal.TRACES:
            self._takes_traces, self._refused, self._enclosed = False, set(), set()
        elif not (isinstance(failure, NoSuchSignal) and payload in self._optional and self._takes_traces):
            self._refused.discard(payload)
            self._enclosed.discard(payload)
        elif payload in self._enclosed:
            self._enclosed.remove(payload)
            is_first = payload not in self._skipped_until
            self._skipped_until[payload] = now + SKIP_SECONDS
            return is_first
        else:
            self._refused.add(payload)
        return False
