import pytest

from collector_svc.pii.masker import Masker
from collector_svc.pii.settings import DetectionSettings


@pytest.fixture(scope="session")
def masker():
    return Masker(DetectionSettings())


@pytest.fixture
def masker_with():
    return lambda **settings: Masker(DetectionSettings(**settings))
