"""Words with a fixed role around names."""

from collector_svc.pii.wordlists import words

TITLES = words("titles")
PARTICLES = words("particles")
FUNCTION_WORDS = words("function_words")
CALENDAR = words("calendar")
AFTER_A_SUBJECT = words("after_a_subject")
SOFTWARE = words("software")
