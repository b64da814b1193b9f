"""What Phoenix, Langfuse and Weave each expect of an OTLP exporter."""

import base64
from collections.abc import Container
from dataclasses import dataclass, field

from collector_svc.settings.yaml_file import read_packaged


@dataclass(frozen=True)
class Preset:
    transports: list[str]
    base_path: str  # what stands before /v1/traces
    credentials: list[str]  # the settings that make up its `key_header`
    needs_credentials: bool
    encodings: list[str]
    compressions: list[str]
    headers: dict[str, str] = field(default_factory=dict)
    key_header: str = "authorization"
    # The keys that it adds to the standard one of a count.
    added_to: dict[str, str] = field(default_factory=dict)

    def check(self, name: str, transport: str, credentials: list[str], headers: Container[str]) -> None:
        wanted, has_own_header = " and ".join(self.credentials), self.key_header in headers
        if transport not in self.transports:
            raise ValueError(f"{name} does not take {transport}; use an otlp_{self.transports[0]} exporter")
        if credentials and has_own_header:
            raise ValueError(f"give either {wanted} or the {self.key_header} header, not both")
        if self.needs_credentials and not has_own_header and len(credentials) < len(self.credentials):
            raise ValueError(f"{name} needs {wanted}")

    def check_body(self, name: str, encoding: str, compression: str | None) -> None:
        if encoding not in self.encodings:
            raise ValueError(f"{name} does not take {encoding}; leave encoding out")
        if compression and compression not in self.compressions:
            raise ValueError(f"{name} does not take {compression}; use gzip")

    def authorization(self, values: list[str]) -> str:
        if len(values) == 1:
            return f"Bearer {values[0]}" if self.key_header == "authorization" else values[0]
        return "Basic " + base64.b64encode(":".join(values).encode()).decode()


PRESETS = {name: Preset(**given) for name, given in read_packaged(__package__, "presets.yaml").items()}
