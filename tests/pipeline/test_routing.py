import random
from itertools import permutations

import pytest

from collector_svc.otlp.signals import Signal
from collector_svc.settings.errors import UserError
from tests.support.offline import config_from
from tests.support.spans import attributes, chat, log, pairs, span
from tests.support.world import World

EU = 'run.resource["region"] == "eu"'
NONE_BY_CHANCE = {"sampling": {"probability": 0, "first_per_deployment": 0}}


@pytest.fixture
def world_with(tmp_path):
    def make(processors=None, **exporters):
        backends = {
            f"otlp_http/{name}": {"endpoint": "http://127.0.0.1:1"} | each for name, each in exporters.items()
        }
        archive = {"archive": {"path": str(tmp_path / "archive"), "when": EU}} if "eu" in exporters else {}
        return World(tmp_path, config_from({"exporters": backends | archive, "processors": processors or {}}))

    return make


def got(world, name):
    return world.by_exporter[f"otlp_http/{name}"]


def is_balanced(world, name, noun="spans"):
    exporter = {"exporter": f"otlp_http/{name}"}
    came = world.metric(f"collector_{noun}_received_total") + world.metric(
        f"collector_{noun}_revived_total", **exporter
    )
    went = sum(
        world.metric(f"collector_{noun}_{how}_total", **exporter) for how in ("sampled_out", "dropped")
    )
    return came == went + sum(hasattr(each, "name") == (noun == "spans") for each in got(world, name))


def test_a_run_goes_where_its_root_was_chosen_for_late_and_after_a_restart(world_with):
    world, root = world_with(eu={"when": EU}, us={"when": 'run.resource["region"] != "eu"'}), span()
    world.send(root, resource={"region": "eu"})
    world.wait(7)
    world.restart()
    world.send(span(parent=root), resource={"region": "us"})
    world.send(log("text", of=root), resource={"region": "us"})
    world.wait(7)
    assert (len(got(world, "eu")), got(world, "us")) == (3, [])
    assert all(is_balanced(world, name, noun) for name in ("eu", "us") for noun in ("spans", "log_records"))


def test_data_outside_any_run_and_summaries_go_by_the_rule_too(world_with):
    world = world_with(
        eu={"when": EU}, healthy={"when": "!run.error"}, shop={"when": 'run.service == "shop"'}
    )
    for region in ("eu", "us"):
        world.send(
            log("text"),
            log(None, {"model": "gpt-4o", "input_tokens": 5, "output_tokens": 5}),
            resource={"region": region},
        )
    world.wait(7)
    assert [len(got(world, name)) for name in ("eu", "healthy", "shop")] == [2, 0, 4]
    assert sum(hasattr(each, "decided_us") for each in world.by_exporter["archive"]) == 1
    assert is_balanced(world, "eu", "log_records")


def test_a_run_that_no_exporter_wants_is_counted_once(world_with):
    world, root = world_with(a={"when": EU}, b={"when": 'run.resource["region"] != "eu"'}), span()
    for each in (root, span(parent=root)):
        world.send(each)
        world.wait(7)
    assert not world.spans and world.metric("collector_runs_unrouted_total") == 1 and is_balanced(world, "a")


def test_a_run_that_is_brought_back_is_chosen_for_as_a_whole(world_with):
    world, root = (
        world_with(NONE_BY_CHANCE, failed={"when": "run.error"}, fine={"when": "!run.error"}),
        span(),
    )
    for each in (root, span(parent=root, error="x")):
        world.send(each)
        world.wait(7)
    assert (len(got(world, "failed")), got(world, "fine")) == (2, []) and is_balanced(world, "fine")


def test_genai_spans_hang_from_their_nearest_genai_ancestor_or_the_root(world_with):
    world, root = world_with(llm={"spans": "genai"}, all={}), span(end=9)
    plain = span(parent=root)
    outer = chat(parent=plain)
    inner = chat(parent=(between := span(parent=outer)))
    world.send(root, plain, outer, between, inner, span(name="health check"))
    world.wait(7)
    parents = {each.span_id: each.parent_span_id for each in got(world, "llm")}
    assert parents == {root.span_id: b"", outer.span_id: root.span_id, inner.span_id: outer.span_id}
    assert len(got(world, "all")) == 6 and is_balanced(world, "llm")


