import json
from itertools import chain, repeat
from types import SimpleNamespace

import pydantic
import pytest

from collector_svc.pii.settings import COUNTRIES, DetectionSettings
from collector_svc.settings.errors import UserError

EMPLOYEE = {"supported_entity": "employee_id", "patterns": [r"(?<!X)EMP-\d{4}\b"]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"entities": ["EMAIL_ADRESS"]}, "did you mean EMAIL_ADDRESS"),
        ({"countries": ["xx"]}, "unknown country"),
        ({"allow_patterns": ["("]}, "not a regular expression"),
        ({"deny_list": [" "]}, "empty"),
        ({"recognizers": [{"supported_entity": "X"}]}, "needs patterns or a deny_list"),
        ({"names": {"engine": "spacy"}}, "needs a model"),
    ],
)
def test_mistake_is_explained(settings, message):
    with pytest.raises(pydantic.ValidationError, match=message):
        DetectionSettings(**settings)


def test_entities_select_what_is_found(masker_with):
    masker = masker_with(entities="email_address")
    assert masker.mask("Jane Miller kim@example.org pwd=x1").text == "Jane Miller <EMAIL_ADDRESS> pwd=x1"
    assert masker.key_entity("password", "1234") is None


@pytest.mark.parametrize(
    "allow", [{"allow_list": ["Jane.Miller@example.com"]}, {"allow_patterns": [r"jane\..*@example\.com"]}]
)
def test_allowed_address_stays_and_another_goes(masker_with, allow):
    masker = masker_with(**allow)
    text = "jane.miller@example.com, not.jane.miller@example.com"
    assert masker.mask(text).text == "jane.miller@example.com, <EMAIL_ADDRESS>"
    assert masker.mask("jane.miller@example.com", key="email").entities == ()


def test_denied_phrases_go_as_whole_words(masker_with):
    masker = masker_with(deny_list=["blue falcon", "Сокол", "c++"])
    assert masker.mask_patterns("BLUE  Falcon, сокол, c++, blue falconry").text == (
        "<DENY_LIST>, <DENY_LIST>, <DENY_LIST>, blue falconry"
    )


def test_own_recognizer_finds_every_match_in_long_text(masker_with):
    masker = masker_with(recognizers=[EMPLOYEE])
    assert masker.mask("EMP-1234, XEMP-1234; " * 500).text == "<EMPLOYEE_ID>, XEMP-1234; " * 500


def test_weak_pattern_needs_its_context(masker_with):
    weak = {
        "supported_entity": "BADGE",
        "patterns": [{"regex": r"\b\d{5}\b", "score": 0.1}],
        "context": "badge",
    }
    masker = masker_with(recognizers=[weak])
    assert masker.mask("badge 12345").text == "badge <BADGE>"
    assert masker.mask("total 12345").text == "total 12345"


def test_pattern_that_runs_across_json_leaves_valid_json(masker_with):
    masker = masker_with(recognizers=[{"supported_entity": "NOTE", "patterns": "note.*"}])
    assert json.loads(masker.mask('{"a": "note 1", "b": 2}').text) == "<NOTE>"


def test_pattern_that_times_out_redacts_the_value(masker_with, monkeypatch):
    monkeypatch.setattr("collector_svc.pii.presidio_patterns._TIMEOUT_SECONDS", 0.05)
    masker = masker_with(recognizers=[{"supported_entity": "SLOW", "patterns": r"(a|aa)+\1b(?<!c)"}])
    assert masker.mask("a" * 60 + " b").entities == ("DETECTOR_FAILURE",)


def test_country_recognizers_check_their_digits(masker_with):
    masker = masker_with(countries=["es"])
    assert masker.mask("12345678Z 12345678A").text == "<ES_NIF> 12345678A"


def test_a_pause_of_the_process_is_not_taken_for_a_slow_pattern(masker_with, monkeypatch):
    masker = masker_with(recognizers=[{"supported_entity": "PROJECT", "deny_list": ["bluebird"]}])
    clock = SimpleNamespace(monotonic=chain([0], repeat(60)).__next__)
    monkeypatch.setattr("collector_svc.pii.presidio_patterns.time", clock)
    assert masker.mask("about bluebird").text == "about <PROJECT>"


def test_every_country_loads_and_leaves_plain_text(masker_with):
    assert masker_with(countries=list(COUNTRIES)).mask("nothing to see, café").entities == ()


def test_spacy_engine_uses_the_given_model(masker_with, tmp_path):
    import spacy

    model = spacy.blank("en")
    model.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": "table"}])
    model.to_disk(tmp_path)
    masker = masker_with(names={"engine": "spacy", "model": str(tmp_path)})
    assert masker.mask("ask table or Jennifer").text == "ask <PERSON> or Jennifer"


def test_missing_model_is_an_error_and_is_not_downloaded(masker_with):
    with pytest.raises(UserError, match="Nothing is downloaded"):
        masker_with(names={"engine": "spacy", "model": "en_core_web_absent"})
