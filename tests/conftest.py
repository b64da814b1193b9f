import functools
from contextlib import closing

import pytest
from hypothesis import settings

from collector_svc.settings.keys import Key
from tests.support.backend import Backend
from tests.support.browser import browser, page  # noqa: F401
from tests.support.json_api import JsonApi
from tests.support.postgres import Postgres
from tests.support.service import RunningService
from tests.support.trace import Trace

PRICES = "models:\n  - {match: [m, gpt-4o-mini], input: 3, cache_read: 0.30, cache_write: 3.75, output: 15}\n"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_home(tmp_path_factory):
    """No test may touch the secret of the person who runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config-home")))
        patch.delenv("COLLECTOR_SECRET", raising=False)
        yield


@pytest.fixture(autouse=True, scope="session")
def _derive_each_key_once():
    """It is slow on purpose, and every config does it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Key, "from_secret", functools.cache(Key.from_secret))
        yield


@pytest.fixture
def new_backend():
    made = []

    def make(**options):
        made.append(Backend(**options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def backend(new_backend):
    return new_backend()


@pytest.fixture
def json_api():
    with closing(JsonApi()) as api:
        yield api


@pytest.fixture
def start_service(tmp_path):
    """Starts the service with these sections laid over a config of free ports and a short root grace."""
    started = []

    def start(env=None, fresh=False, **sections):
        started.append(RunningService(tmp_path / f"service-{len(started)}", sections, env, fresh))
        return started[-1].start()

    yield start
    for each in started:
        each.kill()


@pytest.fixture
def priced(tmp_path):
    """Makes a trace whose cost processor has a price file."""

    def make(text=PRICES, remembered=2000, **settings):
        path = tmp_path / "prices.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Trace(cost={"prices": path, **settings}, remembered=remembered)

    return make


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(scope="session", params=["files", "postgres"])
def store(request):
    """Gives an archive's settings for a new, empty store of each kind."""
    server = request.param == "postgres" and request.getfixturevalue("postgres")
    return lambda: {"database": server.new_url()} if server else {}


def pytest_collection_modifyitems(items):
    def is_about_files_alone(item):
        return item.get_closest_marker("files_only") and "postgres" in item.name

    items[:] = [item for item in items if not is_about_files_alone(item)]