def test_no_order_of_arrival_leaves_a_genai_span_without_its_parent(world_with):
    world, chance = world_with(llm={"spans": "genai"}), random.Random(1)
    for _ in range(60):
        spans = [span(end=9)]
        for _ in range(6):
            spans.append(chance.choice([span, span, chat])(parent=chance.choice(spans)))
        chance.shuffle(spans)
        for start in range(0, 7, step := chance.randint(1, 4)):
            world.send(*spans[start : start + step])
            world.wait(301)
        left = {
            each.span_id: each.parent_span_id
            for each in got(world, "llm")
            if each.trace_id == spans[0].trace_id
        }
        assert left.keys() >= {each.span_id for each in spans if each.name.startswith("chat")}
        assert set(left.values()) <= {b"", *left}
    assert is_balanced(world, "llm")


def test_metrics_are_routed_by_their_resource(world_with):
    world = world_with(a={"when": EU}, b={"when": 'run.service == "nobody"'})
    for region in ("eu", "us"):
        resource = {"attributes": pairs({"region": region})}
        metrics = [{"name": "jobs", "gauge": {"data_points": [{"as_int": 1, "time_unix_nano": 5}]}}]
        world.accept(
            Signal.METRICS.request(
                resource_metrics=[{"resource": resource, "scope_metrics": [{"metrics": metrics}]}]
            )
        )
    world.wait(7)
    assert (len(got(world, "a")), got(world, "b")) == (1, [])
    assert world.metric("collector_data_points_dropped_total", reason="not_routed") == 3


def test_a_choice_that_was_made_without_the_root_does_not_bind_it(world_with):
    world, root = world_with(a={"when": EU}, rest={"when": '!("region" in run.resource)'}), span()
    for item, resource in ((span(parent=root), {}), (root, {"region": "eu"}), (span(parent=root), {})):
        world.send(item, resource=resource)
        world.wait(301)
    assert [len(got(world, name)) for name in ("a", "rest")] == [3, 0]


def test_an_exporter_that_is_added_later_gets_no_more_of_a_run(world_with):
    rule = {"when": '"tenant" in run.attributes'}
    world, root = world_with(a=rule), span({"tenant": "x"})
    world.send(root)
    world.wait(7)
    world.database.close()
    world = world_with(a=rule, rest={"when": '!("tenant" in run.attributes)'})
    world.send(span(parent=root))
    world.wait(7)
    assert (len(got(world, "a")), got(world, "rest")) == (1, [])


def test_an_archive_that_wants_a_run_only_once_it_has_failed_gets_all_its_calls(tmp_path):
    archive = {"archive": {"path": str(tmp_path / "archive"), "when": "run.error"}}
    world, root = World(tmp_path, config_from({"exporters": archive, "processors": NONE_BY_CHANCE})), span()
    for batch in ([root, chat(parent=root)], [span(parent=root, error="x")]):
        world.send(*batch)
        world.wait(7)
    assert [len(each.calls) for each in world.by_exporter["archive"] if hasattr(each, "calls")] == [1]


def test_late_totals_reach_an_exporter_of_genai_spans(world_with):
    world, root = world_with(llm={"spans": "genai"}), span()
    job = span(parent=root, end=50)
    for batch in ([root, chat(parent=root)], [job, chat(parent=job, end=40)]):
        world.send(*batch)
        world.wait(7)
    assert attributes(got(world, "llm")[-1])["collector.run.cost"] == pytest.approx(0.00042)


ACME = 'run.all_attributes["tenant"] == "acme"'


@pytest.mark.parametrize(
    ("root", "child", "resource", "expected"),
    [
        ("acme", None, None, "acme"),
        (None, "acme", None, "acme"),
        (None, None, "acme", "acme"),
        ("other", "acme", "acme", "rest"),
        (None, "other", "acme", "rest"),
        (None, None, None, "rest"),
        ("", "acme", None, "acme"),
    ],
)
def test_a_run_goes_to_its_tenant_wherever_that_is_named_or_else_to_otherwise(
    world_with, root, child, resource, expected
):
    def named(tenant):
        return {} if tenant is None else {"tenant": tenant}

    world, top = world_with(acme={"when": ACME}, rest={"when": "Otherwise"}), span(named(root))
    world.send(top, span(named(child), parent=top), resource=named(resource))
    world.wait(7)
    world.restart()
    world.send(span({"tenant": "late"}, parent=top))
    world.wait(7)
    assert {name: len(got(world, name)) for name in ("acme", "rest")} == {"acme": 0, "rest": 0, expected: 3}
    assert is_balanced(world, "acme") and is_balanced(world, "rest")


