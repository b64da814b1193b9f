"""Rules on what an agent may do in one run, since its typical failure is a call that succeeded."""

from collector_svc.processors.invariants.processor import FAMILIES, Invariants

__all__ = ["FAMILIES", "Invariants"]
