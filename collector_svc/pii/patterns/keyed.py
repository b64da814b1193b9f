"""Values that are personal because something names them: a key, the heading of a column, or the words before."""

import re
from collections.abc import Collection, Iterable
from functools import cache, partial

from collector_svc.cache import Cache
from collector_svc.effort import EFFORT
from collector_svc.pii import keys
from collector_svc.pii.escapes import Decoded, quote_depth
from collector_svc.pii.findings import CREDENTIAL, EMAIL_ADDRESS, NATIONAL_ID, PERSON, STREET_ADDRESS, Finding
from collector_svc.pii.patterns.rules import (
    WORD_END,
    Extent,
    Match,
    PatternRule,
    as_gated,
    cue_anywhere,
    text_before,
)
from collector_svc.pii.wordlists import pieces, words
from collector_svc.settings.yaml_file import read_packaged

_REACH = 40  # from a cue to its number
_LONGEST_CUE = 64
_AROUND = 24  # for letters that are set apart from the digits, as on a number plate
_SHORTEST = 5
_FILLERS = words("key_fillers") | {"card", "code", "id", "numbers"}
# Digits that could be an identifier, or a part of one, and not merely an amount.
_is_long_enough = re.compile(
    r"\d(?:[ -]?\d){4}|[A-Z][ -]?\d|\d[ -]?[A-Z]|\d[a-z]+\d|[\da-f]:\d|\d\.\d+\.\d"
).search
_PLURAL = re.compile(r"(?<=[A-Z]{2})s\b")
_NUMBER = r"(?<![A-Za-z\d])[A-Za-z]{0,32}+\d[A-Za-z\d]{0,64}+(?:[ .+-]\d[A-Z\d]{0,9}){0,7}"

_LONG_VALUE = 256
_QUOTE = re.compile("[\"']")
_OPENING = re.compile(r"(?:\[\s*)?[bu]?([\"'])")
_NEXT_ITEM = re.compile(r"\s*,\s*([\"'])")
_AFTER_A_STRING = re.compile(r"\s*(?:[,:}\]]|$)")
_JSON_NUMBER = re.compile(r"-?\d[\d.]*(?=\s*(?:[,}\]]|$))")
_SECRET = r"[^\s\"'&,;\\<>()\[\]{}]"
_BARE_SECRET = re.compile(
    rf"(?:(?:Bearer|Basic|Token|Digest) )?+(?P<value>{_SECRET}{{{_LONG_VALUE},}}|{_SECRET}++(?![(\[]))"
)
_BARE_COOKIES = re.compile(r"(?P<value>[\w.-]{1,64}=[^\s\"';\\]*(?:; ?[\w.-]{1,64}=[^\s\"';\\]*)*)")
_BARE_NAME = re.compile(
    r"(?P<value>[^\W\d_]{1,32}(?:['’+-][^\W\d_]{1,32}| [A-ZÀ-ÞА-Я]\w{1,32}){0,3})(?![\w(\[:=]|\.\w)"
)
_BARE_NUMBER = re.compile(
    rf"(?P<value>[A-Z]{{0,4}}[+(]{{0,2}}\d[\dA-Z]{{0,32}}(?:[ ()./-]{{1,2}}\d{{1,12}}){{0,7}}){WORD_END}"
)
_ELEMENT_TEXT = re.compile(r"[^<>\"]{1,256}")
_TYPE_NAMES = words("type_names")
_REFERENCE = re.compile(r"(?:self|this|os|process|env|config|settings|args|request|req|user|data)\.[\w.]+")
_PLAIN_WORD = re.compile(r"[A-Za-z][a-z]*\.?")
_NETWORK_ADDRESS = re.compile(r"\S*[.:/]\S*|0x\w+|localhost")

