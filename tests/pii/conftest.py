import pytest

from collector_svc.pii import DetectionSettings, Masker


@pytest.fixture(scope="session")
def masker():
    return Masker(DetectionSettings())


@pytest.fixture
def masker_with():
    return lambda **settings: Masker(DetectionSettings(**settings))
