"""Bases for the worker's small records. mypyc drops a class's keywords, but a base that it does not compile keeps them.

None is tracked by the collector of cycles, so none may be part of one.
"""

from typing import dataclass_transform

from msgspec import Struct


class Mutable(Struct, gc=False):
    pass


@dataclass_transform(frozen_default=True)
class Frozen(Struct, frozen=True, gc=False):
    pass


@dataclass_transform(frozen_default=True)
class FrozenWithIdentity(Struct, frozen=True, eq=False, gc=False):
    pass
