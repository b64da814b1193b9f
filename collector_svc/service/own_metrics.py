"""What the service reports about its own configuration."""

import logging
import re
from importlib.metadata import version

from collector_svc.metrics.meter import Family, Meter
from collector_svc.metrics.registry import Registry
from collector_svc.pipeline.blueprint import DEFAULT_POLICY
from collector_svc.processors.redaction.output import Payload
from collector_svc.processors.redaction.schema import Schema
from collector_svc.service.config import Config
from collector_svc.store.accounts import EXPORTED, RECEIVED, SAMPLED

logger = logging.getLogger(__name__)

INFO = Family(
    "collector_info",
    "gauge",
    "Always 1. Replicas that should agree on pseudonyms must show the same key id.",
    ("version", "key_id", "schema_version"),
)
RELOADS = Family("collector_config_reloads_total", "counter", "Reloads, by success or failure.", ("result",))
RELOAD_OK = Family(
    "collector_config_last_reload_successful", "gauge", "0 while the files differ from the config in force."
)
UNTAGGED = Family("collector_untagged_keys_total", "counter", "Distinct attribute keys met that have no tag.")

MAX_LOGGED_KEYS = 200
MAX_COUNTED_KEYS = 50_000
_is_plain_key = re.compile(r"[\w.<>:/-]{1,128}", re.ASCII).fullmatch


class OwnMetrics:
    def __init__(self, registry: Registry, config: Config) -> None:
        self._registry = registry
        self._config = config
        self._reload_ok = True
        self._untagged: set[int] = set()
        registry.on_scrape(self._measure)
        # A counter that starts at 0 lets `increase` see its first step.
        for transport in config.protocols:
            registry.add(RECEIVED[Payload.TRACES], (transport,), 0)
        for name in config.exporters:
            registry.add(EXPORTED[Payload.TRACES], (name,), 0)
            registry.add(SAMPLED[Payload.TRACES], (name,), 0)
        for result in ("success", "failure"):
            registry.add(RELOADS, (result,), 0)
        registry.add(UNTAGGED, amount=0)

    def note_reload(self, config: Config | None) -> None:
        self._config = config or self._config
        self._reload_ok = config is not None
        self._registry.add(RELOADS, ("success" if config else "failure",))

    def note_untagged(self, keys: list[str]) -> None:
        """The keys have been masked already."""
        for key in keys:
            if hash(key) in self._untagged or len(self._untagged) >= MAX_COUNTED_KEYS:
                continue
            self._untagged.add(hash(key))
            self._registry.add(UNTAGGED)
            if len(self._untagged) <= MAX_LOGGED_KEYS:
                logger.info(
                    "new key with no tag: %s",
                    key if _is_plain_key(key) else "(not shown: it looks like data)",
                )
            elif len(self._untagged) == MAX_LOGGED_KEYS + 1:
                logger.info(
                    "more keys with no tag are counted but not logged; `collector-svc schema FILE` lists them"
                )

    def _measure(self, meter: Meter) -> None:
        schema = Schema(self._config.redactions[DEFAULT_POLICY])
        meter.add(INFO, (_VERSION, self._config.service.keys.current.id, schema.version))
        meter.add(RELOAD_OK, amount=self._reload_ok)


_VERSION = version("collector-svc")
