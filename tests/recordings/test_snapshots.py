import difflib

import pytest

from tests.recordings.snapshots import POLICIES, SNAPSHOTS, corpus_digests, sample_text
from tests.support.corpus import FULL_CORPUS


def differences(name, text):
    expected = (SNAPSHOTS / name).read_text(encoding="utf-8")
    return "\n".join(list(difflib.unified_diff(expected.split("\n"), text.split("\n"), n=1))[:60])


@pytest.mark.parametrize("policy", POLICIES)
def test_the_sample_leaves_as_its_snapshot_says(policy):
    assert differences(f"sample-{policy}.txt", sample_text(policy)) == "", "if meant, run `make snapshots`"


@pytest.mark.skipif(not FULL_CORPUS.is_dir(), reason="the full corpus is not beside the checkout")
@pytest.mark.parametrize("policy", POLICIES)
def test_every_run_of_the_corpus_leaves_as_its_digest_says(policy):
    assert differences(f"corpus-{policy}.txt", corpus_digests(policy)) == "", "if meant, run `make snapshots`"
