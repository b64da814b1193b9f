import subprocess
import sys
import tracemalloc

import re2


def test_a_text_is_scanned_once(masker_with):
    masker = masker_with()
    for text in ("".join(["all ", "clear"]), "".join(["all c", "lear"])):
        assert masker.mask(text).text == text
    assert (masker.texts_given, masker.texts_scanned) == (2, 1)


def test_each_replacement_is_counted_and_each_value_reported_once(masker):
    masked = masker.mask("kim%40example.org, kim@example.org")
    assert masked.entities == ("EMAIL_ADDRESS", "EMAIL_ADDRESS")
    assert masked.personal == (("kim@example.org", "EMAIL_ADDRESS"),)
    assert "kim" not in repr(masked)


def test_cache_stays_within_its_size_and_keeps_what_is_in_use(masker_with):
    masker = masker_with(cache_size="64KiB", entities=["EMAIL_ADDRESS"])
    masker.mask("history")
    tracemalloc.start()
    for number in range(1000):
        masker.mask(f"{number} " + "word " * 200)
        masker.mask("history")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 96 * 1024
    assert masker.texts_given - masker.texts_scanned == 1000


def test_value_past_the_limit_is_redacted_whole(masker_with):
    masked = masker_with(max_scan_size="1KiB").mask("word " * 300)
    assert (masked.text, masked.entities) == ("<REDACTED>", ("DETECTOR_FAILURE",))


def test_failing_detector_redacts_the_value_without_logging_or_caching_it(masker_with, monkeypatch, caplog):
    def fail(self, data):
        raise ValueError(data)

    masker = masker_with()
    with monkeypatch.context() as patch:
        patch.setattr(re2.Set, "Match", fail)
        assert masker.mask("private words").entities == ("DETECTOR_FAILURE",)
    assert "ValueError" in caplog.text
    assert "private" not in caplog.text
    assert masker.mask("private words").text == "private words"


def test_only_what_the_config_needs_is_loaded():
    program = """
import sys
import re2
from collector_svc.pii.settings import DetectionSettings
from collector_svc.pii.masker import Masker
from collector_svc.pii.names.lexicon import load_lexicon
Masker(DetectionSettings(entities=["EMAIL_ADDRESS"])).mask("Jane Miller, Ольга Смирнова, kim@example.org")
print(load_lexicon.cache_info().currsize)
Masker(DetectionSettings()).mask("Jane Miller, kim@example.org")
Masker(DetectionSettings()).mask("Mi DNI es 12345678Z, dijo María Fernández")
print(sorted({"numpy", "phonenumbers", "presidio_analyzer", "slovnet", "spacy"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["0", "[]"]
