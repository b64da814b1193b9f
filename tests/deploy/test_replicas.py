"""Gateways share nothing but a secret."""

from tests.support.offline import Processed
from tests.support.spans import attributes, chat, request, span

SAMPLING = {"sampling": {"probability": 0.25, "first_per_deployment": 0}}


def users_by_trace(spans):
    return {each.trace_id: attributes(each)["user.id"] for each in spans}


def test_replicas_agree_on_hashes_and_on_which_runs_to_keep(start_service, backend):
    """Two processes see different parts of every run, in different orders, as when the ring changes."""
    roots = [span({"user.id": f"user-{number}"}) for number in range(200)]
    calls = [chat({"user.id": attributes(root)["user.id"]}, parent=root) for root in reversed(roots)]
    service = start_service(processors=SAMPLING, exporters=backend.exporter())
    service.send(request(*calls))
    assert service.stop() == 0
    kept = users_by_trace(backend.spans)
    assert 20 < len(set(kept.values())) < 80
    assert users_by_trace(Processed([request(*roots)], {"processors": SAMPLING}).spans) == kept

    stranger = Processed([request(*roots)], {"processors": SAMPLING, "service": {"secret": "another"}})
    assert users_by_trace(stranger.spans).keys() == kept.keys()
    assert set(users_by_trace(stranger.spans).values()).isdisjoint(kept.values())
