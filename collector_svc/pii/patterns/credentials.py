"""API keys, tokens, private keys and passwords. Those known only by their key are in `keyed`."""

import re
from functools import partial

from collector_svc.pii.findings import CREDENTIAL
from collector_svc.pii.keys import could_be
from collector_svc.pii.patterns.rules import UNSPACED, Match, PatternRule, cue_anywhere, cue_gate, only_if
from collector_svc.pii.wordlists import any_of, pieces

_VENDOR_KEY = any_of(r"""
    sk-[\w-]{16,} [sr]k_(?:live|test)_\w{10,} sk_[A-Za-z0-9]{24,} whsec_\w{16,} gh[pousr]_\w{20,}
    github_pat_\w{20,} glpat-[\w-]{16,} xox[abeprs]-[\w-]{10,} xapp-[\w-]{16,} (?:AKIA|ASIA)[A-Z0-9]{16}
    AIza[\w-]{30,} ya29\.[\w-]{20,} GOCSPX-[\w-]{20,} hf_[A-Za-z0-9]{30,} gsk_\w{20,} xai-[A-Za-z0-9]{32,}
    pplx-[A-Za-z0-9]{32,} r8_[A-Za-z0-9]{30,} lsv2_\w{20,} tvly-[\w-]{20,} nvapi-[\w-]{20,} pcsk_\w{20,}
    npm_[A-Za-z0-9]{30,} pypi-AgE[\w-]{20,} SG\.[\w-]{16,32}\.[\w-]{16,} shp(?:at|ss|ca)_\w{20,}
    dapi[0-9a-f]{32} dop_v1_\w{20,} hvs\.[\w-]{20,} eyJ[\w-]{10,}(?:\.[\w-]+)*
""")
_KEY_HEADER = r"-----BEGIN [A-Z ]{0,24}PRIVATE KEY(?: BLOCK)?-----"
_FLAG = r"--?(?:password|passwd|pass|pwd|token|secret|api-?key|(?:access|auth)-token|client-secret)"
_IN_A_QUERY = r"(?i)[?&](?:key|sig|signature|code|auth|x-amz-signature|x-goog-signature)="
_OF_SOMETHING = rf" {cue_anywhere('for')}(?: \S{{1,32}}){{1,5}}?"
_IS = rf"(?P<is>(?: {cue_anywhere('is')}){{1,2}} ?:? | ?: | ?[是为] ?|(?<=[{UNSPACED}]): ?)"
_IN_A_PASSWORD = rf"^\s\"'`“”‘’\\{UNSPACED}"
_ARGUMENT = r"[^\s\"'\\]"
_UNLIKE_A_WORD = re.compile(r"[\d_@#$%^&*!+=]|[a-z][A-Z]")

_rule = partial(PatternRule, CREDENTIAL)

_CODE = (
    r"(?:(?:verification|security|confirmation|auth(?:entication|orization)?|access|login|sign-?in|sms|reset|recovery|backup|door"
    r"|one.?time|two.?factor|2fa|mfa|otp) ?(?:pass)?code|passcode|otp|cvv2?|cvc2?)"
)


def _looks_random(match: Match) -> bool:
    # `sk-learn-compatible-estimators` is not a key.
    return match[0].count("-") < 3 or any(each.isdigit() or each.isupper() for each in match[0])


def _is_random(match: Match) -> bool:
    """Capitals, small letters and digits take turns, as they do in no name from code."""
    is_mixed = all(any(map(kind, match[0])) for kind in (str.isupper, str.islower, str.isdigit))
    return is_mixed and len(match[0]) < 2.8 * len(pieces(match[0]))


def _looks_secret(match: Match) -> bool:
    return bool(_UNLIKE_A_WORD.search(match["value"])) and _is_given(match)


def _is_a_spoken_secret(match: Match) -> bool:
    # In "password forgotten!" the mark ends a sentence; after "is", it may well end a password.
    value = match["value"] if match["is"] else match["value"].rstrip("!")
    return bool(_UNLIKE_A_WORD.search(value)) and _is_given(match)


def _is_given(match: Match) -> bool:
    return could_be(CREDENTIAL, match["value"])