@pytest.mark.parametrize(
    "rule", [ACME, f'"tenant" in run.all_attributes && {ACME}', f"{ACME} && size(run.resource) > 0"]
)
@pytest.mark.parametrize("order", list(permutations(["root", "named", "plain"])))
def test_once_a_span_has_named_the_tenant_nothing_more_goes_to_another(world_with, rule, order):
    world, root = world_with(acme={"when": rule}, rest={"when": "otherwise"}), span()
    spans = {"root": root, "named": span({"tenant": "acme"}, parent=root), "plain": span(parent=root)}
    for name in order:
        world.send(spans[name])
        world.wait(301)
    # Only a run that looked whole without its tenant's name has gone to the other backend.
    ids = [spans[name].span_id for name in order]
    first = order.index("named") if order.index("root") < order.index("named") else 0
    assert [sorted(each.span_id for each in got(world, name)) for name in ("rest", "acme")] == [
        sorted(ids[:first]),
        sorted(ids[first:]),
    ]
    assert is_balanced(world, "acme") and is_balanced(world, "rest")


def test_a_tenant_is_found_as_a_number_and_on_a_log_record(world_with):
    world = world_with(acme={"when": 'run.all_attributes["tenant"] == "42"'}, rest={"when": "otherwise"})
    world.send(span({"tenant": 42}), span({"tenant": 42.0}), root := span())
    world.send(log("text", {"tenant": "42"}, of=root))
    world.wait(7)
    assert (len(got(world, "acme")), got(world, "rest")) == (4, [])


@pytest.mark.parametrize(
    "rule",
    ['run.all_attributes["t"] == 42', "7 != run.all_attributes.t", 'run.all_attributes["t"] in [1, 2]'],
)
def test_a_rule_that_could_never_equal_its_text_is_refused(world_with, rule):
    with pytest.raises(UserError, match="are text"):
        world_with(acme={"when": rule})


def test_an_exporter_that_takes_no_spans_takes_no_run_from_otherwise(world_with):
    world = world_with(counts={"when": "true", "signals": ["metrics"]}, rest={"when": "otherwise"})
    world.send(span())
    world.wait(7)
    assert len(got(world, "rest")) == 1


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({"new": {"when": ACME}, "others": {"when": "otherwise"}}, {"new": ["acme"], "others": ["other"]}),
        ({"rest": {"when": "otherwise"}}, {"rest": ["other"]}),
    ],
)
def test_late_spans_keep_apart_when_exporters_are_renamed_or_removed(world_with, after, expected):
    world = world_with(acme={"when": ACME}, rest={"when": "otherwise"})
    roots = {tenant: span({"tenant": tenant}) for tenant in ("acme", "other")}
    world.send(*roots.values())
    world.wait(7)
    world.database.close()
    world = world_with(**after)
    world.send(*(span(name=tenant, parent=root) for tenant, root in roots.items()))
    world.wait(7)
    assert {name: [each.name for each in got(world, name)] for name in after} == expected
    assert world.metric("collector_runs_unrouted_total") == 2 - len(expected)


def test_otherwise_gets_data_outside_any_run_but_no_run_that_a_rule_failed_on(world_with):
    rule = 'run.spans.exists(s, s.attributes["size"] > 3)'
    world = world_with(large={"when": rule}, rest={"when": "otherwise"})
    world.send(log("text"))
    world.send(span({"size": "seven"}))
    world.wait(7)
    assert not got(world, "large") and len(got(world, "rest")) == 1 and not world.spans
    assert world.metric("collector_runs_unrouted_total") == 1 and is_balanced(world, "rest")


@pytest.mark.parametrize("limit", [{"max_spans": 2}, {"max_age": "5s"}, {"idle_timeout": "5s"}])
@pytest.mark.parametrize(("tenant", "expected"), [("acme", "acme"), ("other", "rest"), (None, "rest")])
def test_a_run_that_is_decided_before_its_root_follows_it_even_hours_later(tmp_path, limit, tenant, expected):
    rules = {"acme": {"when": ACME}, "rest": {"when": "otherwise"}, "all": {}}
    exporters = {
        f"otlp_http/{name}": {"endpoint": "http://127.0.0.1:1"} | each for name, each in rules.items()
    }
    world, root = (
        World(tmp_path, config_from({"exporters": exporters, "service": {"runs": limit}})),
        span(tenant and {"tenant": tenant}),
    )
    for _ in range(2):
        world.send(chat(parent=root), chat(parent=root))
        world.wait(7)
    assert [len(got(world, name)) for name in rules] == [0, 0, 4]
    world.restart()
    world.wait(3 * 3600)
    world.send(root)
    world.wait(7)
    assert {name: len(got(world, name)) for name in rules} == {"acme": 0, "rest": 0, "all": 5, expected: 5}
    assert all(is_balanced(world, name) for name in rules) and not world.database.one(
        "SELECT count(*) FROM intake"
    )


