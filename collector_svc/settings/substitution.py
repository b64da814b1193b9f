"""The Collector's `${env:VAR:-default}` and `${file:PATH}`."""

import os
import re
from pathlib import Path

from collector_svc.settings.errors import UserError
from collector_svc.settings.sources import read_source

_REFERENCE = re.compile(r"\$\$|\$\{([^}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?\s*([A-Za-z_]\w*)\s*(?::-(.*))?", re.DOTALL)


def substitute(text: str, directory: Path) -> str:
    return _REFERENCE.sub(lambda match: _resolve(match[1], directory), text)


def _resolve(reference: str | None, directory: Path) -> str:
    if reference is None:
        return "$"
    if reference.startswith("file:"):
        path = directory / reference.removeprefix("file:").strip()
        try:
            return read_source(path).decode("utf-8-sig").strip()
        except UserError as error:
            raise ValueError(str(error)) from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None
    variable = _VARIABLE.fullmatch(reference.strip())
    if not variable:
        raise ValueError("expected ${env:NAME}, ${env:NAME:-default} or ${file:PATH}; write $$ for a $")
    name, default = variable.groups()
    value = os.environ.get(name, default)
    if value is None:
        raise ValueError(f"the environment variable {name} is not set")
    return value
