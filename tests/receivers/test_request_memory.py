from types import SimpleNamespace

import pytest

from collector_svc.receivers.admission import Admission
from collector_svc.receivers.connections import Claim, MemoryFull, RequestMemory
from collector_svc.store.limits import Limits

MIB = 2**20


@pytest.fixture
def clock():
    return SimpleNamespace(now=100.0)


@pytest.fixture
def memory(clock):
    return RequestMemory(16 * MIB, 40 * MIB, lambda: clock.now)


def arriving(memory, size, interrupted):
    claim = Claim(memory, lambda: interrupted.append(size))
    claim.add(size)
    return claim


def test_large_requests_leave_room_for_ordinary_ones(memory):
    interrupted = []
    arriving(memory, 40 * MIB, interrupted)
    with pytest.raises(MemoryFull):
        arriving(memory, 5 * MIB, interrupted)
    assert arriving(memory, 4 * MIB, interrupted).size == 4 * MIB
    assert not interrupted and not memory.is_crowded


@pytest.mark.parametrize(("each_tenth", "gives_way"), [(0, True), (100, True), (100_000, False)])
def test_only_an_upload_that_stalls_or_drips_gives_way(memory, clock, each_tenth, gives_way):
    interrupted = []
    first = arriving(memory, 33 * MIB, interrupted)
    for _ in range(20):
        clock.now += 0.1
        first.add(each_tenth)
    if gives_way:
        arriving(memory, 20 * MIB, interrupted)
    else:
        with pytest.raises(MemoryFull):
            arriving(memory, 20 * MIB, interrupted)
    assert interrupted == [33 * MIB] * gives_way


def test_it_is_not_ready_while_ordinary_requests_are_refused(clock):
    store = SimpleNamespace(limits=Limits(), room=SimpleNamespace(refusal=lambda *_: None))
    admission = Admission(store, SimpleNamespace(full=False), None, None)
    admission.memory.clock = lambda: clock.now
    with pytest.raises(MemoryFull):
        while admission.refusal() is None:
            Claim(admission.memory).add(MIB)
    assert admission.refusal() == "too_many_requests"
    clock.now += 5
    assert admission.refusal() is None
