"""The `service` section."""

import functools
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, SecretStr

from collector_svc.pipeline.assembly import RunSettings
from collector_svc.settings.keys import Key, Keys, default_secret
from collector_svc.settings.network import Address, Listener
from collector_svc.settings.types import AnyCase, ConfigPath, Duration, Names, OneOrMany, Section
from collector_svc.store.limits import Limits


class MetricsSettings(Section):
    endpoint: Listener = Address("127.0.0.1", 9464)
    """Serves `/metrics`, `/healthz` and `/readyz`."""


class LogSettings(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    """No level logs span data or secrets."""
    format: Annotated[Literal["plain", "json"], AnyCase] = "plain"
    """Logs go to standard error."""


class ServiceSettings(Section):
    pipeline: Names | None = None
    """The processors, in order. By default cost, errors, invariants, any added ones, sampling, redaction."""
    state_dir: ConfigPath = Field(default=Path("state"), validate_default=True)
    """Holds the encrypted store."""
    secret: SecretStr | None = None
    """Yields the keys for hashing and for the store. By default `$COLLECTOR_SECRET`, else a generated one."""
    previous_secrets: Annotated[list[SecretStr], OneOrMany] = Field(default_factory=list)
    """Earlier secrets: what was stored under them still opens, and `hash` prints their pseudonyms too."""
    workers: Annotated[int, Field(ge=1, le=64)] = 1
    """Processes that run the pipeline. Runs are shared out by trace id."""
    drain_timeout: Duration = 20.0
    """How long a shutdown may take. What is not delivered by then stays in the store."""
    runs: RunSettings = Field(default_factory=RunSettings)
    limits: Limits = Field(default_factory=Limits)
    metrics: MetricsSettings = Field(default_factory=MetricsSettings)
    logs: LogSettings = Field(default_factory=LogSettings)

    @functools.cached_property
    def keys(self) -> Keys:
        """May create the user's secret file, so commands that need no key leave it alone."""
        secret = (self.secret and self.secret.get_secret_value().strip()) or default_secret()
        previous = [each.get_secret_value().strip() for each in self.previous_secrets]
        return Keys(Key.from_secret(secret), tuple(Key.from_secret(each) for each in previous if each))
