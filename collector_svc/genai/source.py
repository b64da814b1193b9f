"""What a resource and a scope say of all their spans."""

import zlib

import msgspec

from collector_svc.genai.coerce import as_name
from collector_svc.genai.dialects import SCOPES_WITHOUT_CACHE_IN_INPUT
from collector_svc.genai.layout import Dialect
from collector_svc.otlp.records import Origin


class Source(msgspec.Struct, frozen=True, gc=False):
    scope: int = 0  # as in `Facts`
    cache_apart: bool = False  # whether input counts leave out the cache
    service: str = ""
    prompt_version: str = ""


def read_source(origin: Origin, dialect: Dialect) -> Source:
    resource = origin.resource
    return Source(
        zlib.crc32(origin.scope_name.encode()),
        origin.scope_name.startswith(SCOPES_WITHOUT_CACHE_IN_INPUT),
        as_name(resource.get("service.name")),
        as_name(dialect.layout(resource.shape).read(resource, "prompt_version")),
    )
