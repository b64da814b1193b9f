"""Applies a tag to one text, number or key."""

import re
from collections.abc import Callable
from typing import Any

from collector_svc.effort import EFFORT
from collector_svc.genai import tags
from collector_svc.genai.tags import REDACTED, Tag
from collector_svc.pii.findings import CREDIT_CARD, DETECTOR_FAILURE, IDENTITY, UNKNOWN_WORDING, Masked
from collector_svc.record.pseudonyms import canonical
from collector_svc.redaction.policy import LONGEST_KEPT, NOT_KEPT, Context, Notes, Policy
from collector_svc.redaction.schema import MAX_KEY_LENGTH, built_in
from collector_svc.redaction.wording import names, paths
from collector_svc.redaction.wording.echoes import without_echoes
from collector_svc.redaction.wording.outline import (
    CODES,
    MAX_TEXT,
    could_be_a_code,
    error_type_alone,
)
from collector_svc.redaction.wording.stacks import clean_stack, has_frames
from collector_svc.redaction.wording.statements import MAX_STATEMENT, clean_statement
from collector_svc.redaction.wording.words import clean_key, is_identifier, is_measure

DROPPED: Any = object()
KEY_EFFORT = 50

_is_number = re.compile(
    r"-?\d{1,12}(?:\.\d{1,20})?(?:[eE][+-]?\d{1,3})?|[Tt]rue|[Ff]alse", re.ASCII
).fullmatch
# LangSmith's path from a run's root: for each step a time and a UUID.
_is_dotted_order = re.compile(
    r"(?:\d{8}T\d{12}Z[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}(?:\.|$))+"
).fullmatch
_is_lower_case_key = re.compile(r"[a-z0-9_.-]*").fullmatch
_FIRST_REPLACEMENT = re.compile(r"(<[A-Z][A-Z0-9_]*)>")
_UP_TO_THE_PATH = re.compile(r"[A-Za-z][\w+.-]{0,31}://[^/?#]*")


