"""Keeps a stack trace's frames, and outlines the text around them."""

import re
from collections.abc import Callable
from itertools import groupby

from collector_svc.redaction.wording.paths import clean_url, without_login_names
from collector_svc.redaction.wording.words import Words

_FRAME = re.compile(
    r"""[ \t|]*+(?:
        File\ "[^"]{1,500}",\ line\ \d+(?:,\ in\ [\w<>.]+)?              # Python
      | at\ (?:async\ |new\ )?[\w$.<>/@\[\]-]{1,300}(?:\ \[as\ \w+\])?\ ?  # JavaScript, Java
        \((?:(?:(?=\S*[./])\S{1,700}|(?:/|\w:\\|file:).{1,500}|node:\w+|<anonymous>):\d+(?::\d+)?
          |[\w$]+\.\w+|Native\ Method|Unknown\ Source|<anonymous>|<generated>|native|index\ \d+)\)
        (?:\ ~?\[[\w.!/?+-]{1,200}:[\w.?+-]{0,60}\])?
      | at\ (?:async\ )?(?:node:\S{1,500}|\S{1,500}\.[a-z]{1,6}(?:\?\S{0,500})?|\w+://\S{1,500}):\d+:\d+
      | at\ (?=\w*[._])[\w.<>`+|$\[\],]{1,300}\((?:[\w.`\[\]&<>]++(?:\ \w*+)?+(?:,\ |(?=\)))){0,30}+\)  # .NET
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
_WEB_ADDRESS = re.compile(r"https?://\S*?(?=(?::\d+){1,2}\)?\s*$|\")")
_FIRST_LINES = 50
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".jsx", ".tsx")
# In a Python exception group, each line starts with a bar.
_is_indented = re.compile(r"(?:\s*\| )?+\s(?!\s*(?:Suppressed:|--->))").match


def has_frames(text: str) -> bool:
    """One line may look like a frame by chance."""
    return "\n" in text and sum(bool(_FRAME.fullmatch(line)) for line in text.splitlines()[:_FIRST_LINES]) > 1


def clean_stack(stack: str, words: Words, check: Callable[[str], str], outline: Callable[[str], str]) -> str:
    """Source lines and local variables go whole, since they hold literals."""
    kept: list[str] = []
    for is_frame, lines in groupby(stack.splitlines(), lambda line: bool(_FRAME.fullmatch(line))):
        if is_frame:
            kept += [check(_clean_frame(line, words)) for line in lines]
        elif text := "\n".join(_from_the_message_on(list(lines), after_a_frame=bool(kept))).strip():
            kept.append(outline(text))
    return "\n".join(kept)


def _clean_frame(line: str, words: Words) -> str:
    """A browser gives the address of the page for a script that stands in it."""

    def clean(url: re.Match[str]) -> str:
        script = url[0].partition("?")[0]
        return (
            script
            if script.endswith(_SCRIPTS) and "@" not in script.split("/")[2]
            else clean_url(url[0], words)
        )

    return without_login_names(_WEB_ADDRESS.sub(clean, line))


def _from_the_message_on(lines: list[str], after_a_frame: bool) -> list[str]:
    is_message = (line.strip(" |") and not (after_a_frame and _is_indented(line)) for line in lines)
    return lines[next((index for index, found in enumerate(is_message) if found), len(lines)) :]
