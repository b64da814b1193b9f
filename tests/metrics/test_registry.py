from collector_svc.metrics.meter import Family, Meter, by_series, report
from collector_svc.metrics.registry import MAX_SERIES_PER_FAMILY, OVERFLOW, Registry
from tests.support.offline import Processed
from tests.support.spans import chat, request


def series(registry, name):
    return [sample for metric in registry.collect() for sample in metric.samples if sample.name == name]


def test_series_level_off_and_the_total_stays_right():
    family, meter, registry = Family("x_total", "counter", "", ("a", "b")), Meter(), Registry()
    for number in range(20_000):
        meter.add(family, (str(number // 200), str(number % 200)))
    registry.merge(report(by_series([meter])))
    assert len(series(registry, "x_total")) == MAX_SERIES_PER_FAMILY + 1
    assert registry.total("x_total") == 20_000
    assert registry.total("x_total", a=OVERFLOW, b=OVERFLOW) == 20_000 - MAX_SERIES_PER_FAMILY


def test_a_bucket_counts_values_up_to_and_including_its_edge():
    family, meter, registry = Family("x", "histogram", "", buckets=(1, 3)), Meter(), Registry()
    for value in (3, 0.5, 9, 1):
        meter.add(family, (), value)
    registry.merge(report(by_series([meter])) * 2)
    assert {each.labels["le"]: each.value for each in series(registry, "x_bucket")} == {
        "1.0": 4,
        "3.0": 6,
        "+Inf": 8,
    }
    assert registry.total("x_sum") == 27


def test_label_values_obey_the_field_schema_and_many_users_do_not_cost_a_model_its_label():
    calls = [chat({"user.id": f"user{number}@example.com"}) for number in range(700)]
    last = [chat({"user.id": "last@example.com"}, model="gpt-4.1"), chat(model="ft:jane@example.com")]
    result = Processed([request(*calls), request(*last)], {"processors": {"cost": {"group_by": ["user.id"]}}})
    labels = [sample.labels for metric in result.registry.collect() for sample in metric.samples]
    assert "example.com" not in repr(labels) and "hash:" in repr(labels)
    spend = series(result.registry, "collector_cost_usd_total")
    assert len(spend) < 510
    assert any("gpt-4.1" in each.labels.values() for each in spend)
