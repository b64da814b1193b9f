"""Puts each failure, and each run, in one of five categories; checks structured output on the way."""

from collector_svc.processors.errors.families import FAMILIES
from collector_svc.processors.errors.processor import Errors

__all__ = ["FAMILIES", "Errors"]
