"""Stack traces keep their frames. A frame that text only quotes may be a user's, and keeps only its known words."""

import re
from collections.abc import Callable
from itertools import groupby

from collector_svc.genai.tags import REDACTED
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
      | /\S{1,500}\.go:\d+(?:\ \+0x[0-9a-f]+)?
      | (?:from\ )?\S{1,500}\.rb:\d+:in\ [`'][\w\#.?!<>:\ ]{1,200}'
      | (?P<fixed>
        ---\ End\ of\ (?:inner\ exception\ stack\ trace|stack\ trace\ from\ previous\ location)\ ---
        | (?:\+\ Exception\ Group\ )?Traceback\ \(most\ recent\ call\ last\):
        | During\ handling\ of\ the\ above\ exception,\ another\ exception\ occurred:
        | The\ above\ exception\ was\ the\ direct\ cause\ of\ the\ following\ exception:
        | \.\.\.\ \d+\ (?:more|common\ frames\ omitted))
    )\s*""",
    re.VERBOSE | re.ASCII,
)
_WEB_ADDRESS = re.compile(r"https?://\S*?(?=(?::\d+){1,2}\)?\s*$|\")")
_PUBLISHED_CODE = re.compile(
    r"(?:(?:site|dist)-packages|node_modules|lib/python3\.\d+)[/\\](?!.*\.\.)|\bnode:|$"
)
_PART = re.compile(r"""((?<=:)\d+(?![\w/\\])|(?<=line )\d+)|[^\s"'`/\\:(),|\[\]]+""")
_OF_THE_NEXT_EXCEPTION = ("During", "The above", "|", "+")
_FIRST_LINES = 50
_SCRIPTS = (".js", ".mjs", ".cjs", ".ts", ".jsx", ".tsx")
# In a Python exception group, each line starts with a bar.
_is_indented = re.compile(r"(?:\s*\| )?+\s(?!\s*(?:Suppressed:|--->))").match


def has_frames(text: str) -> bool:
    """One line may look like a frame by chance."""
    return "\n" in text and sum(bool(_FRAME.fullmatch(line)) for line in text.splitlines()[:_FIRST_LINES]) > 1


def clean_stack(
    stack: str, words: Words, check: Callable[[str], str], message: Callable[[str], str], is_quoted: bool
) -> str:
    """Keeps the frames and outlines the messages. Source lines and local variables hold literals, so they go."""
    found = [(line, _FRAME.fullmatch(line)) for line in stack.splitlines()]
    frames = [line for line, frame in found if frame and not frame["fixed"]]
    of_python = stack.startswith("Traceback") or all(map(_is_pythons, frames[:1] + frames[-1:]))
    kept: list[str] = []
    has_had_frames = has_ended = False
    for is_frame, group in groupby(found, lambda each: bool(each[1])):
        lines = [line for line, _ in group]
        if is_frame:
            # Python's message ends its stack, so frames after it are a part of it, unless another exception begins.
            is_quoted |= of_python and has_ended and not lines[0].lstrip().startswith(_OF_THE_NEXT_EXCEPTION)
            has_had_frames, has_ended = True, False
            for line in lines:
                frame = check(_clean_frame(line, words))
                is_own = not is_quoted and _is_pythons(line) == of_python
                kept.append(frame if is_own else _with_known_words(frame, words))
        elif text := "\n".join(_from_the_message_on(lines, after_a_frame=bool(kept))).strip():
            kept.append(message(text))
            has_ended = has_had_frames
    return "\n".join(kept)


def _is_pythons(frame: str) -> bool:
    return frame.lstrip(" \t|").startswith('File "')


def _with_known_words(line: str, words: Words) -> str:
    def clean(part: re.Match[str]) -> str:
        names = words.without_people(part[0]).split(".")
        return part[1] or ".".join(each if not each or words.is_plain(each) else REDACTED for each in names)

    frame, published = _FRAME.fullmatch(line), _PUBLISHED_CODE.search(line)
    assert published, "the end of the line matches"
    own = 0 if frame and frame["fixed"] else published.start()
    return _PART.sub(clean, line[:own]) + line[own:]


def _clean_frame(line: str, words: Words) -> str:
    """A browser gives the address of the page for a script that stands in it."""

    def clean(url: re.Match[str]) -> str:
        script = url[0].partition("?")[0]
        is_a_script = script.endswith(_SCRIPTS) and "@" not in script.split("/")[2]
        return script if is_a_script else clean_url(url[0], words)

    return without_login_names(_WEB_ADDRESS.sub(clean, line))


def _from_the_message_on(lines: list[str], after_a_frame: bool) -> list[str]:
    is_message = (line.strip(" |") and not (after_a_frame and _is_indented(line)) for line in lines)
    return lines[next((index for index, found in enumerate(is_message) if found), len(lines)) :]
