import duckdb
import pytest

from collector_svc.archive.merging import Merged
from collector_svc.record.batches import RUNS
from tests.archive.harness import Imported, run, tool
from tests.support.corpus import CORPUS
from tests.support.spans import chat, chat_without_usage, log, request, span

NOTHING_ROUTINE = {"processors": {"sampling": {"probability": 0, "first_per_deployment": 0}}}
ONE_CALL = 0.00021


def summaries(batches):
    return b"".join(batch.data for batch in batches if batch.payload == RUNS)


def test_late_spans_a_revival_and_redelivery_add_up_to_one_run(imported):
    imported.configure(NOTHING_ROUTINE)
    root, first = run({"app.feature": "search", "user.id": "customer-1001"})
    late = chat(parent=root, start=2, end=3)
    poor = log(None, {"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": 0.55}, of=late)
    batches = imported.passes([root, first], [late], [first], [poor])
    imported.write([*batches[::-1], *batches])
    columns = "spans, model_calls, cost, duration_ms, kept, sampling_rule, scores"
    assert imported.sql(f"SELECT {columns} FROM runs") == [
        (3, 2, 2 * ONE_CALL, 3000, True, "review", {"relevance": 0.55})
    ]
    assert imported.sql("SELECT count(*), sum(cost) FROM spans") == [(3, pytest.approx(2 * ONE_CALL))]
    (row,) = imported.json("report", "spend", "--by", "app.feature,actor")
    assert (row["app.feature"], row["actor"][:5], row["cost"]) == ("search", "hash:", 2 * ONE_CALL)


def test_calls_that_came_before_their_root_take_its_attributes(imported):
    root, call = run({"app.feature": "search", "prompt.version": "v7"})
    imported.write(imported.passes([call], [root]))
    assert imported.sql("SELECT attributes->>'app.feature', prompt_version FROM calls") == [("search", "v7")]


