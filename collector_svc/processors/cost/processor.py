"""The cost processor."""

from typing import ClassVar

from collector_svc.cache import Cache
from collector_svc.dialects.standard_keys import KEY_OF
from collector_svc.genai.coerce import as_name, spelled
from collector_svc.genai.facts import (
    ROLLUP,
)
from collector_svc.genai.index import RunIndex, Tree
from collector_svc.genai.members import attribute_or_member, holder_of
from collector_svc.genai.run import Run
from collector_svc.genai.span import Span
from collector_svc.otlp.records import MAX_CACHED_ORIGIN_BYTES, Origin
from collector_svc.otlp.values import Value
from collector_svc.processors.cost.billing import bill, mark_unbilled, remove_upstream_pricing
from collector_svc.processors.cost.families import PROMPT_VERSION, budget_family, families_for
from collector_svc.processors.cost.price_book import PriceBook
from collector_svc.processors.cost.rates import round_usd
from collector_svc.processors.cost.settings import CostSettings
from collector_svc.processors.model_labels import ModelLabels

Inherited = dict[bytes, dict[str, str]]


class Groups:
    def __init__(self, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._holders = {*keys, *map(holder_of, keys)}
        self._by_agent = KEY_OF["agent"] in keys
        self._of_resource = Cache[Origin, tuple[str, ...]](
            lambda origin: tuple(_text(attribute_or_member(origin.resource, key)) for key in keys),
            MAX_CACHED_ORIGIN_BYTES,
            lambda origin, _: origin.size,
        )

    def inherit(self, run: Run, tree: Tree) -> Inherited:
        """By span id, the values that a span or its ancestors give. Notes its own in its facts."""
        keys, any_found = self._keys, bool(run.earlier)
        for span in run.records:
            if self._by_agent or not span.attributes.shape.positions.keys().isdisjoint(self._holders):
                own = {
                    key: text for key in keys if (text := _text(attribute_or_member(span.attributes, key)))
                }
                if self._by_agent and span.facts.agent:
                    own[KEY_OF["agent"]] = span.facts.agent
                span.facts.groups = own or None
                any_found = True
        inherited: Inherited = {}
        if any_found:
            for facts, parent in tree.links:
                above = inherited.get(parent.span_id) if parent else None
                if values := (above | facts.groups if above and facts.groups else above or facts.groups):
                    inherited[facts.span_id] = values
        return inherited

    def values(self, span: Span, inherited: Inherited) -> tuple[str, ...]:
        defaults = self._of_resource[span.origin]
        found = inherited.get(span.facts.span_id)
        return tuple(map(found.get, self._keys, defaults)) if found else defaults


def _text(value: Value) -> str:
    return as_name(spelled(value))


_PROVIDER = KEY_OF["provider"]


class Cost:
    Settings: ClassVar[type[CostSettings]] = CostSettings
    after: ClassVar[tuple[str, ...]] = ()
    results = (
        *("cost", "unpriced", "estimated", "price_entry", "groups"),
        *("priced_calls", "unpriced_calls", "estimated_calls"),
    )

    def __init__(self, settings: CostSettings) -> None:
        # The prompt version is always a label, and is read in any dialect.
        self._keys = tuple(key for key in settings.group_by if key != PROMPT_VERSION)
        self._by_prompt = PROMPT_VERSION in settings.group_by
        self._book = PriceBook(settings.price_file, settings.newer_list)
        self._groups = Groups(self._keys)
        self._families = families_for(self._keys)
        self._budgets = [(key, budget_family(key), set(names)) for key, names in settings.budgets.items()]
        self._models = ModelLabels()

    def describe(self) -> str:
        """Which prices are in use."""
        return self._book.describe()

    def process(self, run: Run) -> None:
        index = run.index
        if not (run.spans or index.model_spans):
            return
        for span in index.processed_upstream:
            remove_upstream_pricing(span)
        inherited = self._groups.inherit(run, index.tree)
        if index.model_spans:
            self._price_calls(run, index, inherited)
        if head := run.head:
            self._write_totals(run, head, inherited)

    def _price_calls(self, run: Run, index: RunIndex, inherited: Inherited) -> None:
        spans = index.model_spans
        unpriced = run.totals.unpriced_calls > 0
        for span in spans:
            facts = span.facts
            facts.provider, price = self._book.find(facts, run.now)
            if _PROVIDER in span.added:
                span.added[_PROVIDER] = facts.provider
            if price:
                facts.price_entry = price.entry
            if not facts.repeat:
                bill(span, price)
                unpriced = unpriced or facts.cost is None
            elif (holder := index.counted_on.get(facts.span_id)) and holder.cost is None:
                # Its tokens were counted on a span that could not be priced, and this one may be.
                bill(span, price)
                facts.unpriced = ""
                if facts.cost is not None and holder.unpriced:
                    index.priced_later.append(holder)
        if unpriced:
            _fall_back_on_reported_totals(spans, index)
        for span in spans:
            self._record(run, span, inherited)
        for facts in index.priced_later:
            if facts.unpriced:
                facts.unpriced = ""
                run.totals.unpriced_calls -= 1
        run.totals.cost = round_usd(run.totals.cost)

    def _record(self, run: Run, span: Span, inherited: Inherited) -> None:
        facts = span.facts
        if facts.cost is None:
            mark_unbilled(span)
            if facts.repeat and not facts.unpriced:
                return
        model = self._models.label(facts.response_model or facts.request_model, facts)
        groups = self._groups.values(span, inherited)
        labels = (facts.provider, model, facts.prompt_version, *groups)
        add, (cost, tokens, unpriced, estimated, estimated_cost) = run.meter.add, self._families
        if facts.cost is not None:
            run.totals.cost += facts.cost
            run.totals.priced_calls += 1
            add(cost, labels, facts.cost)
            for key, family, names in self._budgets:
                name = facts.prompt_version if key == PROMPT_VERSION else groups[self._keys.index(key)]
                if name in names:
                    add(family, (key, name), facts.cost)
            if facts.estimated:
                run.totals.estimated_calls += 1
                add(estimated, (*labels, facts.estimated))
                add(estimated_cost, labels, facts.cost)
        elif facts.unpriced:
            run.totals.unpriced_calls += 1
            add(unpriced, (*labels, facts.unpriced))
        if (usage := facts.usage) and not facts.repeat:
            tokens_in, tokens_out = usage.billed()
            add(tokens, (*labels, "input"), tokens_in - usage.cache_read - usage.cache_write)
            if tokens_out:
                add(tokens, (*labels, "output"), tokens_out)
            if usage.cache_read:
                add(tokens, (*labels, "cache_read"), usage.cache_read)
            if usage.cache_write:
                add(tokens, (*labels, "cache_write"), usage.cache_write)

    def _write_totals(self, run: Run, head: Span, inherited: Inherited) -> None:
        totals = run.totals
        totals.groups = dict(zip(self._keys, self._groups.values(head, inherited), strict=True))
        if self._by_prompt:
            totals.groups[PROMPT_VERSION] = totals.prompt_version
        if totals.unpriced_calls:
            head.added["collector.run.unpriced_calls"] = totals.unpriced_calls
        if totals.estimated_calls:
            head.added["collector.run.estimated_calls"] = totals.estimated_calls
        # With nothing priced, the cost is zero only if nothing is unknown.
        if totals.priced_calls or (totals.model_calls and not totals.unpriced_calls):
            head.added["collector.run.cost"] = totals.cost


def _fall_back_on_reported_totals(spans: list[Span], index: RunIndex) -> None:
    """Bills a roll-up's reported cost where nothing beneath it could be priced."""
    totals = {
        span.facts.span_id: span for span in spans if span.facts.repeat == ROLLUP and span.facts.reported_cost
    }
    priced: set[bytes] = set()  # spans with a cost on or beneath them
    unknown: set[bytes] = set()  # spans with an unpriced call beneath them
    billed: set[bytes] = set()
    for facts, parent in reversed(index.tree.links):
        if facts.span_id in totals and facts.span_id in unknown and facts.span_id not in priced:
            bill(totals[facts.span_id], None)
            billed.add(facts.span_id)
        if parent and (facts.unpriced or facts.span_id in unknown):
            unknown.add(parent.span_id)
        if parent and (facts.cost is not None or facts.span_id in priced):
            priced.add(parent.span_id)
    if not billed:
        return
    for facts, parent in index.tree.links:
        if parent and parent.span_id in billed:
            billed.add(facts.span_id)
            if facts.span_id in index.earlier:
                index.priced_later.append(facts)
            else:
                facts.unpriced = ""
