"""How much of a request can be worked on at once."""

from typing import NamedTuple

HIDDEN = "<REDACTED>"


class Sizes(NamedTuple):
    item: int  # the weight of one span, log record or data point: see `trimming`
    traces: int  # in one request
    json_values: int  # in one OTLP/JSON request

    @staticmethod
    def within(memory: int) -> "Sizes":
        return Sizes(memory // 40, memory // (16 * 1024), memory // 256)