def test_a_total_that_repeats_its_calls_is_not_added_to_them(imported):
    usage = {"gen_ai.usage.input_tokens": 2000, "gen_ai.usage.output_tokens": 200}
    agent = span({"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "gpt-4o-mini"} | usage)
    imported.add(agent, chat(parent=agent, end=0.4), chat(parent=agent, start=0.5))
    for view in ("runs", "calls", "spans"):
        assert imported.sql(f"SELECT sum(input_tokens), round(sum(cost), 9) FROM {view}") == [
            (2000, 2 * ONE_CALL)
        ]


def test_a_run_that_the_service_has_forgotten_still_adds_up(imported):
    root, call = run()
    imported.add(root, call)
    imported.add(call, chat(parent=root, start=2, end=3))
    assert imported.sql("SELECT model_calls, cost FROM runs") == [(2, 2 * ONE_CALL)]


def _long_run():
    """In the order in which its spans end. Its agent repeats the usage of the two calls."""
    root = span({"user.id": "customer-1001"}, name="handle_request", end=9)
    usage = {"gen_ai.usage.input_tokens": 2000, "gen_ai.usage.output_tokens": 200}
    agent = span(
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "gpt-4o-mini"} | usage,
        parent=root,
        start=1,
        end=6,
    )
    failed = span({"kind": "tool.call", "tool": "pay"}, parent=root, start=7, end=8, error="timed out")
    calls = [chat(parent=agent, start=at, end=at + 1) for at in (2, 4)]
    return [tool("search", root, 0), *calls, agent, failed, root]


_OF_A_RUN = (
    "SELECT name, actor, spans, tool_calls, tools, model_calls, cost, duration_ms, error_category FROM runs"
)


@pytest.mark.parametrize("cut", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("order", [1, -1])
def test_a_run_in_two_files_is_the_run_that_one_file_gives(imported, cut, order):
    spans = _long_run()
    imported.add(*spans)
    (whole,) = imported.sql(_OF_A_RUN)
    assert whole[2:7] == (6, 2, ["pay", "search"], 2, 2 * ONE_CALL) and whole[-1]
    spans = _long_run()
    for each in [spans[:cut], spans[cut:]][::order]:
        imported.add(*each)
    assert imported.sql(_OF_A_RUN) == [whole, whole]


@pytest.mark.parametrize("cut", [1, 2, 3, 6])
@pytest.mark.parametrize("order", [1, -1])
def test_a_file_that_has_grown_since_its_import_adds_only_what_is_new(imported, cut, order):
    spans = _long_run()
    for each in [spans[:cut], spans][::order]:
        imported.add(*each)
    columns = "name, spans, tool_calls, model_calls, cost"
    assert imported.sql(f"SELECT {columns} FROM runs") == [("handle_request", 6, 2, 2, 2 * ONE_CALL)]


@pytest.mark.parametrize("sampling", [{}, NOTHING_ROUTINE])
def test_a_summary_holds_no_content_and_nothing_personal(imported, sampling):
    imported.configure(sampling)
    imported.configure(
        {
            "processors": {
                "redaction/archive": {
                    "content": "mask",
                    "fields": {"input.value": "retain", "tool": "redact"},
                }
            }
        }
    )
    spans = run(
        {
            "user.id": "customer-1001",
            "prompt.version": "for customer-1001",
            "input.value": "a private matter",
        },
        name="ticket of someone@example.com",
        question="My name is Margaret Holloway.",
        call={"gen_ai.agent.name": "Margaret Holloway", "model": "ft:gpt-4o-mini:customer-1001"},
    )
    made = summaries(imported.passes([*spans, tool("secret_tool", spans[0], 0.6)]))
    assert b"ticket of" in made and b"ft:gpt-4o-mini" in made
    for private in (
        b"customer-1001",
        b"someone@",
        b"Holloway",
        b"private matter",
        b"secret_tool",
        b"On its way",
    ):
        assert private not in made


def test_each_archive_gets_summaries_under_its_own_policy(imported):
    imported.configure({"exporters": {"archive/plain": {"path": "plain"}}})
    spans = run({"app.feature": "search"})
    assert b"search" in summaries(imported.passes(spans))
    imported.config["exporters"].pop("archive")
    imported.configure({})
    assert b"search" not in summaries(imported.passes(spans))


def test_a_call_is_no_longer_unpriced_once_a_total_brings_its_cost(imported):
    agent = span({"gen_ai.operation.name": "invoke_agent", "cost_units": 0.5})
    first, second = (chat(parent=agent, model="home-made", start=at, end=at + 0.1) for at in (0, 0.5))
    batches = imported.passes([first, second], [agent])
    imported.write(batches[:2])
    assert imported.sql("SELECT unpriced_calls, cost FROM runs") == [(2, None)]
    imported.write(batches[2:])
    assert imported.sql("SELECT unpriced_calls, cost FROM runs") == [(0, 0.5)]
    assert imported.sql("SELECT count(unpriced), sum(cost) FROM calls") == [(0, 0.5)]


def test_a_call_that_a_longer_file_bills_on_its_outer_record_counts_once(imported):
    outer = chat({"gen_ai.response.id": "chatcmpl-Bx81QmAb12"}, end=2)
    inner = span({"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}, parent=outer)
    imported.add(inner)
    assert imported.sql("SELECT count(*), count(unpriced) FROM calls") == [(1, 1)]
    imported.add(inner, outer)
    assert imported.sql("SELECT count(*), count(unpriced), sum(cost) FROM calls") == [(1, 0, ONE_CALL)]


_AN_ID, _ANOTHER_ID = ({"gen_ai.response.id": f"chatcmpl-Bx81QmAb1{n}"} for n in "23")


@pytest.mark.parametrize(
    ("first", "second", "service", "calls"),
    [
        pytest.param({"attributes": _AN_ID}, {}, "shop", 1, id="two libraries"),
        pytest.param({}, {}, "shop", 2, id="one library with no ids"),
        pytest.param(
            {"attributes": _AN_ID}, {"attributes": _ANOTHER_ID}, "shop", 2, id="one library with ids"
        ),
        pytest.param({"attributes": _AN_ID}, {"model": "gpt-4o"}, "shop", 2, id="another model"),
        pytest.param({"attributes": _AN_ID}, {"model": "gpt-4o-mini-2024-07-18"}, "shop", 1, id="a snapshot"),
        pytest.param({"attributes": _AN_ID}, {"tokens": (1000, 101)}, "shop", 2, id="other counts"),
        pytest.param({"attributes": _AN_ID}, {}, "billing", 2, id="another service"),
    ],
)
def test_like_records_in_two_files_are_one_call_if_two_libraries_made_them(
    imported, first, second, service, calls
):
    root = span()
    imported.add(chat(parent=root, **first))
    imported.add(chat(parent=root, **second), resource={"service.name": service})
    assert imported.sql("SELECT count(cost) FROM calls") == [(calls,)]


def test_a_record_with_an_id_stands_for_only_one_without(imported):
    root = span()
    imported.add(chat(_AN_ID, parent=root))
    imported.add(*(chat(parent=root, start=at, end=at + 1) for at in (0, 0.2, 0.4)))
    assert imported.sql("SELECT count(cost) FROM calls") == [(3,)]


@pytest.mark.parametrize("id_", ["resp-1", "chatcmpl-Bx81QmAb12"])
@pytest.mark.parametrize("in_first_file", [1, 2])
def test_an_id_that_a_server_gives_to_every_response_does_not_join_its_calls(imported, id_, in_first_file):
    root = span()
    calls = [
        chat({"gen_ai.response.id": id_}, parent=root, start=at, end=at + 1, tokens=(1000 + at, 100))
        for at in range(0, 4 * in_first_file, 2)
    ]
    imported.add(*calls[:in_first_file])
    imported.add(*calls[in_first_file:])
    assert imported.sql("SELECT count(cost) FROM calls") == [(len(calls),)]


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(
    ("own", "model"), [({}, "gpt-4o"), (_AN_ID | {"gen_ai.response.model": "gpt-4o-mini"}, "gpt-4o-mini")]
)
def test_an_agents_own_usage_is_added_to_another_call_below_it(imported, own, model, is_cut):
    usage = {"gen_ai.usage.input_tokens": 9000, "gen_ai.usage.output_tokens": 900}
    agent = span(
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "gpt-4o-mini"} | usage | own
    )
    call = chat(_ANOTHER_ID, parent=agent, model=model)
    for each in [[call], [agent]] if is_cut else [[call, agent]]:
        imported.add(*each)
    assert imported.sql("SELECT input_tokens FROM runs") == [(10_000,)]


@pytest.mark.parametrize("of_second", [{}, _AN_ID, {"gen_ai.response.id": "resp-1"}])
def test_an_erasure_changes_no_total_of_a_run_in_two_files(imported, of_second):
    root = span({"user.id": "customer-1001"}, end=9)
    imported.add(
        chat(_AN_ID, parent=root), chat({"gen_ai.response.id": "resp-1"}, parent=root, tokens=(7, 100))
    )
    imported.add(root, chat(of_second, parent=root, start=5, end=6))
    totals = "SELECT count(*), sum(input_tokens), round(sum(cost), 9) FROM calls"
    before = imported.sql(totals)
    assert imported.json("subject", "erase", "customer-1001")["runs"] == 1
    assert imported.sql(totals) == before


def test_a_call_is_not_lost_where_two_rules_each_prefer_its_other_record(imported):
    outer = chat(_AN_ID)
    imported.add(chat(parent=outer))
    imported.add(outer)
    assert imported.sql("SELECT count(*), sum(cost) FROM calls") == [(1, ONE_CALL)]


def test_a_failed_call_whose_two_records_are_in_two_files_counts_once(imported):
    failed = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}
    outer = span(failed, error="Error code: 429")
    imported.add(span(failed, parent=outer, error="Error code: 429"))
    imported.add(outer)
    assert imported.sql("SELECT error_category FROM calls") == [("provider_error",)]


def test_a_second_import_prices_only_what_the_first_could_not(imported, tmp_path):
    root = span()
    spans = root, chat(parent=root), chat(parent=root, model="own-model", start=2, end=3)
    imported.add(*spans)
    (tmp_path / "prices.yaml").write_text(
        "models: [{match: [gpt-4o-mini], input: 9, output: 9}, {match: [own-model], input: 1, output: 10}]"
    )
    imported.configure({"processors": {"cost": {"prices": str(tmp_path / "prices.yaml")}}})
    imported.add(*spans)
    assert imported.sql("SELECT cost, unpriced FROM calls ORDER BY start_time") == [
        (ONE_CALL, None),
        (0.002, None),
    ]
    assert imported.json("report", "spend", "--by", "service")[0]["cost"] == pytest.approx(ONE_CALL + 0.002)


def test_recorded_traces_and_logs_cost_the_same_however_they_are_imported(tmp_path):
    traces, logs = (sorted(CORPUS.glob(f"*.{signal}.jsonl")) for signal in ("traces", "logs"))
    traces = [path for path in traces if path.with_name(path.name.replace(".traces.", ".logs.")) in logs]
    costs = []
    for imports in ([traces + logs], [traces, logs], [traces + logs, logs], [logs, traces + logs]):
        archive = Imported(tmp_path / str(len(costs)))
        for files in imports:
            archive.ok("process", "--archive", *files)
        costs.append(archive.sql("SELECT trace_id, cost FROM runs WHERE cost > 0 ORDER BY 1"))
    assert costs[0] and costs == [costs[0]] * 4


def test_a_record_that_one_import_found_to_be_a_repeat_is_not_billed_by_another(imported, tmp_path):
    root, files = span(end=3), [tmp_path / "framework.pb", tmp_path / "client.pb"]
    for number, path in enumerate(files):
        record = chat(parent=root, start=number / 100, end=2 - number / 100)
        path.write_bytes(request(record, scope=path.stem).SerializeToString())
    for each in (files, files[:1], files[1:]):
        imported.ok("process", "--archive", *each)
        assert imported.sql("SELECT model_calls, cost FROM runs") == [(1, ONE_CALL)]


def test_two_parts_that_bill_different_records_of_a_call_do_not_both_give_way(imported, tmp_path):
    named = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"} | _AN_ID
    usage = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    call = span(named)
    details = log(None, named | usage, of=call, event_name="gen_ai.client.inference.operation.details")
    imported.write(imported.passes([details], [call]))
    for name, item in (("traces.pb", call), ("logs.pb", details)):
        (tmp_path / name).write_bytes(request(item).SerializeToString())
    imported.ok("process", "--archive", tmp_path / "traces.pb", tmp_path / "logs.pb")
    assert imported.sql("SELECT model_calls, cost FROM runs") == [(1, ONE_CALL)]


def test_an_agents_reported_cost_stays_when_a_call_of_another_model_is_in_another_file(imported):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "gpt-4o", "cost_units": 0.5}
    agent = span(own)
    imported.add(chat(parent=agent))
    imported.add(agent)
    assert imported.sql("SELECT cost FROM runs") == [(0.5 + ONE_CALL,)]


@pytest.mark.files_only
def test_many_runs_in_two_parts_are_joined_in_little_memory(imported):
    roots = [span(end=99) for _ in range(1000)]
    for starts in (range(10), range(10, 20)):
        imported.add(*(chat(parent=root, start=at, end=at + 0.5) for root in roots for at in starts))
    runs = f"read_parquet({list(map(str, imported.files('runs')))})"
    with duckdb.connect(config={"memory_limit": "200MB", "temp_directory": "", "threads": 1}) as duck:
        query = "SELECT count(call) FROM {merged_calls}"
        assert duck.sql(query.format_map(Merged(duck, runs, "all").sources(query))).fetchall() == [(20_000,)]


def _agent(tokens_in, tokens_out):
    usage = {"gen_ai.usage.input_tokens": tokens_in, "gen_ai.usage.output_tokens": tokens_out}
    return span(
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "gpt-4o-mini"} | usage, end=9
    )


