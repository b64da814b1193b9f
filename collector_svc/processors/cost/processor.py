"""The cost processor: writes each call's cost or why it has none, and adds up the spend."""

from typing import ClassVar

from collector_svc.dialects.standard_keys import (
    COST,
    COST_SOURCE,
    KEY_OF,
    PRICE_VERSION,
    REPORTED_COST,
    SKIPPED,
)
from collector_svc.genai.coerce import as_name, attribute_or_member, holder_of, spelled
from collector_svc.genai.facts import MODEL_KINDS, OTHER_RUN, ROLLUP, Doubt
from collector_svc.genai.run import Run, RunIndex, Span
from collector_svc.genai.units import UNITS
from collector_svc.metrics.meter import FAMILIES
from collector_svc.otlp.records import origin_cache
from collector_svc.otlp.values import Attributes
from collector_svc.processors.cost.price_book import PriceBook
from collector_svc.processors.cost.rates import Price, round_usd
from collector_svc.processors.cost.settings import PROMPT_VERSION, CostSettings, budget_family, families_for
from collector_svc.processors.errors.signatures import was_turned_down
from collector_svc.processors.run_metrics import ModelLabels

Inherited = dict[bytes, dict[str, str]]

EVALUATION_COST = FAMILIES["collector_evaluation_cost_usd_total"]

_PROVIDER = KEY_OF["provider"]

_UNITS_IN_DOUBT = {
    Doubt.COUNT_MISSING: ("output",),
    Doubt.CACHE_MISSING: ("cache_read",),
    Doubt.CACHED_MEDIA: ("cache_read_audio", "cache_read_image"),
}
# A library that reports a cost works it out from the same counts, or repeats it as it does them.
_OF_ANY_COST = (Doubt.OWN_COUNTS, Doubt.COUNT_MISSING, Doubt.CUMULATIVE, Doubt.INFERRED)


