"""Graceful restarts and kills, at any points of any traffic, change nothing in what each backend gets."""

import contextlib
import random
from collections import Counter

import pytest

from tests.support.offline import config_from
from tests.support.spans import chat, log, request, span
from tests.support.world import World

RULES = [
    'run.all_attributes["region"] == "eu"',
    'run.attributes["region"] == "eu"',
    'run.resource["region"] == "eu"',
    '"region" in run.all_attributes && run.all_attributes["region"] != "us"',
    'run.name == "checkout"',
    'run.name == "checkout" && run.error',
    "run.model_calls > 1",
]
SAMPLING = [
    {},
    {"probability": 0.5},
    {"probability": 0.3, "unit": "session"},
    {"drop": [{"name": "noise", "when": 'run.name == "health"'}]},
    {"probability": 0.3, "drop": [{"name": "noise", "when": 'run.name == "health" && run.span_count < 4'}]},
    {"probability": 0.2, "keep": [{"name": "short", "when": "run.span_count < 3"}]},
    {"keep": [{"name": "busy", "when": "run.model_calls > 1", "probability": 0.2}]},
    {
        "probability": 0,
        "keep": [{"name": "gold", "when": 'run.attributes["region"] == "eu" && run.cost > 0'}],
    },
]
QUIET = 400  # seconds, after which every run has been decided


def a_config(chance):
    exporters = {"all": {}}
    if chance.random() < 0.7:
        exporters |= {"ruled": {"when": chance.choice(RULES)}, "rest": {"when": "otherwise"}}
    if chance.random() < 0.3:
        exporters["llm"] = {"spans": "genai"}
    return config_from(
        {
            "exporters": {
                f"otlp_http/{name}": {"endpoint": "http://127.0.0.1:1"} | each
                for name, each in exporters.items()
            },
            "processors": {"sampling": {"first_per_deployment": 0} | chance.choice(SAMPLING)},
            "service": {"runs": {"second_chance": "1h"}},
        }
    )


def a_run(chance):
    """Each item with its resource. Any of them may name the tenant or the session, or fail."""

    def named():
        choices = {"region": chance.choice(["eu", "us"]), "session.id": f"s{chance.randrange(6)}"}
        return {key: value for key, value in choices.items() if chance.random() < 0.3}

    remote = {"parent_span_id": b"upstream", "flags": 0x300} if chance.random() < 0.15 else {}
    spans = [
        span(named(), name=chance.choice(["checkout", "health"]), trace=chance.randbytes(16), end=9, **remote)
    ]
    for _ in range(chance.randrange(5)):
        error = "failed" if chance.random() < 0.1 else None
        make, end = chance.choice([span, chat]), chance.choice([1, 1, 1, 20])
        spans.append(make(named(), parent=chance.choice(spans), error=error, end=end))
    logs = [log("text", named(), of=chance.choice(spans), flags=1) for _ in range(chance.randrange(2))]
    return [(item, named()) for item in spans + logs if chance.random() < 0.95]


def some_traffic(chance):
    """Requests and waits. Items come in any order, some twice, and some only after their run has been decided."""
    bursts = [[], [], []]
    for _ in range(25):
        first = chance.randrange(2)
        for item in a_run(chance):
            for _ in range(1 + (chance.random() < 0.1)):
                bursts[first + (chance.random() < 0.1)].append(item)
    for burst in bursts:
        chance.shuffle(burst)
        for item, resource in burst:
            yield request(item, resource=resource)
            yield 5 / len(burst)
        yield QUIET


class Killed(Exception):
    pass


def die():
    raise Killed


def interrupt(world, chance):
    if chance.random() < 0.3:
        world.database.commit = die  # in the middle of a shutdown
    if chance.random() < 0.8:
        with contextlib.suppress(Killed):
            world.stop()
    world.restart()


def received(directory, config, traffic, chance=None):
    world = World(directory, config)
    for step in traffic:
        if chance and chance.random() < 0.04:
            interrupt(world, chance)
        world.wait(step) if isinstance(step, int | float) else world.accept(step)
        if step == QUIET:
            world.wait(QUIET)  # for a run that was left open because its work went on
    assert not len(world.store.assembler)
    world.database.close()
    return {
        name: Counter(each.span_id if hasattr(each, "name") else each.time_unix_nano for each in items)
        for name, items in world.by_exporter.items()
    }


@pytest.mark.parametrize("seed", [*range(24), 333])
def test_each_backend_gets_the_same_spans_with_restarts_as_with_none(tmp_path, seed):
    chance = random.Random(seed)
    config, traffic = a_config(chance), list(some_traffic(chance))
    undisturbed = received(tmp_path / "undisturbed", config, traffic)
    assert undisturbed and received(tmp_path / "restarted", config, traffic, chance) == undisturbed