def _a_late_call_comes_again():
    agent = _agent(3000, 300)
    calls = [chat(parent=agent, start=at, end=at + 1) for at in (1, 3, 5)]
    return [[agent], calls], [calls[:1]]


def _a_run_with_a_late_span_comes_again():
    outer = chat_without_usage(end=3)
    inner = chat(_AN_ID, parent=outer, start=1, end=2)
    return [[outer], [inner]], [[outer, inner]]


def _only_one_record_has_the_cached_input(is_nested=False):
    root, cached = span(end=9), {"gen_ai.usage.cache_read.input_tokens": 90_000}
    fuller = chat(_AN_ID | cached, parent=root, tokens=(90_010, 100), end=5)
    return [[chat(_AN_ID, tokens=(10, 100), parent=fuller if is_nested else root, start=1, end=2)]], [
        [fuller, root]
    ]


def _only_the_outer_record_has_the_cached_input():
    return _only_one_record_has_the_cached_input(is_nested=True)


def _only_the_outer_record_reports_a_cost():
    outer = chat({"cost_units": 0.5}, end=5)
    return [[chat(parent=outer, start=1, end=2)]], [[outer]]


def _a_guard_is_called_within_a_call():
    outer = chat(_AN_ID, model="gpt-4o", tokens=(90_000, 1), end=5)
    return [[chat(_ANOTHER_ID, parent=outer, tokens=(200, 1), start=1, end=2)]], [[outer]]