RULES = (
    _rule(rf"(?:\b|_){_VENDOR_KEY}", rf"(?a)(?<![A-Za-z\d]){_VENDOR_KEY}", only_if(_looks_random), 2),
    # To its footer, or as far as it goes if the text was cut short.
    _rule(
        _KEY_HEADER,
        rf"{_KEY_HEADER}(?:[\w\s+/=:,.]|-(?!-))*(?:-----END [A-Z ]{{0,40}}-----)?",
        reach=2,
    ),
    _rule(
        r"://[^\s/:\"]*:[^\s/\"]+@",
        r"://(?P<value>[^\s/:\"]{0,128}:[^\s/\"]{1,512})@",
        reach=2,
        confident=False,
    ),
    _rule(
        r"(?:[Bb]earer|Basic) [\w.~+/-]{8}",
        r"(?a)\b(?:[Bb]earer|Basic) (?P<value>[\w.~+/-]{8,}={0,2})",
        only_if(_looks_secret),
        reach=2,
    ),
    _rule(
        rf"{_FLAG} ",
        rf"(?<![\w-]){_FLAG} ['\"]?(?P<value>(?![-,:\]}}]){_ARGUMENT}+)",
        only_if(_is_given),
    ),
    _rule(
        r"(?: -u|--user) ?['\"]?[\w.@-]+:",
        rf"(?: -u|--user) ?['\"]?(?P<value>[\w.@-]{{1,64}}:(?!\d+\s|//){_ARGUMENT}+)",
    ),
    _rule(_IN_A_QUERY, rf"{_IN_A_QUERY}(?P<value>[\w.~+/=-]{{8,}})"),
    _rule(r"hooks\.\w+\.com/", r"hooks\.\w+\.com/\w+/(?P<value>[\w/-]{16,})"),
    _rule(
        r"(?i)/(?:incoming)?webhook\w{0,4}/",
        # An application's own routes have words there, and no long run of letters and digits.
        r"(?i)/(?:incoming)?webhook\w{0,4}/(?P<value>(?=[\w/@-]{0,200}?(?=[a-z]{0,32}\d)[a-z\d]{16})[\w/@-]+)",
    ),
    _rule(r"\d:AA[\w-]{4}", r"(?a)(?<!\d)\d{8,12}:AA[\w-]{30,}"),  # a Telegram bot
    _rule(r"(?i);jsessionid=", r"(?i);jsessionid=(?P<value>[\w.!-]{8,})"),
    _rule(
        r"Secret(?:Str|Bytes)\(",
        r"""Secret(?:Str|Bytes)\(b?['"](?P<value>[^'"*]{1,256})['"]""",
        reach=280,
    ),
    _rule(
        r"mysql|mariadb",
        rf"\b(?:mysql\w{{0,5}}|mariadb)\b[^\n|;]{{0,160}}? -p['\"]?(?P<value>{_ARGUMENT}{{3,}})",
        reach=200,
    ),
    _rule(
        rf"(?i){cue_gate('password')}.{{0,100}}?(?:[!->@-~]{{4}}|[!-~]{{3}}[0-9])",
        rf"(?i){cue_anywhere('password')}(?:(?:{_OF_SOMETHING})??{_IS}| |(?<=[{UNSPACED}]))(?:- )?(?:['\"`„“‘]|« ?)?"
        rf"(?P<value>(?![,:\]}}])[{_IN_A_PASSWORD}]{{3,128}}[{_IN_A_PASSWORD}.,:;)?»])",
        only_if(_is_a_spoken_secret),
        reach=32,
        hint=f"(?i){cue_gate('password')}",
    ),
)
# Ids of calls look like these, so they are looked for only in content.
RANDOM_TOKEN = _rule(
    r"[A-Za-z0-9_-]{32}",
    r"(?a)(?<![\w-])(?!(?:chatcmpl|msg|resp|call|fc|toolu|tooluse|req)[_-])[\w-]{32,512}(?![\w-])={0,2}",
    only_if(_is_random),
    reach=32,
    confident=False,
)
ONE_TIME_CODE = _rule(
    rf"(?i){_CODE}",
    rf"(?i)\b{_CODE}(?: \w{{1,12}}){{0,5}}?[\s:=#-]{{1,3}}(?P<value>\d{{3,4}}(?:[ -]?\d{{1,4}})?)\b"
    r"(?! ?(?:ms|seconds?|minutes?|errors?|times|characters|digits)\b)",
    reach=96,
    confident=False,
)
