import pytest

from tests.genai.harness import Trace

PRICES = "models:\n  - {match: [m, gpt-4o-mini], input: 3, cache_read: 0.30, cache_write: 3.75, output: 15}\n"


@pytest.fixture
def priced(tmp_path):
    """Makes a trace whose cost processor has a price file."""

    def make(text=PRICES, remembered=2000, **settings):
        path = tmp_path / "prices.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Trace(cost={"prices": path, **settings}, remembered=remembered)

    return make
