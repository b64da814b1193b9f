"""Keeps model names, which callers can mistype without end, from using up a metric's labels."""

from collector_svc.genai.facts import Facts

MAX_UNKNOWN_MODELS = 60  # that answered, though no price list knows them
MAX_FAILED_MODELS = 20  # that were only ever seen on failed calls
MAX_SPELLINGS = 6  # of one entry of a price list; entries often match by prefix
OTHER_MODEL = "other"


class ModelLabels:
    """Holds at most the quotas above, and `MAX_SPELLINGS` names for each entry of the price lists."""

    def __init__(self) -> None:
        self._admitted = {""}
        self._used: dict[str | bool, int] = {}

    def label(self, name: str, facts: Facts) -> str:
        if name in self._admitted:
            return name
        entry = facts.price_entry
        pool = entry or bool(facts.failure)
        quota = MAX_SPELLINGS if entry else MAX_FAILED_MODELS if facts.failure else MAX_UNKNOWN_MODELS
        used = self._used.get(pool, 0)
        if used >= quota:
            return entry or OTHER_MODEL
        self._used[pool] = used + 1
        self._admitted.add(name)
        return name
