import pytest

from collector_svc.otlp.tracestate import NEVER, randomness, threshold_for, with_threshold


@pytest.mark.parametrize(
    ("probability", "written"), [(1, "0"), (0.25, "c"), (0.1, "e666"), (0.01, "fd70a"), (31 / 32, "08")]
)
def test_thresholds_are_written_as_in_the_spec(probability, written):
    assert with_threshold("", threshold_for(probability)) == f"ot=th:{written}"


def test_zero_probability_is_out_of_any_randomness_reach():
    assert threshold_for(0) == NEVER > randomness(b"\xff" * 16, "")


def test_explicit_randomness_goes_before_the_trace_id():
    assert randomness(bytes(9) + b"\xff" * 7, "vendor=x,ot=th:8;rv:00000000000001") == 1


def test_a_threshold_is_raised_and_never_lowered_and_the_rest_stays():
    state = "vendor=x,ot=rv:ffffffffffffff;th:8;p:2"
    assert with_threshold(state, threshold_for(0.25)) == "ot=th:c;rv:ffffffffffffff;p:2,vendor=x"
    assert with_threshold(state, 0) == "ot=th:8;rv:ffffffffffffff;p:2,vendor=x"
