"""Writes this archive, and what its own release answered about it. Run it from a checkout of commit 721cc1a:

PYTHONPATH=. python /path/to/format-1/write.py
"""

import json
import shutil
import tempfile
from pathlib import Path

from collector_svc.archive.catalog import FORMAT

from tests.archive.harness import Imported, run, tool, trace_of
from tests.support.spans import log, span

HERE = Path(__file__).parent
VIEWS = ("spans", "runs", "calls", "evaluations", "events", "logs", "content")

assert FORMAT == 1
archive = Imported(Path(tempfile.mkdtemp()))
runs = [
    run({"user.id": f"customer-{n}"}, question=f"Is item {n} in stock?", call={"eval_score": 0.3})
    for n in range(5)
]
runs.append(run(events={"explore": {"decision.id": "d1"}}, call={"error": "Error code: 429 rate limit"}))
for spans in runs:
    spans += [
        tool("issue_refund", spans[0], 0.7),
        span({"policy_decision": "allow"}, parent=spans[0], start=0.6),
    ]
for group in (runs[:3], runs[3:]):
    archive.add(*(each for spans in group for each in spans))
    archive.add(*(log("The parcel left.", of=spans[0]) for spans in group))
archive.ok("review", "confirm", trace_of(runs[0]))
archive.ok("review", "correct", trace_of(runs[1]), "--answer", "Sold out.", "--note", "Checked.")
archive.ok("review", "reject", trace_of(runs[2]))
archive.ok("subject", "erase", "customer-4")
answers = {view: archive.json("query", f"FROM {view}") for view in VIEWS} | {
    "queue": archive.json("review", "list", "--all"),
    "dataset": [json.loads(line) for line in archive.ok("review", "export").splitlines()],
    "erased_run": trace_of(runs[4]),
}
(HERE / "answers.json").write_text(json.dumps(answers) + "\n")
shutil.copytree(archive.directory, HERE / "archive", ignore=shutil.ignore_patterns("*.lock"))
