"""Finds and masks personal data in text. Knows nothing of spans."""

from collector_svc.pii.findings import DETECTOR_FAILURE, Finding, Masked
from collector_svc.pii.known_values import KnownValues
from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings

__all__ = ["DETECTOR_FAILURE", "DetectionSettings", "Finding", "KnownValues", "Masked", "Masker"]
