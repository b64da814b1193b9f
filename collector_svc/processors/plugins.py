"""What a processor is, and the guard around one that another package adds."""

import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn, Protocol

from pydantic import BaseModel

from collector_svc.genai.facts import Facts, Totals
from collector_svc.genai.run import Run, Span
from collector_svc.metrics.meter import Family, Labels, Meter
from collector_svc.otlp.values import decode_value, encode_value

_is_metric_name = re.compile(r"(?!collector_|gen_ai_|__)[A-Za-z_]\w*", re.ASCII).fullmatch
_is_label_name = re.compile(r"(?!__|le$)[A-Za-z_]\w*", re.ASCII).fullmatch


class Processor(Protocol):
    # The model of its section under `processors:`. Validating it reads any file that it names,
    # and the result is pickled to the workers.
    Settings: ClassVar[type[BaseModel]]
    # Processors whose results it reads; they must stand before it in `service.pipeline`.
    after: ClassVar[tuple[str, ...]]

    def __init__(self, settings: Any) -> None: ...

    def process(self, run: Run) -> None:
        """Annotate a finished run in place. No I/O; the pipeline owns the run."""


class PluginError(Exception):
    """A plugin broke the rules of its interface. The text is logged, so it never holds span data."""


def _refuse(*_: object, **__: object) -> NoReturn:
    raise PluginError("a run cannot be changed; write attributes into span.added")


class _ReadOnlyList(list[Any]):
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> Any:
        return list, (self[:],)  # so that a copy is a plain list


class _ReadOnlyDict(dict[Any, Any]):
    update = setdefault = pop = popitem = clear = __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce__(self) -> Any:
        return dict, (self.copy(),)


class _ReadOnlyObject:
    def __init__(self, target: Any, view: "_RunView") -> None:
        self.__dict__.update(_target=target, _view=view)

    def __getattr__(self, name: str) -> Any:
        return self._view.read(self._target, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "added" or not isinstance(self._target, Span):
            _refuse()
        self._view.annotations[id(self._target)] = value

    def __deepcopy__(self, _: object = None) -> Any:
        return self  # it cannot change, so it serves as its own copy

    __copy__ = __deepcopy__
    __class__ = property(lambda self: type(self._target))

    def __contains__(self, key: object) -> bool:
        return key in self._target


def _check_measurement(family: Family, labels: Labels, number: float) -> None:
    """Refuses what would otherwise fail later, outside the plugin's call, or give a wrong figure."""
    if family.kind not in ("counter", "histogram"):
        raise PluginError("a run can add to a counter or a histogram, but cannot set a gauge")
    if not (_is_metric_name(family.name) and all(map(_is_label_name, family.labels))):
        raise PluginError("a metric needs valid names, which do not start with collector_ or gen_ai_")
    if [type(label) for label in labels] != [str] * len(family.labels):
        raise PluginError("a measurement needs one string for each label")
    if not math.isfinite(number) or (family.kind == "counter" and number < 0):
        raise PluginError("a measurement must be a finite number, and a counter cannot fall")


class _RunView:
    """One call's view of a run. An object always gets the same wrapper, so `span is run.head` works."""

    def __init__(self, not_yet_known: Mapping[str, str]) -> None:
        self.annotations: dict[int, Any] = {}  # what each span's `added` is to become, by the span's identity
        self.meter = Meter()
        self._not_yet_known = not_yet_known
        self._wrappers: dict[int, tuple[object, object]] = {}  # holding the object keeps its id from reuse

    def read(self, target: Any, name: str) -> Any:
        if isinstance(target, Span) and name == "added":
            if id(target) not in self.annotations:
                self.annotations[id(target)] = decode_value(encode_value(target.added))
            return self.annotations[id(target)]
        if isinstance(target, (Totals, Facts)) and (later := self._not_yet_known.get(name)):
            raise PluginError(
                f"it reads {name} before {later} has run; list it after {later} in service.pipeline"
            )
        value = getattr(target, name)
        return self.meter if isinstance(value, Meter) else self.wrap(value)

    def wrap(self, value: Any) -> Any:
        if value is None or isinstance(value, (str, bytes, int, float)) or callable(value):
            return value
        if id(value) not in self._wrappers:
            self._wrappers[id(value)] = value, self._new_wrapper(value)
        return self._wrappers[id(value)][1]

    def _new_wrapper(self, value: Any) -> object:
        if isinstance(value, list):
            return _ReadOnlyList(map(self.wrap, value))
        if isinstance(value, dict):
            return _ReadOnlyDict({key: self.wrap(item) for key, item in value.items()})
        if isinstance(value, (set, frozenset)):
            return frozenset(value)
        return tuple(map(self.wrap, value)) if isinstance(value, tuple) else _ReadOnlyObject(value, self)


def run_plugin(plugin: Processor, not_yet_known: Mapping[str, str], run: Run) -> None:
    """`not_yet_known` names, for each fact or total, the later processor that will set it."""
    view = _RunView(not_yet_known)
    plugin.process(view.wrap(run))
    for span in run.spans:
        if id(span) in view.annotations:
            try:
                # The copy holds only what OTLP can carry, and nothing that the plugin can still reach.
                added: Any = decode_value(encode_value(dict(view.annotations[id(span)])))
            except (TypeError, AttributeError):
                raise PluginError("span.added takes string keys, and text, numbers, lists and maps") from None
            span.added.clear()
            span.added.update(added)
    for family, labels, number in view.meter.measurements:
        _check_measurement(family, labels, number)
        run.meter.add(family, tuple(labels), float(number))
