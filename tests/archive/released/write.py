"""Writes an archive, and what its own release answered about it. Run it from a checkout of that release:

PYTHONPATH=. python /path/to/released/write.py FORMAT
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.archive.harness import Imported, run, tool, trace_of
from tests.support.spans import log, span

FORMAT = int(sys.argv[1])
HERE = Path(__file__).with_name(f"format-{FORMAT}")
VIEWS = ("spans", "runs", "calls", "evaluations", "events", "logs", "content")

HERE.mkdir()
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
if FORMAT == 2:  # which copies the rows out of a file that has lost its footer
    damaged = archive.files("logs")[0]
    os.truncate(damaged, damaged.stat().st_size - 100)
answers = {view: archive.json("query", f"FROM {view}") for view in VIEWS} | {
    "queue": archive.json("review", "list", "--all"),
    "dataset": [json.loads(line) for line in archive.ok("review", "export").splitlines()],
    "erased_run": trace_of(runs[4]),
}
(HERE / "answers.json").write_text(json.dumps(answers) + "\n")
shutil.copytree(archive.directory, HERE / "archive", ignore=shutil.ignore_patterns("*.lock", "damaged"))
