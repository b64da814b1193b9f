"""Log output that cannot hold span data: no exception's text, and nothing that a library chose to say."""

import logging
import os
import traceback
from datetime import UTC, datetime

import msgspec

from collector_svc.settings.errors import printable


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        # Libraries quote requests in their messages, so only the place that spoke is shown.
        ours = record.name.partition(".")[0] == "collector_svc"
        place = f"{record.module}:{record.lineno}"
        message = record.getMessage() if ours else f"{record.name} reported a fault at {place}"
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-4:]
            places = " < ".join(
                f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in reversed(frames)
            )
            message += f" ({type(error).__name__} at {places})"
        time = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
        level = record.levelname.lower()
        if self._as_json:
            return msgspec.json.encode({"time": time, "level": level, "message": printable(message)}).decode()
        return f"{time} {level:7} {printable(message)}"


def set_up_logging(level: str = "info", format_: str = "plain") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(format_ == "json"))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("collector_svc").setLevel(level.upper())
    logging.captureWarnings(True)