_HEADING = r"[^\n|,;\t]{1,40}"
_CELLS = {sign: re.compile(rf'(?:"[^"\n]*"|[^{sign}\n])*') for sign in "|,;\t"}
_SQL_ROW = re.compile(r"""[\s,]*+\(((?:'(?:[^']|'')*+'|"[^"]*+"|\([^()]*+\)|[^'"()])*+)\)""")
_SQL_VALUE = re.compile(r"""(?:'(?:[^']|'')*+'|"[^"]*+"|\([^()]*+\)|[^'"(),])*+""")
_LINE = re.compile(r"\r?\n([^\r\n]+)")
_is_a_parameter = re.compile(r"[$:@]\w+|%(?:\(\w+\))?s|\?").fullmatch
_AROUND_A_CELL = " \t\"'`*[]"


def words_of(text: str) -> list[str]:
    return [each.lower() for each in pieces(_PLURAL.sub("", text))]


@cache
def _recognizers_by_cue() -> dict[str, list[str]]:
    by_cue: dict[str, list[str]] = {}
    for name, cues in read_packaged(__package__, "presidio_cues.yaml").items():
        for cue in cues:
            by_cue.setdefault(cue, []).append(name)
    return by_cue


def _named_in(said: list[str], first_end: int) -> list[str]:
    """The recognizers of the cues, singular or plural, that have at least this many words up to their end."""
    ends = range(len(said), max(first_end, 1) - 1, -1)
    cues = (" ".join(said[start:end]) for end in ends for start in range(max(0, end - 5), end))
    by_cue = _recognizers_by_cue()
    listed = (by_cue.get(cue) or by_cue.get(cue.removesuffix("s"), []) for cue in cues)
    return list(dict.fromkeys(name for names in listed for name in names))


def _named_by(key: str) -> list[str]:
    said = words_of(key)
    return _named_in(said, len(said) - (bool(said) and said[-1] in _FILLERS))


_named_by_key = Cache(_named_by, 4096)


def is_a_naming_key(key: str) -> bool:
    return bool(keys.entity_of(key) or _named_by_key[key[-64:]])


def _recognized(names: list[str], text: str) -> list[Finding]:
    # Presidio imports spaCy: a second and 65 MiB that other traffic does not pay.
    from collector_svc.pii.presidio_patterns import find_with

    EFFORT.spend(150 * len(names))
    return [each for each in find_with(names, text) if each.end - each.start >= _SHORTEST]


def entity_by_key(key: str, value: str, selected: Collection[str]) -> str | None:
    """The entity that a key says its value is: `user.ssn` gives US_SSN, `max_tokens` nothing."""
    if entity := keys.entity_of(key):
        return entity if entity in selected and keys.could_be(entity, value) else None
    if NATIONAL_ID not in selected or len(value) > 64 or not _is_long_enough(value):
        return None
    named, value = _named_by_key[key[-64:]], value.removesuffix(".0")
    found = _recognized(named, value) if named else ()
    return next((each.type for each in found if each.end - each.start == len(value)), None)


def _named_ids(match: Match, source: Decoded) -> list[Finding]:
    offset = max(0, match.start() - _AROUND)
    if not _is_long_enough(source.text, max(0, match.start() - 4), match.end() + 4):
        return []
    EFFORT.spend(30)
    said = words_of(text_before(match, _REACH + _LONGEST_CUE))
    if not (named := _named_in(said, len(said) + 1 - len(words_of(text_before(match, _REACH + 1))))):
        return []
    return [
        Finding(offset + each.start, offset + each.end, each.type)
        for each in _recognized(named, source.text[offset : match.end() + _AROUND])
        if offset + each.start < match.end() and offset + each.end > match.start()
    ]


def named_id_rule() -> PatternRule:
    cues = as_gated("|".join(_recognizers_by_cue())).replace(" ", "[^a-z]{0,3}")
    cue = f"(?i)(?:^|[^a-z])(?:{cues})s?[^a-z]"
    return PatternRule(NATIONAL_ID, rf"{cue}\D{{0,{_REACH}}}\d", _NUMBER, reach=96, hint=cue, read=_named_ids)


def _values_of_key(selected: Collection[str], match: Match, source: Decoded) -> list[Finding]:
    entity = keys.entity_of(match["key"])
    if entity is None or entity not in selected:
        return []
    text = source.text
    spans = _quoted_values(match, source) if _OPENING.match(text, match.end()) else _bare(match, entity)
    # Nothing this long is a stand-in. Taking it also means that it is never read twice.
    is_long = bool(spans) and spans[-1][1] - spans[0][0] > _LONG_VALUE
    return [
        Finding(start, end, entity, confident=entity != STREET_ADDRESS)
        for start, end in spans
        if start < end and (is_long or _is_plausible(match["key"], entity, text[start:end]))
    ]


