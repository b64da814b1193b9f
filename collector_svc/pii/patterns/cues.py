"""The words that say what a value is, in every language of `words.yaml`, as patterns."""

from collector_svc.pii.wordlists import LISTS, any_of

# These scripts are written without spaces, so a word or a number may touch them. A wider range would take in
# the Kelvin sign and its like, which match Latin letters when case is ignored.
UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
_WORD_CHARACTER = rf"[^\W_{UNSPACED}]"
WORD_START, WORD_END = f"(?<!{_WORD_CHARACTER})", f"(?!{_WORD_CHARACTER})"


def cue(name: str) -> str:
    """Any word of a list, as a whole word. Match it without regard to case."""
    return f"{cue_at_start(name)}(?:{WORD_END}|(?<=[{UNSPACED}]))"


def cue_at_start(name: str) -> str:
    return f"(?:{WORD_START}|(?=[{UNSPACED}])){cue_anywhere(name)}"


def cue_anywhere(name: str) -> str:
    """Any word of a list, also as part of a compound: `Kundenpasswort`."""
    return any_of(LISTS["cues"][name])


def cue_gate(name: str) -> str:
    return as_gated(cue_anywhere(name))


def as_gated(pattern: str) -> str:
    """The pattern for a gate, which sees `?` for each character outside ASCII."""
    return "".join(character if character.isascii() else r"\?" for character in pattern)


_FILLER = rf"(?:{cue_anywhere('number')}|{cue_anywhere('is')})(?:(?![^\W\d_{UNSPACED}])|(?<=[{UNSPACED}]))\.?"
LINK = rf"(?:[ '’_-]{{0,2}}{_FILLER}){{0,4}}[\s:#=№_-]{{0,4}}"
"""What may stand between a cue and its number: "passport number is"."""
