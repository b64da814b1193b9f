"""Keeps a stack trace's frames, and outlines the text around them."""

import re
from collections.abc import Callable
from itertools import groupby

from collector_svc.redaction.wording.paths import without_login_names

_FRAME = re.compile(
    r"""[ \t|]*+(?:
        File\ "[^"]{1,500}",\ line\ \d+(?:,\ in\ [\w<>.]+)?              # Python
      | at\ (?:async\ |new\ )?[\w$.<>/@\[\]-]{1,300}(?:\ \[as\ \w+\])?\ ?  # JavaScript, Java
        \((?:[^()]{1,500}[\w\]]:\d+|[\w$]+\.\w+|Native\ Method|Unknown\ Source|<anonymous>|native|index\ \d+)\)
        (?:\ ~?\[[\w.!/?+-]{1,200}:[\w.?+-]{0,60}\])?
      | at\ (?:async\ )?\S{1,500}:\d+:\d+
      | at\ \w+\.[\w.<>`+|$\[\],]{1,300}\((?:[\w.`\[\]&<>]+\ \w+(?:,\ )?){0,30}\)  # .NET
        (?:\ in\ [^\n]{1,500}:line\ \d+)?
      | ---\ End\ of\ (?:inner\ exception\ stack\ trace|stack\ trace\ from\ previous\ location)\ ---
      | /\S{1,500}\.go:\d+(?:\ \+0x[0-9a-f]+)?
      | (?:from\ )?\S{1,500}\.rb:\d+:in\ [`'][\w\#.?!<>:\ ]{1,200}'
      | (?:\+\ Exception\ Group\ )?Traceback\ \(most\ recent\ call\ last\):
      | During\ handling\ of\ the\ above\ exception,\ another\ exception\ occurred:
      | The\ above\ exception\ was\ the\ direct\ cause\ of\ the\ following\ exception:
      | \.\.\.\ \d+\ (?:more|common\ frames\ omitted)
    )\s*""",
    re.VERBOSE | re.ASCII,
)
# In a Python exception group, each line starts with a bar.
_is_indented = re.compile(r"(?:\s*\| )?+\s(?!\s*(?:Suppressed:|--->))").match


def clean_stack(stack: str, check: Callable[[str], str], outline: Callable[[str], str]) -> str:
    """Source lines and local variables go whole, since they hold literals."""
    kept: list[str] = []
    for is_frame, lines in groupby(stack.splitlines(), lambda line: bool(_FRAME.fullmatch(line))):
        if is_frame:
            kept += [check(without_login_names(line)) for line in lines]
        elif text := "\n".join(_from_the_message_on(list(lines), after_a_frame=bool(kept))).strip():
            kept.append(outline(text))
    return "\n".join(kept)


def _from_the_message_on(lines: list[str], after_a_frame: bool) -> list[str]:
    is_message = (line.strip(" |") and not (after_a_frame and _is_indented(line)) for line in lines)
    return lines[next((index for index, found in enumerate(is_message) if found), len(lines)) :]