def _is_plausible(key: str, entity: str, value: str) -> bool:
    if key.lower() == "token":  # as often a piece of a model's output
        return len(value) >= 8 and not _PLAIN_WORD.fullmatch(value.strip()) and keys.could_be(entity, value)
    if key.lower() == "address" and _NETWORK_ADDRESS.fullmatch(value[:256]):
        return False
    return keys.could_be(entity, value)


def _quoted_values(match: Match, source: Decoded) -> list[Extent]:
    """One string, or each string of an array."""
    text = source.text
    opening = _OPENING.match(text, match.end())
    is_array = text[match.end()] == "["
    if opening and _AFTER_A_STRING.match(text, opening.end()):
        key_quote = source.backslashes_at(match.start("quote")) if match["quote"] else None
        if key_quote != source.backslashes_at(opening.start(1)) or match["quote"] != opening[1]:
            return []  # the quote closes a string that ends in "password:"
    spans = []
    while opening:
        end = _closing_quote(source, opening.start(1))
        spans.append((opening.end(), end))
        opening = _NEXT_ITEM.match(text, end + 1) if is_array else None
    return spans


def _closing_quote(source: Decoded, opening: int) -> int:
    text, backslashes = source.text, source.backslashes_at(opening)
    is_literal = source.raw[source.raw_offset(opening + 1) - 1] == text[opening]  # rather than %22
    for quote in _QUOTE.finditer(text, opening + 1):
        at = quote.start()
        if quote[0] != text[opening]:
            closes = quote[0] == '"' and bool(_AFTER_A_STRING.match(text, at + 1))  # the enclosing string
        elif quote[0] == '"':
            closes = not is_literal or quote_depth(source.backslashes_at(at)) <= quote_depth(backslashes)
        else:
            closes = source.backslashes_at(at) <= backslashes and not text[at + 1 : at + 2].isalpha()
        if closes:
            return at
    return len(text)


def _bare(match: Match, entity: str) -> list[Extent]:
    text, start, key = match.string, match.end(), match["key"].lower()
    if match["sign"] == ">":
        element = _ELEMENT_TEXT.match(text, start)
        return [element.span()] if element and text.startswith(f"</{match['key']}", element.end()) else []
    if match["quote"] and (number := _JSON_NUMBER.match(text, start)):
        return [number.span()] if len(number[0]) >= 3 else []
    if match["quote"] or entity == EMAIL_ADDRESS or key == "address":
        return []
    if entity == CREDENTIAL:
        found = (_BARE_COOKIES if "cookie" in key else _BARE_SECRET).match(text, start)
    else:
        found = (_BARE_NAME if entity == PERSON else _BARE_NUMBER).match(text, start)
    return [found.span("value")] if found and not _is_code_or_prose(match, found, entity) else []


def _is_code_or_prose(match: Match, found: Match, entity: str) -> bool:
    value = found["value"]
    if len(value) >= _LONG_VALUE:
        return False
    if value.lower() in _TYPE_NAMES or _REFERENCE.fullmatch(value) or keys.entity_of(value[-64:]) == entity:
        return entity != CREDENTIAL or not any(map(str.isdigit, value))
    if entity not in (CREDENTIAL, PERSON):
        return len(value) < 3
    # "Invalid password: try again" goes on as a sentence; "password: swordfish" does not.
    goes_on = re.match(r" [a-z]+\b(?![:=])", match.string[found.end() : found.end() + 24])
    is_word = _PLAIN_WORD.fullmatch(value) if entity == CREDENTIAL else value.islower()
    return match["sign"] == ":" and bool(goes_on and is_word)


def _spread(endings: Iterable[str]) -> str:
    """Any separator may fall between an ending's letters; `keys.entity_of` has the last word."""
    return as_gated(f"(?:{'|'.join('[_ .-]?'.join(ending) for ending in sorted(set(endings)))})")


