"""What `process` prints for the recordings, as text that makes a readable diff. `make snapshots` rewrites it.

The sample's output is kept whole. Of the full corpus only a digest for each run is kept.
"""

import functools
import hashlib
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from typer.testing import CliRunner

from collector_svc.cli.main import application
from tests.support.corpus import FULL_CORPUS, SAMPLE

SNAPSHOTS = Path(__file__).with_name("expected")
POLICIES = {"default": {}, "mask": {"content": "mask"}}


@functools.cache
def runs_of(folder, policy):
    """By `file trace-id`, the lines of everything that left of that run."""
    config = {
        "processors": {
            "redaction": POLICIES[policy],
            "cost": {"prices": str(folder / "prices.yaml")},
            "sampling": {"first_per_deployment": 0},
        },
        "service": {"secret": "a secret for the snapshots"},
    }
    files = sorted(folder.glob("*.jsonl"))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "collector.yaml")
        path.write_text(json.dumps(config))
        result = CliRunner().invoke(application(), ["process", "--config", str(path), *map(str, files)])
    assert result.exit_code == 0, result.stderr
    recorded_in = {
        item.get("traceId"): file.name.partition(".traces")[0].partition(".logs")[0]
        for file in files
        for _, item in _items(file.read_bytes())
    }
    runs = defaultdict(lambda: defaultdict(list))
    for origin, item in _items(result.stdout_bytes):
        trace_id = item.pop("traceId", None)
        runs[f"{recorded_in[trace_id]} {trace_id}"]["\n".join(_lines(origin, ""))].append(item)
    return {
        name: "\n".join(
            text
            for origin, items in sorted(by_origin.items())
            for text in (origin, *sorted("\n".join(["item", *_lines(item, "  ")]) for item in items))
        )
        for name, by_origin in sorted(runs.items())
    }


def _items(output):
    for line in output.splitlines():
        for resource in next(iter(json.loads(line).values())):
            for scope in resource.pop("scopeSpans", None) or resource.pop("scopeLogs"):
                for item in scope.pop("spans", None) or scope.pop("logRecords"):
                    yield {"resource": resource, "scope": scope}, item


def _lines(node, indent):
    for name, value in node.items():
        if name == "attributes":
            yield from (f"{indent}{pair['key']} = {_shown(pair['value'])}" for pair in value)
        elif name == "body":
            yield f"{indent}body: {_shown(value)}"
        elif name == "status" and not value:
            continue  # an empty status means the same as none
        elif isinstance(value, dict | list):
            for inner in value if isinstance(value, list) else [value]:
                yield f"{indent}{name}:"
                yield from _lines(inner, indent + "  ")
        else:
            yield f"{indent}{name}: {value!r}"


def _shown(value):
    ((kind, inner),) = value.items() or [("", None)]
    if kind == "arrayValue":
        return f"[{', '.join(map(_shown, inner.get('values', ())))}]"
    if kind == "kvlistValue":
        return f"{{{', '.join(f'''{p['key']}: {_shown(p['value'])}''' for p in inner.get('values', ()))}}}"
    return inner if kind == "intValue" else f"{'b' * (kind == 'bytesValue')}{inner!r}"


def sample_text(policy):
    return "".join(f"==== {name}\n{text}\n" for name, text in runs_of(SAMPLE, policy).items())


def corpus_digests(policy):
    return "".join(
        f"{name} {hashlib.sha256(text.encode()).hexdigest()[:12]}\n"
        for name, text in runs_of(FULL_CORPUS, policy).items()
    )


if __name__ == "__main__":
    for each in POLICIES:
        (SNAPSHOTS / f"sample-{each}.txt").write_text(sample_text(each), encoding="utf-8")
        if FULL_CORPUS.is_dir():
            (SNAPSHOTS / f"corpus-{each}.txt").write_text(corpus_digests(each), encoding="utf-8")
