"""Which values are technical by their form and by the words beside them, and so may stay where data stands."""

import re
from http import HTTPStatus

from collector_svc.redaction.wording.keys import is_measure
from collector_svc.redaction.wording.words import PEOPLE, Words, fold, is_code_shaped, word_list

BEFORE_CONTENT, LEVELS, NAMES_CODE = map(word_list, ("before_content", "levels", "names_code"))
BEFORE_A_MEASURE, UNITS = map(word_list, ("before_a_measure", "units"))
STATUSES = frozenset(str(each.value) for each in HTTPStatus)
_FAILURES, _CONSTANTS, _PARAMETERS = map(word_list, ("failures", "constants", "parameters"))
_NAMES_A_KIND, _BEFORE_A_STATUS = map(word_list, ("names_a_kind", "before_a_status"))
_ABOUT_SOFTWARE, _BEFORE_AN_AMOUNT, _ANY_UNITS = map(
    word_list, ("about_software", "before_any_amount", "any_units")
)
_WORD = re.compile(r"[a-z]+")
_as_small = re.compile(r"-?(?:\d{1,7}|\d{1,3}(?:,\d{3}){1,2})(?:\.\d+)?(?P<unit>[a-zA-Z]+)?").fullmatch


def tells_of_failure(word: str) -> bool:
    return _last_part(word) in _FAILURES or word.endswith(("error", "exception"))


def is_about_software(text: str) -> bool:
    """Only then is a limit or an expected number not a sum of money, an age or a dose."""
    return not _ABOUT_SOFTWARE.isdisjoint(_WORD.findall(text.lower()))


def is_code(name: str, before: str, is_quoted: bool, words: Words) -> bool:
    """A bare word could be anyone's, so it needs quotes and a word like `column` beside it."""
    place = _last_part(before)
    if not words.is_plain(name) or place in PEOPLE or before in BEFORE_CONTENT:
        return False
    if (
        name in _CONSTANTS
        or words.is_model(name)
        or (is_quoted and (place in NAMES_CODE or name in _PARAMETERS))
    ):
        return True
    is_named = place in NAMES_CODE or place in _NAMES_A_KIND
    is_a_state = fold(name) in LEVELS or tells_of_failure(fold(name))
    if is_code_shaped(name) or (name.isupper() and len(name) <= 4):
        return is_named or is_quoted or is_a_state or tells_of_failure(before)
    return is_named and is_a_state


def is_a_measure(
    number: str, before: str, after: str, is_keyed: bool, of_software: bool, words: Words
) -> bool:
    """`is_keyed`: the word before it is its key. `of_software`: any amount in this text is the software's."""
    if not (small := _as_small(number)):
        return False
    place = _last_part(before)
    if small["unit"] or after in UNITS or (is_keyed and is_measure(before, words)):
        return True
    if place in _BEFORE_A_STATUS:
        return number in STATUSES or len(number) <= 2 or number[0] == "-"
    is_an_amount = of_software and (place in _BEFORE_AN_AMOUNT or after in _ANY_UNITS)
    return "." not in number and (is_an_amount or (place in BEFORE_A_MEASURE and len(number) <= 5))


def _last_part(word: str) -> str:
    """`code` of `status_code`."""
    return word[max(word.rfind("_"), word.rfind(".")) + 1 :]
