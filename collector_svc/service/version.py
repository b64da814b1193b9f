"""Which version and which build this is."""

from importlib.metadata import version
from importlib.util import find_spec


def name_and_version() -> str:
    build = " (compiled)" if find_spec("collector_svc__mypyc") else ""
    return f"collector-svc {version('collector-svc')}{build}"