class Groups:
    def __init__(self, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._holders = {*keys, *map(holder_of, keys)}
        self._by_agent = KEY_OF["agent"] in keys
        self._of_resource = origin_cache(lambda origin: tuple(_text(origin.resource, key) for key in keys))

    def inherit(self, run: Run) -> Inherited:
        """By span id, the values that a span or its ancestors give. Notes its own in its facts."""
        keys, any_found = self._keys, bool(run.earlier)
        for span in run.records:
            if self._by_agent or not span.attributes.shape.positions.keys().isdisjoint(self._holders):
                own = {key: text for key in keys if (text := _text(span.attributes, key))}
                if self._by_agent and span.facts.agent:
                    own[KEY_OF["agent"]] = span.facts.agent
                span.facts.groups = own or None
                any_found = True
        inherited: Inherited = {}
        if any_found:
            for facts, parent in run.index.tree.links:
                above = inherited.get(parent.span_id) if parent else None
                if values := (above | facts.groups if above and facts.groups else above or facts.groups):
                    inherited[facts.span_id] = values
        return inherited

    def values(self, span: Span, inherited: Inherited) -> tuple[str, ...]:
        defaults = self._of_resource[span.origin]
        found = inherited.get(span.facts.span_id)
        return tuple(map(found.get, self._keys, defaults)) if found else defaults


def _text(attributes: Attributes, key: str) -> str:
    return as_name(spelled(attribute_or_member(attributes, key)))


class Cost:
    Settings: ClassVar[type[CostSettings]] = CostSettings
    after: ClassVar[tuple[str, ...]] = ()
    results: ClassVar[tuple[str, ...]] = (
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
            _remove_upstream_pricing(span)
        inherited = self._groups.inherit(run)
        if index.model_spans:
            self._price_calls(run, inherited)
        if head := run.head:
            self._write_totals(run, head, inherited)

    def _price_calls(self, run: Run, inherited: Inherited) -> None:
        index, spans = run.index, run.index.model_spans
        unpriced = run.totals.unpriced_calls > 0
        for span in spans:
            facts = span.facts
            facts.provider, price = self._book.find(facts, run.now)
            if _PROVIDER in span.added:
                span.added[_PROVIDER] = facts.provider
            if price:
                facts.price_entry = price.entry
            if not facts.repeat:
                _bill(span, price)
                unpriced = unpriced or facts.cost is None
            elif (holder := index.counted_on.get(facts.span_id)) and holder.cost is None:
                # Its tokens were counted on a span that could not be priced, and this one may be.
                _bill(span, price)
                facts.unpriced = ""
                if facts.cost is not None and holder.unpriced:
                    index.priced_later.append(holder)
        if unpriced:
            _fall_back_on_reported_totals(index)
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
            _mark_unbilled(span)
            if facts.repeat and not facts.unpriced:
                return
        model = self._models.label(facts.model, facts)
        groups = self._groups.values(span, inherited)
        labels = (facts.provider, model, facts.prompt_version, *groups)
        add, (cost, tokens, unpriced, estimated, estimated_cost) = run.meter.add, self._families
        if facts.evaluates:
            if facts.cost is not None:
                add(EVALUATION_COST, (facts.provider, model), facts.cost)
            elif facts.unpriced:
                add(unpriced, (*labels, facts.unpriced))
            return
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


def _fall_back_on_reported_totals(index: RunIndex) -> None:
    """Bills the innermost roll-up that reports a cost, where nothing beneath it could be priced."""
    tree, rollups = index.tree, (span for span in index.model_spans if span.facts.repeat == ROLLUP)
    totals = {span.span_id: span for span in rollups if span.facts.reported_cost}
    if not totals:
        return
    unpriced = {facts.span_id for facts, _ in tree.links if facts.unpriced}
    priced = {facts.span_id for facts, _ in tree.links if facts.cost is not None}
    billed = (totals.keys() & tree.ancestors(unpriced)) - tree.ancestors(priced)
    billed -= tree.ancestors(billed)
    for span_id in billed:
        _bill(totals[span_id], None)
    for span_id in tree.descendants(billed):
        if span_id in index.earlier:
            index.priced_later.append(tree.by_id[span_id])
        else:
            tree.by_id[span_id].unpriced = ""


def _remove_upstream_pricing(span: Span) -> None:
    for prefix in ("cost.", "run.cost", "run.unpriced_calls", "run.estimated_calls"):
        span.remove_upstream(f"collector.{prefix}")
    if COST in span.attributes:
        span.added[COST] = None


def _bill(span: Span, price: Price | None) -> None:
    facts, added = span.facts, span.added
    usage, reported = facts.usage, facts.reported_cost
    is_one_call = facts.kind in MODEL_KINDS
    counts = usage.counts() if usage else {}
    computed = price.of_counts(counts, is_one_call) if price and usage else None
    if price and usage and computed is not None and (price.own or reported is None):
        added[COST] = facts.cost = computed
        facts.estimated = _doubt_that_matters(facts.doubt, price) or price.guess_about(counts, is_one_call)
        added[COST_SOURCE] = "computed"
        added[PRICE_VERSION] = price.version
        if reported is not None:
            added[REPORTED_COST] = reported
    elif reported is not None:
        added[COST] = facts.cost = reported
        added[COST_SOURCE] = "reported"
        facts.estimated = facts.doubt if facts.doubt in _OF_ANY_COST else ""
    elif usage and not price:
        facts.unpriced = "unknown_model" if facts.model else "no_model"
    # An instance upstream may have joined it to its call by an id that was in the content.
    elif usage or not (SKIPPED in span.attributes or was_turned_down(span)):
        facts.unpriced = "no_usage"
    if facts.estimated:
        added["collector.cost.estimated"] = facts.estimated


def _doubt_that_matters(doubt: str, price: Price) -> str:
    """One about the counts does only if its answer would change the cost."""
    return doubt if doubt and any(map(price.charges_for, _UNITS_IN_DOUBT.get(doubt, UNITS))) else price.doubt


def _mark_unbilled(span: Span) -> None:
    facts, added = span.facts, span.added
    if facts.unpriced:
        added["collector.cost.unpriced"] = facts.unpriced
    if facts.repeat and (facts.repeat == OTHER_RUN or not facts.unpriced):
        added[SKIPPED] = facts.repeat
    if COST in span.attributes:
        # Backends add this attribute up, and would take a zero for a free call.
        added[COST] = None
        if facts.reported_cost is not None:
            added[REPORTED_COST] = facts.reported_cost
