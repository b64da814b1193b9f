"""Prices each real model call once, and adds up the run."""

from collector_svc.processors.cost.families import FAMILIES
from collector_svc.processors.cost.processor import Cost

__all__ = ["FAMILIES", "Cost"]
