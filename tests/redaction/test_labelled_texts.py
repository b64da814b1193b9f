"""The default policy on the labelled texts in recorded/texts.jsonl."""

import pytest

from tests.redaction.texts import keeps_a_fact, left_of, read, words_of


def scored(name, severity):
    rows = [row for row in read() if row["set"] == name]
    return list(zip(rows, left_of(rows, severity), strict=True))


@pytest.mark.parametrize("severity", [9, 13])
@pytest.mark.parametrize(("name", "share"), [("ordinary", 0.02), ("hard", 0.2)])
def test_few_texts_keep_a_personal_fact(name, share, severity):
    texts = scored(name, severity)
    assert sum(keeps_a_fact(*each) for each in texts) <= share * len(texts)


@pytest.mark.parametrize("severity", [9, 13])
def test_texts_with_nothing_personal_keep_their_words(severity):
    texts = scored("useful", severity)
    kept = sum((words_of(row["text"]) & words_of(left)).total() for row, left in texts)
    assert kept >= 0.9 * sum(words_of(row["text"]).total() for row, _ in texts)
