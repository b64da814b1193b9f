"""Finds the running service that a command is to ask."""

import logging
from contextlib import suppress
from pathlib import Path

from collector_svc.config.loading import Config, load_config
from collector_svc.config.service_settings import ServiceSettings
from collector_svc.inspect.live.messages import SOCKET_NAME
from collector_svc.settings.errors import UserError
from collector_svc.settings.sources import substitute
from collector_svc.settings.validation import validate
from collector_svc.settings.yaml_file import YamlFile, read_yaml

logger = logging.getLogger(__name__)


def find_service(path: Path | None) -> tuple[Path, Config | None]:
    """Its state directory, and the config if that can be loaded.

    A service outlives a bad edit, and may have variables that this shell lacks. It must answer all the same.
    """
    try:
        config = load_config(path)
    except UserError as error:
        state_dir = _state_dir_in(path) if path and path.is_file() else None
        if not state_dir:
            raise
        if not (state_dir / SOCKET_NAME).exists():
            raise UserError(
                f"no service is running in {state_dir}, and the config cannot be loaded here:\n{error}"
            ) from None
        logger.warning(
            "Asking the service in %s, although the config cannot be loaded here: %s", state_dir, error
        )
        return state_dir, None
    return config.service.state_dir, config


def _state_dir_in(path: Path) -> Path | None:
    """The default, if the file is not even YAML."""
    file = YamlFile(path)
    with suppress(UserError):
        file = read_yaml(path)
    try:
        match file.data:
            case {"service": {"state_dir": given}}:
                section = {"state_dir": substitute(str(given), path.absolute().parent)}
            case _:
                section = {}
        return validate(ServiceSettings, section, file).state_dir
    except (UserError, ValueError):
        return None