@pytest.mark.parametrize(
    "rule",
    [
        'run.groups["tenant"] == "acme"',
        'run.attributes["region"] == "eu"',
        'run.service == "acme"',
        'run.resource["service.name"] == "acme"',
        'run.prompt_version == "v1"',
        'run.spans.exists(s, s.name == "checkout")',
    ],
)
def test_a_rule_that_the_root_may_yet_satisfy_has_not_declined(world_with, rule):
    processors = {"cost": {"group_by": ["tenant"]}, "redaction": {"fields": {"tenant": "retain"}}}
    world = world_with(processors, acme={"when": rule}, rest={"when": "otherwise"})
    root = span({"tenant": "acme", "region": "eu", "gen_ai.prompt.version": "v1"}, name="checkout")
    world.send(chat({"region": "us"}, parent=root))
    world.wait(301)
    world.send(root, resource={"service.name": "acme"})
    world.wait(7)
    assert (len(got(world, "acme")), len(got(world, "rest"))) == (2, 0)


def test_a_server_span_whose_caller_is_not_traced_does_not_wait_for_good(world_with):
    world, top = world_with(acme={"when": ACME}, rest={"when": "otherwise"}), span(parent=span(), kind=2)
    world.send(top, chat(parent=top))
    world.wait(301)
    assert len(got(world, "rest")) == 2


def test_a_part_that_hangs_from_an_earlier_orphan_waits_with_it(world_with):
    world, child = world_with(acme={"when": ACME}, rest={"when": "otherwise"}), span(parent=span())
    for each in (child, span(parent=child)):
        world.send(each)
        world.wait(301)
    assert not world.spans


def test_a_name_that_was_redacted_in_part_matches_nothing(world_with):
    world = world_with(acme={"when": 'run.name.startsWith("POST /t/acme")'}, rest={"when": "otherwise"})
    world.send(span(name="POST /t/<REDACTED>/chat"))
    world.wait(7)
    assert not world.spans


def test_a_dropped_runs_calls_reach_its_tenants_archive_once_the_root_names_it(world_with):
    world, root = world_with(NONE_BY_CHANCE, eu={"when": EU}), span()
    for item, resource in ((chat(parent=root), {}), (root, {"region": "eu"})):
        world.send(item, resource=resource)
        world.wait(301)
    assert [len(each.calls) for each in world.by_exporter["archive"]] == [1]


@pytest.mark.parametrize(("flags", "expected"), [(0, 1), (1, 0)])
def test_log_records_wait_for_spans_only_if_their_trace_was_sampled(world_with, flags, expected):
    world = world_with(acme={"when": ACME}, rest={"when": "otherwise"})
    world.send(log("text", of=span(), flags=flags))
    world.wait(301)
    assert len(got(world, "rest")) == expected


@pytest.mark.parametrize(
    "value", ["<REDACTED>", "<PERSON>-corp", f"hash:{'0' * 8}:{'1' * 32}", f"opaque_{'1' * 32}"]
)
@pytest.mark.parametrize(
    "rule",
    [
        'run.all_attributes["tenant"] != "acme"',
        '!(run.attributes["tenant"] in ["acme"])',
        '!("tenant" in run.attributes && run.attributes["tenant"] == "acme")',
        '!has(run.attributes.tenant) || run.attributes.tenant != "acme"',
        'run.attributes.all(key, run.attributes[key] != "acme")',
        'run.spans.all(s, s.attributes["tenant"] != "acme")',
    ],
)
def test_a_value_that_was_redacted_upstream_matches_nothing_and_is_not_for_otherwise(world_with, value, rule):
    world, root = world_with(strict={"when": rule}, rest={"when": "otherwise"}), span({"tenant": value})
    for each in (root, span(parent=root)):
        world.send(each)
        world.wait(7)
    assert not world.spans and world.metric("collector_routing_choices_total", outcome="hidden_value") == 1


def test_a_rule_can_still_compare_pseudonyms_or_ask_whether_a_key_is_there(world_with):
    pseudonym = f"hash:{'0' * 8}:{'1' * 32}"
    world = world_with(
        same={"when": f'run.attributes["u"] == "{pseudonym}"'}, any={"when": '"u" in run.attributes'}
    )
    world.send(span({"u": pseudonym}))
    world.wait(7)
    assert len(got(world, "same")) == len(got(world, "any")) == 1


