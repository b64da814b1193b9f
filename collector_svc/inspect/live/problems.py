"""What is wrong with a service, and what to do about it. The gravest comes first."""

from collections.abc import Iterator
from typing import NamedTuple

from collector_svc.config.own_metrics import OwnMetrics
from collector_svc.inspect.live.counters import Counters
from collector_svc.inspect.live.messages import ExporterStatus, Problem, Status
from collector_svc.inspect.rules import RuleWatch
from collector_svc.inspect.wording import counted, duration, noun_of
from collector_svc.store.dead_letters import UNPROCESSED

_LONG_WAIT_SECONDS = 60


class FaultCounter(NamedTuple):
    label: str
    what: str
    advice: str
    harmless: tuple[str, ...] = ()  # values of the label


# Each is a problem while it grows.
FAULT_COUNTERS = {
    "collector_requests_refused_total": FaultCounter(
        "reason",
        "Requests were refused",
        "The sender's log has the reply. For wrong_protocol, and for Kafka's messages, see the service's log.",
    ),
    "collector_tenant_requests_refused_total": FaultCounter(
        "tenant",
        "A tenant was refused",
        "Its backend is behind, or it sends more than its share of service.limits.",
    ),
    "collector_spans_refused_total": FaultCounter(
        "reason", "Spans were refused", "The sender's log has the reply. Senders retry only for some seconds."
    ),
    "collector_processor_failures_total": FaultCounter(
        "processor", "A processor failed", "Runs leave without its results. The log says where it raised."
    ),
    "collector_rule_failures_total": FaultCounter(
        "", "A CEL rule could not be evaluated", "Check the types that the config's rules compare."
    ),
    "collector_runs_unrouted_total": FaultCounter(
        "",
        "Data went to no exporter",
        "Give an exporter `when: otherwise`. Metrics, and log records outside any trace, have only a resource.",
    ),
    "collector_judge_results_total": FaultCounter(
        "outcome",
        "The judge gave no score",
        "The log says more. For over_budget, lower its probability or raise its daily_budget.",
        ("scored", "no_evidence", "no_answer", "erased"),
    ),
    "collector_worker_restarts_total": FaultCounter(
        "", "A worker was replaced", "See the log, and check that the service has its limits.memory."
    ),
}

_FOR_REFUSAL = {
    "outbox_full": "Mend the exporter whose outbox is full, raise its outbox_size, or set on_full: drop_oldest.",
    "intake_full": "Raise service.workers, or service.limits.disk.",
    "memory_full": "Raise service.limits.memory.",
    "too_many_requests": "Raise service.limits.memory, or send smaller batches.",
    "disk_full": "Free some of the disk under the state directory. The service then recovers by itself.",
}
_FOR_FAULT = {
    "unauthorized": "Correct its credential in the config, which is reloaded. A changed variable needs a restart.",
    "unsupported": "Check its endpoint and its signals.",
    "too_large": "Raise the backend's limit on requests.",
    "refused": "The backend's log should say why.",
}


def find_problems(
    status: Status, counters: Counters, rules: RuleWatch, other_dead_letters: dict[str, int], own: OwnMetrics
) -> Iterator[Problem]:
    if status.refusing:
        advice = _FOR_REFUSAL.get(status.refusing, "Senders will retry.")
        yield Problem(f"New data is being refused: {status.refusing}.", advice)
    for exporter in status.exporters:
        yield from _of_exporter(exporter)
        yield from rules.problems(exporter.name)
    for name, count in other_dead_letters.items():
        why = "kept killing a worker" if name == UNPROCESSED else f"were for {name}, which is not configured"
        yield Problem(
            f"{counted(count, 'dead letters')} {why}.",
            "See `collector-svc dead-letters list`, then retry or delete.",
        )
    if status.decision_delay_seconds > _LONG_WAIT_SECONDS:
        yield Problem(
            f"Runs wait {duration(status.decision_delay_seconds)} for a worker.",
            "Give the service more CPU, and raise service.workers.",
        )
    if own.kafka_partitions == 0:
        yield Problem(
            "No partition of Kafka is being read.",
            "Run `collector-svc doctor`. If that passes, the group is forming, or has more members than partitions.",
        )
    if not own.reload_ok:
        yield Problem(
            "The last reload failed, and the old config is in force.",
            "The log says why; `collector-svc validate` checks the file.",
        )
    for name, fault in FAULT_COUNTERS.items():
        counts = counters.by_label(name).items()
        if growing := [value for value, count in counts if count.per_second and value not in fault.harmless]:
            which = f": {', '.join(growing)}" if fault.label else ""
            yield Problem(f"{fault.what} in the last {duration(counters.window)}{which}.", fault.advice)
    if status.unpriced_calls:
        yield Problem(
            f"The spend leaves out {counted(sum(status.unpriced_calls.values()), 'unpriced calls')}.",
            "Add the model to a price file. `collector-svc explain FILE` says what a call lacks.",
        )
    if status.untagged_key_count:
        yield Problem(
            f"No tag covers {counted(status.untagged_key_count, 'attribute keys')}.",
            "Most such values are hidden. Tag one under processors.redaction.fields, as in `app.plan: retain`.",
        )
    taking_logs = (each for each in status.exporters if "logs" in each.delivered)
    logs = max((each.delivered["logs"].total + each.waiting["logs"] for each in taking_logs), default=0)
    if status.shortened_log_bodies > logs / 2 > 0:
        yield Problem(
            "Most log bodies leave with only their opening words, since their templates are not known.",
            "Run `collector-svc phrases DIRECTORY -o phrases.txt`, and name it under processors.redaction.phrases.",
        )
    if not status.open_runs and not any(count.total for count in status.received.values()):
        yield Problem(
            "Nothing has been received since the start.",
            "Point OTEL_EXPORTER_OTLP_ENDPOINT at a listener that the service's log names, and set "
            "OTEL_EXPORTER_OTLP_PROTOCOL to grpc or http/protobuf to match it. With Kafka, check the topics.",
        )


def _of_exporter(exporter: ExporterStatus) -> Iterator[Problem]:
    name, fault = exporter.name, exporter.last_fault
    if exporter.failing and fault:
        advice = _FOR_FAULT.get(fault.kind, "Check the backend with `collector-svc doctor`.")
        yield Problem(
            f"{name} is not taking {noun_of(fault.payload)}: {fault.what}.",
            f"{advice} The data is held and retried.",
        )
    elif exporter.oldest_seconds > _LONG_WAIT_SECONDS:
        yield Problem(
            f"{name} is {duration(exporter.oldest_seconds)} behind.",
            "If this grows, give the backend more capacity or keep fewer runs.",
        )
    if exporter.dead_letters:
        yield Problem(
            f"{name} has {counted(exporter.dead_letters, 'dead letters')}.",
            "See `collector-svc dead-letters list`, then retry or delete.",
        )
    if exporter.lost:
        yield Problem(
            f"{name} has lost {counted(sum(exporter.lost.values()), 'items')}: {', '.join(exporter.lost)}.",
            "The runbook for CollectorDropping explains each reason.",
        )