def _only_the_agent_has_usage():
    agent = _agent(3000, 300)
    return [[chat_without_usage(parent=agent, start=at, end=at + 1) for at in (1, 3)]], [[agent]]


def _one_call_of_an_agent_has_no_price():
    agent = _agent(3000, 300)
    return [
        [chat(parent=agent), chat(parent=agent, model="home-made", tokens=(2000, 200), start=3, end=4)]
    ], [[agent]]


@pytest.mark.parametrize(
    "make_parts",
    [
        _a_late_call_comes_again,
        _a_run_with_a_late_span_comes_again,
        _only_one_record_has_the_cached_input,
        _only_the_outer_record_has_the_cached_input,
        _only_the_outer_record_reports_a_cost,
        _a_guard_is_called_within_a_call,
        _only_the_agent_has_usage,
        _one_call_of_an_agent_has_no_price,
    ],
)
def test_two_parts_have_the_calls_and_the_cost_of_one_import(imported, tmp_path, make_parts):
    parts, at_once = make_parts(), Imported(tmp_path / "at-once")
    for passes in parts:
        imported.write(imported.passes(*passes))
    at_once.add(*{each.span_id: each for passes in parts for spans in passes for each in spans}.values())
    totals = "SELECT model_calls, input_tokens, cost FROM runs"
    assert imported.sql(totals) == at_once.sql(totals) and all(at_once.sql(totals)[0])


def test_an_erasure_does_not_change_which_of_two_equal_calls_is_paired_off(imported):
    roots = [span({"user.id": "customer-1001"}, end=9) for _ in range(20)]
    steps = (("billing", 1), ("search", 5))
    calls = [
        chat({"gen_ai.agent.name": name}, parent=root, start=at, end=at + 1)
        for root in roots
        for name, at in steps
    ]
    imported.add(*roots, *calls)
    imported.add(
        *(chat({"gen_ai.response.id": f"chatcmpl-{root.trace_id.hex()}"}, parent=root) for root in roots)
    )
    by_agent = "SELECT agent, count(*) FROM calls GROUP BY 1 ORDER BY 1"
    before = imported.sql(by_agent)
    assert imported.json("subject", "erase", "customer-1001")["runs"] == 20
    assert imported.sql(by_agent) == before
