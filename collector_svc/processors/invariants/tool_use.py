"""Checks on the sequence of a run's tool calls."""

import fnmatch
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable

from collector_svc.dialects.content import tool_arguments
from collector_svc.genai.coerce import as_name
from collector_svc.genai.facts import TOOL, Facts
from collector_svc.genai.span import Span


def name_matcher(globs: list[str]) -> Callable[[str], object]:
    return re.compile("|".join(fnmatch.translate(glob.strip()) for glob in globs) or "(?!)").match


def arguments_digest(span: Span) -> int:
    """0 for unknown arguments, which are never taken for equal."""
    # Where an earlier instance has masked the arguments, its hash still tells them apart.
    earlier = as_name(span.fields.read("tool_arguments_hash"))
    arguments = earlier.encode() or tool_arguments(span)
    return zlib.crc32(arguments) << 31 | len(arguments) if arguments else 0


def most_repeats(spans: Iterable[Facts]) -> int:
    calls = Counter((facts.tool, facts.arguments_digest) for facts in spans if facts.arguments_digest)
    return max(calls.values(), default=0)


def lacks_approval(spans: Iterable[Facts], needs_approval: Callable[[str], object]) -> bool:
    """An approval holds for the tool that it names, or for any if it names none, until a denial."""
    steps = [facts for facts in spans if facts.policy_decision or facts.kind == TOOL]
    decisions: dict[str, tuple[int, bool]] = {}  # the latest for each tool, and when it came
    for order, facts in enumerate(sorted(steps, key=lambda facts: (facts.start, not facts.policy_decision))):
        if facts.policy_decision == "approve":
            decisions[facts.tool] = (order, True)
        elif facts.policy_decision == "deny":
            if facts.tool:
                decisions[facts.tool] = (order, False)
        elif facts.kind == TOOL and facts.is_call and needs_approval(facts.tool):
            _, approved = max(decisions.get(facts.tool, (-1, False)), decisions.get("", (-1, False)))
            if not approved:
                return True
    return False
