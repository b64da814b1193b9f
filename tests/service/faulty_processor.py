"""Misbehaves in the way that a span's name asks for."""

import os
import signal

from collector_svc.redaction.redactor import Redactor
from collector_svc.settings.types import Section


class Faulty:
    Settings = Section
    after = ()

    def __init__(self, _):
        redact = Redactor.redact
        Redactor.redact = lambda self, run, *rest: _die_at(run, "kills_redaction") or redact(self, run, *rest)

    def process(self, run):
        _die_at(run, "kills_worker")
        while any(span.name == "spins" for span in run.spans):
            pass
        for span in run.spans:
            if span.name == "raises":
                raise ValueError(span.attributes.get("gen_ai.prompt"))


def _die_at(run, name):
    if any(span.name == name for span in run.spans):
        os.kill(os.getpid(), signal.SIGKILL)
    if any(span.name == f"{name}_and_service" for span in run.spans) and not os.environ.get("IS_MENDED"):
        os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
