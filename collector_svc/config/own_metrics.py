"""What the service reports about its own configuration."""

import logging
import re
from importlib.metadata import version

from collector_svc.config.model import Config
from collector_svc.genai.tags import Tag
from collector_svc.metrics.meter import FAMILIES, Meter, by_series, report
from collector_svc.metrics.registry import Registry
from collector_svc.otlp.signals import Signal
from collector_svc.processors.cost.settings import BUDGET_SPEND
from collector_svc.store.accounts import EXPORTED, RECEIVED, SAMPLED

logger = logging.getLogger(__name__)

BUDGET = FAMILIES["collector_budget_usd"]
INFO = FAMILIES["collector_info"]
KAFKA_PARTITIONS = FAMILIES["collector_kafka_partitions"]
RELOADS = FAMILIES["collector_config_reloads_total"]
RELOAD_OK = FAMILIES["collector_config_last_reload_successful"]
UNTAGGED = FAMILIES["collector_untagged_keys_total"]

_VERSION = version("collector-svc")
MAX_LOGGED_KEYS = 200
MAX_COUNTED_KEYS = 50_000
_is_plain_key = re.compile(r"[\w.<>:/-]{1,128}", re.ASCII).fullmatch


class OwnMetrics:
    def __init__(self, registry: Registry, config: Config) -> None:
        self._registry = registry
        self._config = config
        self.reload_ok = True
        self.kafka_partitions = 0 if config.kafka else None
        self._untagged: set[int] = set()
        self.untagged_names: list[str] = []  # those that the log shows
        registry.on_scrape(self._measure)
        # A counter that starts at 0 lets `increase` see its first step.
        for transport in [*config.protocols, *["kafka"] * bool(config.kafka)]:
            registry.add(RECEIVED[Signal.TRACES], (transport,), 0)
        for name in config.exporters:
            registry.add(EXPORTED[Signal.TRACES], (name,), 0)
            registry.add(SAMPLED[Signal.TRACES], (name,), 0)
        for result in ("success", "failure"):
            registry.add(RELOADS, (result,), 0)
        registry.add(UNTAGGED, amount=0)
        self._start_budgets()

    def note_kafka_partitions(self, count: int) -> None:
        self.kafka_partitions = count

    def note_reload(self, config: Config | None) -> None:
        self._config = config or self._config
        self.reload_ok = config is not None
        self._registry.add(RELOADS, ("success" if config else "failure",))
        self._start_budgets()
        if config:
            self._forget_tagged(config)

    @property
    def untagged_count(self) -> int:
        return len(self._untagged)

    def _forget_tagged(self, config: Config) -> None:
        schemas = [config.schema(policy) for policy in {each.redaction for each in config.exporters.values()}]
        for key in list(self.untagged_names):
            if all(schema.tag_of(key).tag is not Tag.UNTAGGED for schema in schemas):
                self.untagged_names.remove(key)
                self._untagged.remove(hash(key))

    def _start_budgets(self) -> None:
        self._budgets, zeros = self._config.budgets(), Meter()
        for budget in self._budgets:
            zeros.add(BUDGET_SPEND, (budget.key, budget.label), 0)
        self._registry.merge(report(by_series([zeros])))

    def note_untagged(self, keys: list[str]) -> None:
        """The keys have been masked already."""
        for key in keys:
            if hash(key) in self._untagged or len(self._untagged) >= MAX_COUNTED_KEYS:
                continue
            self._untagged.add(hash(key))
            self._registry.add(UNTAGGED)
            if len(self._untagged) <= MAX_LOGGED_KEYS and _is_plain_key(key):
                self.untagged_names.append(key)
                logger.info("new key with no tag: %s", key)
            elif len(self._untagged) <= MAX_LOGGED_KEYS:
                logger.info("new key with no tag: (not shown: it looks like data)")
            elif len(self._untagged) == MAX_LOGGED_KEYS + 1:
                logger.info(
                    "more keys with no tag are counted but not logged; `collector-svc schema FILE` lists them"
                )

    def _measure(self, meter: Meter) -> None:
        meter.add(INFO, (_VERSION, self._config.service.keys.current.id, self._config.schema().version))
        meter.add(RELOAD_OK, amount=self.reload_ok)
        if self.kafka_partitions is not None:
            meter.add(KAFKA_PARTITIONS, amount=self.kafka_partitions)
        for budget in self._budgets:
            meter.add(BUDGET, (budget.key, budget.label), budget.usd)
