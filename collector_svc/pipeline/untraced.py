"""Gives each model call that is logged outside any trace a run of its own."""

import hashlib
import os

from collector_svc.genai.run import Span
from collector_svc.otlp.envelope import Group
from collector_svc.otlp.fragments import Fragment
from collector_svc.otlp.signals import Signal
from collector_svc.otlp.tenants import tenant_of

NO_TRACE = "no_trace"  # in place of a sampling rule
MAX_GAP = 2 * 10**9  # nanoseconds between two kinds of record of one call
MAX_RECORDS = 4


def runs_of_calls(calls: list[tuple[Span, Group]]) -> list[Fragment]:
    """Records of different kinds that may tell of one call share a run, in which they are compared.

    A run's id is a digest of its first record, so the archive knows a file that is imported twice.
    """
    runs: list[Fragment] = []
    latest: dict[object, tuple[Fragment, list[Span]]] = {}
    for call, group in sorted(calls, key=lambda pair: pair[0].end):
        usage = call.facts.usage
        key = group.resource, usage and usage.output - usage.reasoning
        run, members = latest.get(key) or latest.get((group.resource, usage and usage.output)) or (None, [])
        is_same_id = bool(members and call.facts.call_id) and call.facts.call_id == members[0].facts.call_id
        is_rival = not is_same_id and any(member.facts.scope == call.facts.scope for member in members)
        if run is None or is_rival or len(members) == MAX_RECORDS or call.end - members[0].end > MAX_GAP:
            content = group.resource + call.span_id if call.end else os.urandom(16)
            trace_id = hashlib.blake2b(content, digest_size=16).digest()
            run, members = Fragment(Signal.LOGS, trace_id, [], tenant=tenant_of(group.resource)), []
            runs.append(run)
        run.groups.append(group)
        members.append(call)
        latest[key] = latest[group.resource, usage and usage.output] = run, members
    return runs
