import pytest

from tests.interop.kafka_broker import Broker


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")).running() as started:
        yield started
