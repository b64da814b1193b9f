"""Words with a fixed role around names."""

from collector_svc.pii.wordlists import LISTS, words

TITLES = words("titles")
PARTICLES = words("particles")
FUNCTION_WORDS = words("function_words")
CALENDAR = words("calendar")
AFTER_A_SUBJECT = words("after_a_subject")
SOFTWARE = words("software")
INTRODUCTIONS = tuple(pattern for patterns in LISTS["introductions"].values() for pattern in patterns)
INTRODUCING_WORDS = words("introductions")
