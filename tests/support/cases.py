"""Small inputs, each with its right outcome."""

import json
from pathlib import Path

from tests.support.corpus import parse_line
from tests.support.offline import Processed
from tests.support.spans import attributes

FOLDER = Path(__file__).parents[1] / "recordings" / "cases"


def cases(group):
    return [json.loads(line) for line in (FOLDER / f"{group}.jsonl").read_text().splitlines()]


def records_of(case):
    """The attributes of each span and log record, as they leave."""
    own_prices = {"cost": {"prices": str(FOLDER / "prices.yaml")}} if case.get("own_prices") else {}
    config = {"processors": own_prices | case.get("processors", {})}
    result = Processed([parse_line(json.dumps(each)) for each in case["requests"]], config)
    return [attributes(each) for each in (*result.spans, *result.logs)], result