class ScalarRedactor:
    def __init__(self, policy: Policy, context: Context, notes: Notes, routes: tuple[str, ...] = ()) -> None:
        """`routes` are templates that the value may fit: of URLs, or for a log body the record's own."""
        self._opening_only = False  # for a log body below WARN
        self._depth = 0  # within the value
        self._policy = policy
        self._schema = policy.schema
        self._masker = policy.masker
        self._words = policy.words
        self._context = context
        self._notes = notes
        self._routes = routes

    def key(self, key: str, own_segments: int = 0) -> str:
        """A key that may have been built from data. It follows `unknown:`, apart from its first segments."""
        EFFORT.spend(KEY_EFFORT)
        if self._schema.unknown in (tags.RETAIN, tags.MASK) and not self._context.is_label:
            return self.masked_key(key)
        if len(key) > MAX_KEY_LENGTH:
            return self._distinct(key, REDACTED)
        return self._distinct(key, clean_key(self.check(key), self._words, own_segments))

    def masked_key(self, key: str) -> str:
        if len(key) > MAX_KEY_LENGTH:
            return self._distinct(key, REDACTED)
        return self._distinct(key, self.check(key) if _is_lower_case_key(key) else self.mask(key))

    def _distinct(self, key: str, shown: str) -> str:
        """Two keys must not become one, or a backend keeps only one of their values."""
        if shown == key:
            return key
        return _FIRST_REPLACEMENT.sub(rf"\1:{self._policy.hasher.key_mark(key)}>", shown, count=1)

    def text(self, tag: Tag, text: str, key: str) -> Any:
        """None if the text is to be treated as untagged."""
        words = self._words
        match tag:
            case tags.MASK:
                return self.mask(text, key)
            case tags.REDACT | tags.MESSAGES:
                return self.hidden()
            case tags.ID if _is_dotted_order(text):
                return text
            case tags.CHECKED | tags.ID:
                return self._name(text, lambda each: names.clean_value(each, words, key))
            case tags.NAME | tags.TOKEN if "agent" in key and names.is_a_role(text, words):
                return self.check(text)
            case tags.NAME | tags.TOKEN:
                return self._name(text, lambda each: names.clean_name(each, words, self._routes))
            case tags.LABEL:
                return self._name(text, lambda each: names.clean_label(each, words))
            case tags.SETTING:
                checked = paths.without_login_names(self.check(text[: names.MAX_NAME]))
                may_name_someone = key not in built_in().never_personal
                return self._cleaned(text, names.clean_setting(checked, words, key, may_name_someone))
            case tags.HOST if paths.is_address(text):
                return text
            case tags.HOST if is_identifier(text) and "/" not in text:
                return self._cleaned(text, paths.clean_host(self.check(text), words))
            case tags.HOST | tags.URL:
                return self._url(text)
            case tags.ROUTE:
                return self._cleaned(text, paths.clean_template(self.check(text), words))
            case tags.TOPIC:
                return self._cleaned(text, paths.clean_topic(self.check(text), words))
            case tags.QUERY:
                return self._cleaned(text, self.check(paths.clean_query(text, words)))
            case tags.STATE:
                return self._cleaned(text, names.clean_state(self.check(text), words))
            case tags.SQL:
                EFFORT.spend(6 * min(len(text), MAX_STATEMENT))
                return self._cleaned(text, self.check(clean_statement(text, words)))
            case tags.OUTLINE if not has_frames(text):
                return self._cleaned(text, self._outline(text))
            case tags.OUTLINE | tags.STACK:
                EFFORT.spend(len(text) // (1 if tag is tags.OUTLINE else 8))
                around = self._outline if tags.OUTLINE in (tag, self._schema.errors) else self._error_type
                return self._cleaned(text, clean_stack(text, words, self.check, around, tag is tags.OUTLINE))
            case tags.NO_CREDENTIALS:
                return self._without_credentials(text)
            case tags.HASH | tags.ACCOUNT:
                return self.hash(text, is_personal=tag is tags.HASH)
            case tags.RETAIN:
                return text
            case tags.DROP:
                return self.dropped()
            case tags.LISTED:
                return text if text in built_in().listed.get(key, ()) else None
            case tags.NUMBER | tags.UNTAGGED | tags.BAG:
                # Micrometer sends every value as text.
                is_kept = _is_number(text) and (tag is tags.NUMBER or is_measure(key, words))
                return self.check(text) if is_kept else None
        return self.hidden()

    def number(self, tag: Tag, number: int | float, key: str) -> Any:
        outcome, _, kept, _ = tags.MEANINGS[tag]
        if kept == "measures":
            if not is_measure(key, self._words) or (tag is tags.LISTED and not could_be_a_code(number)):
                return self.number(self._schema.unknown, number, key)
        elif kept == "codes" or kept == "hidden":
            is_a_code = kept == "codes" or (tag is tags.OUTLINE and key in CODES)
            return number if is_a_code and could_be_a_code(number) else self.hidden()
        elif outcome is tags.HASH:
            return self.hash(number, is_personal=tag is tags.HASH)
        elif kept == "outcome" and outcome is not tags.MASK:
            return self.dropped() if outcome is tags.DROP else number
        return number if isinstance(number, bool) else self._checked_number(tag, number, key)

    def _checked_number(self, tag: Tag, number: int | float, key: str) -> Any:
        """It stays unless it is a card's, its key says that it is personal, or it identifies this run's user."""
        entity = self._masker.key_entity(key, str(number)) if tag is tags.MASK else None
        if 1e11 < number < 1e19 and number == int(number) and self._masker.is_card(int(number)):
            entity = CREDIT_CARD
        if entity and tag is tags.MASK:
            self._count((entity,))
            return f"<{entity}>"
        if entity:
            return self.hidden()
        if tag in tags.KEEP_NUMBERS or not isinstance(number, int) or number <= 9999:
            return number
        shown = self._shown(Masked(str(number)))
        return number if shown == str(number) else shown

    def mask(self, text: str, key: str = "") -> str:
        return self._shown(self._masker.mask(text, key))

    def check(self, text: str) -> str:
        return self._shown(self._masker.mask_patterns(text))

    def hash(self, value: str | int | float | bytes, is_personal: bool = True) -> str:
        self._notes.counts.append(("hash", ""))
        pseudonym = self._policy.hasher.identity(value)
        if is_personal and not isinstance(value, bytes) and pseudonym != value:
            self._notes.personal.append((canonical(value), IDENTITY))
        return pseudonym

    def hidden(self, cause: str = "") -> str:
        self._notes.counts.append(("redact", cause))
        return REDACTED

    def dropped(self) -> Any:
        self._notes.counts.append(("drop", ""))
        return DROPPED

    def prose(self, text: str) -> str:
        return self._cleaned(text, paths.without_queries(paths.without_login_names(text), self._words))

    def _name(self, text: str, clean: Callable[[str], str]) -> str:
        if len(text) > 2 and text[0] == text[-1] == '"':  # some libraries write every value as JSON
            return f'"{self._name(text[1:-1].strip(chr(34)) or REDACTED, clean)}"'
        EFFORT.spend(20 + 2 * min(len(text), names.MAX_NAME))
        checked = self.check(text[: names.MAX_NAME + 1])
        shown = clean(checked)
        if " " not in text:
            return self._cleaned(checked, shown)
        if self._context.is_label or not self._schema.shows_content:
            # A system prompt names its agent, so a name with each word capitalised is no echo.
            may_echo = not shown.istitle() and not names.has_target(shown)
            return self._cleaned(checked, self._phrase(shown) if may_echo else shown)
        if shown == checked or not names.is_phrase(text):
            return self._cleaned(checked, shown)
        # Frameworks name spans after prompts, and this policy lets prompts out.
        is_retained = self._schema.content is tags.RETAIN
        return self._without_credentials(text) if is_retained else self.mask(self.prose(text))

    def _without_credentials(self, text: str) -> str:
        masked = self._policy.credentials.mask_patterns(text)
        self._count(masked.entities)
        return masked.text

    def _url(self, url: str) -> str:
        EFFORT.spend(20 + 2 * min(len(url), paths.MAX_URL))
        path = host.end() if (host := _UP_TO_THE_PATH.match(url)) else 0
        checked = url[:path] + self.check(
            url[path : paths.MAX_URL]
        )  # the host stays even if it is an address
        cleaned = self._policy.urls.of(checked, self._routes)
        return self._cleaned(checked, self._shown(Masked(cleaned)))

    def _outline(self, text: str) -> str:
        EFFORT.spend(20 + 2 * min(len(text), MAX_TEXT))
        checked = self.check(text[: MAX_TEXT + 1])
        shown = self._policy.templates.outline(checked, self._words, self._routes, self._opening_only)
        if shown is None:
            shown = self._policy.outlines.of(checked, self._opening_only)
            if self._opening_only and shown != checked:
                self._notes.counts.append(("redact", UNKNOWN_WORDING))
        return self._phrase(shown)

    def _error_type(self, text: str) -> str:
        return self.check(error_type_alone(text, self._words))

    def _phrase(self, text: str) -> str:
        self._notes.phrases.append(text)
        return without_echoes(text, self._context.echoes) if self._context.echoes else text

    def _shown(self, masked: Masked) -> str:
        text, entities = masked.text, masked.entities
        if self._context.known:
            again = self._context.known.replace(text)
            text, entities = again.text, entities + again.entities
        if entities:
            self._count(entities)
            self._notes.personal += masked.personal
        self._notes.visible.append(text if len(text) <= LONGEST_KEPT or text.isascii() else NOT_KEPT)
        return text

    def _count(self, entities: tuple[str, ...]) -> None:
        self._notes.counts += [("redact" if each == DETECTOR_FAILURE else "mask", each) for each in entities]

    def _cleaned(self, original: str, cleaned: str) -> str:
        if cleaned != original:
            self._notes.counts.append(("redact", ""))
        return cleaned
