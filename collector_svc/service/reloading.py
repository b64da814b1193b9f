"""Notices when the config should be read again, and says whether the new one can be taken on live."""

import asyncio
import contextlib
from pathlib import Path

from collector_svc.config.loading import load_config
from collector_svc.config.model import Config
from collector_svc.settings.errors import UserError
from collector_svc.settings.yaml_file import Sources, digests, noting_sources

POLL_SECONDS = 1.0
STILL_SECONDS = 0.25


class ConfigSource:
    """Files are compared by content, which also sees a ConfigMap's swap of symbolic links."""

    def __init__(self, path: Path | None, forward: str | None) -> None:
        self._path = path
        self._forward = forward
        self._sources: Sources = {}
        self.requested = asyncio.Event()

    def load(self) -> Config:
        # A bad file is watched too, so that it is tried again when it changes and not before.
        with noting_sources() as self._sources:
            return load_config(self._path, self._forward)

    async def changed(self) -> None:
        seen = self._sources
        while not self.requested.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS if seen == self._sources else STILL_SECONDS):
                    await self.requested.wait()
            before, seen = seen, await asyncio.to_thread(digests, self._sources)
            # Half of a file that is still being written may be valid, and hide less than the whole.
            if seen != self._sources and seen == before:
                break
        self.requested.clear()


def check_reloadable(old: Config, new: Config) -> None:
    def fixed(config: Config) -> dict[str, object]:
        service = config.service
        return {
            "a listener": {
                name: (each.endpoint, each.max_request_size, each.tls and bool(each.tls.client_ca_file))
                for name, each in config.protocols.items()
            },
            "whether there is a Kafka receiver": bool(config.kafka),
            "service.state_dir": service.state_dir,
            "service.workers": service.workers,
            "service.limits": service.limits,
            "service.metrics": service.metrics,
        }

    for (what, before), after in zip(fixed(old).items(), fixed(new).values(), strict=True):
        if before != after:
            raise UserError(f"a change to {what} needs a restart")
