"""Rules that give fields their tags, and the choice of the most specific one."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from collector_svc.cache import Cache
from collector_svc.genai.coerce import PATH_MARK
from collector_svc.genai.tags import STRICTNESS, Tag


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _compile(pattern: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]"))).match


glob_matcher = Cache(_compile, 8192).__getitem__  # rules for members are matched for every key and member


@dataclass(frozen=True)
class TagRule:
    pattern: str
    tag: Tag
    by_user: bool = False

    @property
    def specificity(self) -> tuple[bool, int]:
        """An exact key beats any glob, and a glob with more fixed characters beats one with fewer."""
        return not is_glob(self.pattern), sum(each not in "*?" for each in self.pattern)

    @property
    def rank(self) -> tuple[tuple[bool, int], int]:
        return self.specificity, STRICTNESS.get(self.tag, 1)


class TagRules:
    def __init__(self, rules: Iterable[TagRule]) -> None:
        self.rules = sorted(rules, key=lambda rule: rule.rank, reverse=True)
        self._exact = {rule.pattern: rule for rule in reversed(self.rules) if not is_glob(rule.pattern)}
        self._globs = [(glob_matcher(rule.pattern), rule) for rule in self.rules if is_glob(rule.pattern)]

    def find(self, key: str) -> TagRule | None:
        return self._exact.get(key) or next((rule for matches, rule in self._globs if matches(key)), None)


@dataclass(frozen=True)
class PathRule:
    """What is left of a `key#a.b` rule on the way down a JSON value. Arrays are passed through."""

    rule: TagRule
    rest: tuple[str, ...]


Paths = tuple[PathRule, ...]


def paths_for(key: str, rules: Iterable[TagRule]) -> Paths:
    split = ((rule, rule.pattern.partition(PATH_MARK)) for rule in rules)
    return tuple(
        PathRule(rule, tuple(path.split("."))) for rule, (owner, _, path) in split if glob_matcher(owner)(key)
    )


def step(paths: Paths, member: str) -> tuple[TagRule | None, Paths]:
    """The rule that ends at this member of an object, and those that go on below it."""
    ended: list[TagRule] = []
    deeper: list[PathRule] = []
    parts = member.split(".")  # a member may have dots in its own name
    for path in paths:
        rest = path.rest
        if rest[0] == "**":
            deeper.append(path)
            rest = rest[1:] or ("*",)
        for length in {1, len(parts)}:
            if len(rest) >= length and glob_matcher(".".join(rest[:length]))(member):
                if rest[length:]:
                    deeper.append(PathRule(path.rule, rest[length:]))
                else:
                    ended.append(path.rule)
    return max(ended, key=lambda rule: rule.rank, default=None), tuple(dict.fromkeys(deeper))
