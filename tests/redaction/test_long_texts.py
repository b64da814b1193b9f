from collector_svc.redaction.policy import LONGEST_KEPT
from collector_svc.redaction.wording.echoes import find_echoes
from tests.support.offline import processed
from tests.support.spans import chat


def test_a_known_identity_is_masked_in_a_text_too_long_to_keep():
    sent = chat({"user.id": "zq-77123", "gen_ai.prompt": "😀 " + "and " * (LONGEST_KEPT // 4) + "zq-77123"})
    left = processed(sent, redaction={"content": "mask"}).of(sent)["gen_ai.prompt"]
    assert left.endswith("and <IDENTITY>")


def test_an_echo_is_found_across_two_pages():
    hidden = "a " * (128 * 1024 - 4) + "my landlord evicted me " + "b " * 200_000
    assert find_echoes(["my landlord evicted"], [hidden]) == {("my", "landlord", "evicted")}
