"""A logistic regression over named features."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression


class Example(NamedTuple):
    features: list[str]
    label: bool
    weight: float = 1.0


def fit(examples: Iterable[Example], strength: float, rarest: int, smallest: float) -> dict[str, float]:
    """Leaves out features seen fewer than `rarest` times, and weights under `smallest`."""
    rows, labels, weights = zip(*examples, strict=True)
    seen = Counter(name for row in rows for name in row)
    names = sorted(name for name, count in seen.items() if count >= rarest)
    column = {name: index for index, name in enumerate(names)}
    columns: list[int] = []
    starts = [0]
    for row in rows:
        columns += [column[name] for name in row if name in column]
        starts.append(len(columns))
    matrix = csr_matrix(([1.0] * len(columns), columns, starts), shape=(len(rows), len(names)))
    matrix.sum_duplicates()
    regression = LogisticRegression(C=strength, fit_intercept=False, solver="liblinear", random_state=0)
    named = zip(names, regression.fit(matrix, labels, weights).coef_[0].tolist(), strict=True)
    return {name: round(weight, 2) for name, weight in named if abs(weight) >= smallest}