def test_equal_log_records_with_no_time_are_not_taken_for_a_resend(world_with):
    world, record = world_with(all={}), log("text", of=span())
    record.time_unix_nano = 0
    for wait in (0, 301, 7):
        world.send(record)
        world.wait(wait)
    assert len(world.logs) == 3


SCORE = {"gen_ai.evaluation.name": "tone", "gen_ai.evaluation.score.value": 1.0}


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize(("rule", "rest"), [(EU, 0), ("run.cost > 1", 0), ('run.tenant == "acme"', 1)])
def test_a_score_whose_run_is_unknown_is_not_for_otherwise(world_with, rule, rest, is_traced):
    world = world_with(some={"when": rule}, rest={"when": "otherwise"}, every={})
    world.send(
        log("", SCORE, of=span())
        if is_traced
        else log("", SCORE | {"gen_ai.response.id": "chatcmpl-9aB3dE5fG7hI9jK1"})
    )
    for _ in range(3):
        world.wait(3600)
    assert [len(got(world, name)) for name in ("some", "rest", "every")] == [0, rest, 1]
    assert is_balanced(world, "rest", "log_records")


def test_a_score_keeps_no_other_record_of_its_trace_from_otherwise(world_with):
    world, unsampled = world_with(eu={"when": EU}, rest={"when": "otherwise"}), span()
    world.send(log("", SCORE, of=unsampled), log("text", of=unsampled))
    world.wait(3600)
    assert len(got(world, "rest")) == 2


@pytest.mark.parametrize("payload", ["logs", "runs"])
def test_what_a_rule_chose_is_not_for_otherwise_though_neither_takes_traces(world_with, payload):
    world, root = (
        world_with(some={"when": EU, "signals": [payload]}, rest={"when": "otherwise", "signals": [payload]}),
        span(),
    )
    for each in (root, log("text", of=root)):
        world.send(each, resource={"region": "eu"})
    world.wait(7)
    assert (len(got(world, "some")), got(world, "rest")) == (1, [])


def test_a_policy_that_is_chosen_late_knows_the_runs_user(world_with):
    own = {"when": 'run.all_attributes["debug"] == "on"', "redaction": "redaction/own"}
    world, root = (
        world_with({"redaction/own": {"content": "mask"}}, own=own, every={}),
        span({"user.id": "zq84x7k"}),
    )
    world.send(root)
    world.wait(7)
    world.send(span({"debug": "on", "gen_ai.prompt": "Look up account zq84x7k"}, parent=root))
    world.wait(7)
    assert attributes(got(world, "own")[-1])["gen_ai.prompt"] == "Look up account <IDENTITY>"


def test_an_exporter_that_takes_no_signal_is_no_home_for_data(world_with):
    summaries = {"signals": ["runs"], "when": 'run.service == "shop"'}
    world = world_with(ledger=summaries, rest={"when": "otherwise"})
    world.send(log("outside any trace"))
    world.wait(7)
    assert len(got(world, "rest")) == 1


def test_a_run_that_only_an_exporter_of_metrics_would_get_is_unrouted_once(world_with):
    world, root = (
        world_with(us={"when": 'run.resource["region"] == "us"'}, metrics={"signals": ["metrics"]}),
        span(),
    )
    for each in (root, span(parent=root)):
        world.send(each, resource={"region": "eu"})
        world.wait(7)
    assert world.metric("collector_runs_unrouted_total") == 1


def test_runs_that_a_worker_has_while_their_exporter_is_renamed_become_dead_letters(world_with):
    world = world_with(old={})
    renamed = config_from({"exporters": {"otlp_http/new": {"endpoint": "http://127.0.0.1:1"}}})
    world.during_a_job = lambda: world.store.use(renamed.destinations())
    world.send(span(), span())
    world.decide(7)
    assert [(each.exporter, each.count) for each in world.store.dead_letters.all()] == [("otlp_http/old", 2)]
    assert world.metric("collector_spans_dropped_total", reason="exporter_removed") == 2


def test_an_outbox_that_is_full_of_summaries_stops_the_traces_that_make_them(world_with):
    world = world_with(ledger={"signals": ["runs"], "outbox_size": "8KB"})
    world.send(*(chat() for _ in range(50)))
    world.decide(7)
    assert world.store.room.refusal(Signal.TRACES) == "outbox_full"
