"""A real Collector and the service get the same `resource` and `attributes` sections, and the same recorded traffic."""

from collections import Counter

import yaml

from collector_svc.otlp.signals import Signal
from tests.interop.programs import TOOLS, free_port, serving
from tests.support.corpus import corpus_lines, parse_line
from tests.support.offline import Processed
from tests.support.points import counter, metrics_request, points_of
from tests.support.service import RunningService, signal_of
from tests.support.spans import attributes

EDITS = yaml.safe_load("""
resource:
  attributes:
    - {key: k8s.cluster.name, value: eu-1, action: upsert}
    - {key: service.name, value: other, action: insert}
    - {key: service.namespace, from_attribute: service.name, action: insert}
    - {key: telemetry.sdk.version, value: 2, action: update}
    - {key: absent, value: x, action: update}
    - {pattern: 'sdk\\.(name|language)', action: delete}
attributes:
  actions:
    - {key: app.model, from_attribute: gen_ai.request.model, action: insert}
    - {key: app.model, from_attribute: llm.model_name, action: upsert}
    - {key: app.tokens, from_attribute: gen_ai.usage.input_tokens, default_value: -1, action: upsert}
    - {key: app.reasons, from_attribute: gen_ai.response.finish_reasons, action: upsert}
    - {key: app.again, from_attribute: app.model, action: INSERT}
    - {key: server.port, value: 443, action: update}
    - {key: app.share, value: 0.5, action: insert}
    - {key: app.flag, value: true, action: upsert}
    - {key: app.list, value: [a, 1], action: upsert}
    - {key: app.map, value: {a: b}, action: upsert}
    - {key: app.text, value: "7", action: upsert}
    - {key: server.address, action: delete}
    - {pattern: '^(llm\\.input_messages|traceloop)\\.', action: delete}
attributes/after:
  actions:
    - {key: app.model, action: delete}
""")
# What the service hides whatever the policy says, it hides in both.
SHOWN = {"redaction": {"unknown": "retain", "content": "retain", "fields": {"app.*": "retain"}}}


def attribute_sets(requests):
    found = Counter()
    for request in requests:
        signal = signal_of(request)
        resources, scopes, items = signal.nesting
        for resource in getattr(request, resources):
            for item in (each for scope in getattr(resource, scopes) for each in getattr(scope, items)):
                for holder in points_of(item) if signal is Signal.METRICS else [item]:
                    both = (sorted(attributes(each).items()) for each in (resource.resource, holder))
                    found[repr((signal, getattr(item, "span_id", b""), *both))] += 1
    return found


def test_the_same_edits_give_the_same_attributes(backend, tmp_path):
    sent = [
        *map(parse_line, corpus_lines()),
        metrics_request(counter({"server.port": 1, "server.address": "a"}, {})),
    ]
    client = RunningService(tmp_path / "client")  # never started
    client.ports = {"http": free_port()}
    pipeline = {"receivers": ["otlp"], "processors": list(EDITS), "exporters": ["otlp_http"]}
    config = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{client.ports['http']}"}}}},
        "processors": EDITS,
        "exporters": {"otlp_http": {"endpoint": backend.urls["http"], "sending_queue": {"enabled": False}}},
        "service": {
            "pipelines": {str(signal): dict(pipeline) for signal in Signal},
            "telemetry": {"metrics": {"level": "none"}},
        },
    }
    (tmp_path / "otelcol.yaml").write_text(yaml.safe_dump(config))
    with serving([TOOLS / "otelcol-interop", "--config=otelcol.yaml"], client.ports["http"], tmp_path):
        for request in sent:
            client.send(request)
    tags = dict.fromkeys(("service.namespace", "app.tokens", "app.reasons", "app.again"), "retain")
    policy = {"redaction": SHOWN["redaction"] | {"fields": SHOWN["redaction"]["fields"] | tags}}
    theirs = Processed([call.request for call in backend.accepted], {"processors": policy}).sent_on
    ours = Processed(sent, {"processors": EDITS | policy}).sent_on
    for request in (*theirs, *ours):
        for resource in request.ListFields()[0][1]:
            (version,) = [
                each for each in resource.resource.attributes if each.key == "collector.schema.version"
            ]
            resource.resource.attributes.remove(version)
    found, expected = attribute_sets(ours), attribute_sets(theirs)
    print(f"{expected.total():,} items compared")
    assert expected.total() > len(sent) and all("eu-1" in each for each in expected)
    assert [*found - expected][:1] == [*expected - found][:1] == []