def keyed_rule(entities: Collection[str]) -> PatternRule:
    spellings = [ending for ending in keys.KEY_ENDINGS if ending[0].isascii()]
    fillers = sorted(words("key_fillers"))
    sign = r"""["']? ?[:=>]|\?\?["'] ?:"""
    gate = rf"(?i){_spread(spellings)}(?:[_ .-]?(?:{'|'.join(fillers)}))?s?[_-]?\d?{sign}"
    hint = rf"(?i){_spread(ending[-3:] for ending in (*spellings, *fillers))}s?[_-]?\d?{sign}"
    pattern = (
        rf"(?<![\w.-])(?P<key>(?:(?i:{cue_anywhere('opening_a_key')}) )?[\w.-]{{2,64}}+)"
        r"(?P<quote>[\"'])? ?(?P<sign>=>|[:=>])(?![=:/])[ \t]{0,8}+"
    )
    return PatternRule("", gate, pattern, reach=64, hint=hint, read=partial(_values_of_key, entities))


def _values_in_columns(selected: Collection[str], match: Match, source: Decoded) -> list[Finding]:
    text, sign = source.text, match.groupdict().get("sign")
    cell = _CELLS[sign] if sign else _SQL_VALUE
    headings = [text[start:end] for start, end in _cells(text, match.span("keys"), cell)]
    if sign in (",", ";") and match["keys"].endswith(sign):
        return []  # a list in code, which goes on in the next line
    found = []
    position, has_a_key = match.end(), any(map(is_a_naming_key, headings))
    while has_a_key and (row := (_LINE if sign else _SQL_ROW).match(text, position)):
        cells, position = _cells(text, row.span(1), cell), row.end()
        if sign and len(cells) != len(headings):
            break
        for heading, (start, end) in zip(headings, cells, strict=False):
            entity = entity_by_key(heading, text[start:end], selected)
            if entity and not _is_a_parameter(text, start, end):
                found.append(Finding(start, end, entity))
    return found


def _cells(text: str, row: Extent, cell: re.Pattern[str]) -> list[Extent]:
    cells, (position, end) = [], row
    while position <= end and (found := cell.match(text, position, end)):
        EFFORT.spend(2)
        start = found.end() - len(found[0].lstrip(_AROUND_A_CELL))
        cells.append((start, start + len(found[0].strip(_AROUND_A_CELL))))
        position = found.end() + 1
    return cells


def _value_beside_name(selected: Collection[str], match: Match, source: Decoded) -> list[Finding]:
    entity = entity_by_key(match["key"], match["value"], selected)
    return [Finding(*match.span("value"), entity)] if entity else []


def column_rules(entities: Collection[str]) -> list[PatternRule]:
    in_columns, beside_name = partial(_values_in_columns, entities), partial(_value_beside_name, entities)
    headings = rf"\|?{_HEADING}(?P<sign>[|,;\t])(?:{_HEADING}(?P=sign)){{0,40}}(?:{_HEADING})?"
    table = rf"""(?m)(?:^|(?<=["']))(?P<keys>{headings})(?=\r?\n)"""
    table_gate = r"[|,;\t][^\n|,;\t]*\n[^\n|,;\t]*[|,;\t]"
    insert = r"(?i)\binsert\s+(?:\w+\s+){0,2}into\s+\S{1,128}\s*\((?P<keys>[^()]{1,2000})\)\s*values"
    is_set_to = r"""["']?\s*[:=]\s*["']?"""
    sibling = (
        rf"""(?i)\b(?:name|key){is_set_to}(?P<key>[\w.-]{{2,64}})["']?[\s,]+"""
        rf"""["']?value{is_set_to}(?P<value>[^"'\n,}}]{{1,256}})"""
    )
    return [
        PatternRule("", table_gate, table, reach=1024, read=in_columns),
        PatternRule("", r"(?i)\)\s*values", insert, reach=2200, read=in_columns),
        PatternRule("", r"""(?i)[\s,]["']?value["']?\s*[:=]""", sibling, reach=300, read=beside_name),
    ]
