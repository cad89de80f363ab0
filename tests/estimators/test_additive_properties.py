"""Random problems under random settings: each must converge, keep to its ball and its limits."""

import os

import numpy as np
import polars as pl
import pytest

import stumprank as sr
from tests.support.convex import l1_norm

CASES = int(os.environ.get("STUMPRANK_FUZZ_CASES", 60))


def random_column(rng, truth):
    values = truth * rng.choice([0, 0.3, 1, 30]) + rng.normal(size=len(truth)) * rng.choice(
        [0.01, 1]
    )
    column = pl.Series(values.round(rng.choice([0, 1, 8])))
    column = column.scatter(
        np.flatnonzero(rng.random(len(truth)) < rng.choice([0, 0, 0.1, 0.9])), None
    )
    return column.round().clip(-4, 4).cast(pl.String) if rng.random() < 0.25 else column


def random_problem(rng):
    rows = rng.choice([4, 12, 60, 400])
    truth = rng.normal(size=rows)
    frame = pl.DataFrame({f"x{j}": random_column(rng, truth) for j in range(rng.integers(1, 7))})
    noisy = truth + rng.normal(size=rows) * rng.choice([0, 1, 5])
    ranks = rng.random() < 0.4
    y = noisy.round(rng.choice([0, 5])) if ranks else 1 * (noisy > rng.choice([0, 1.5]))
    y[:2] = 0, 1

    def maybe(*values):
        return values[rng.integers(len(values))] if rng.random() < 0.3 else None

    settings = {
        "cost": str(rng.choice(["logit", "exp", "psi", "hinge"])),
        "radius": maybe(0, 1e-4, 500) or maybe(0.5, 3, 20) or maybe(0, 5) or "auto",
        "smoothing": maybe(1e-5, 0.01, 10) or "auto",
        "fit_intercept": rng.random() < 0.8,
        "monotone": maybe("auto", "where_supported"),
        "max_levels": maybe(1, 3),
        "min_bin_share": maybe(0.1, 0.6),
        "max_features": maybe(1, 2),
    }
    extra = {"sample_weight": maybe(rng.lognormal(0, 2, rows))}
    if ranks and rng.random() < 0.5:
        extra["qid"] = np.concatenate([[0, 0], rng.integers(0, 1 + rows // 5, rows - 2)])
        y -= y.min()
    else:
        settings["top"] = maybe(0.05, 0.5)
    if not ranks:
        settings["label_smoothing"] = maybe(0.1) or 0
        settings["radius"] = maybe("penalized") or settings["radius"]
    return (sr.AdditiveRanker if ranks else sr.AdditiveClassifier)(**settings), frame, y, extra


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
# The last seed drops a feature whose level had kept a value of its own.
@pytest.mark.parametrize("seed", sorted({*range(CASES), 895}))
def test_a_random_problem(seed):
    estimator, frame, y, extra = random_problem(np.random.default_rng(seed))
    model = estimator.fit(frame, y, **extra).model_
    assert model.predict_score(frame).is_finite().all()
    assert 0 <= estimator.duality_gap_ <= 1e-4
    if estimator.fit_intercept:
        assert l1_norm(model) <= estimator.radius_ * (1 + 1e-9) + 1e-12
    assert len(model.features) <= (estimator.max_features or frame.width)
    for (_, kind), bins in model.table().group_by("feature", "kind"):
        if kind in ("interval", "category"):
            assert bins.height <= (estimator.max_levels or 255)
            assert (
                bins.height == 1
                or bins["count"].min() >= (estimator.min_bin_share or 0) * len(y) - 1e-9
            )
        if kind == "interval" and estimator.monotone == "auto":
            assert len(set(np.sign(np.diff(bins["score"])))) <= 1


@pytest.mark.parametrize("cost", ["logit", "exp", "psi", "hinge"])
def test_a_radius_of_zero_gives_a_constant(cost):
    model = sr.AdditiveClassifier(cost=cost, radius=0).fit([[0], [1], [2], [3]], [0, 1, 1, 1])
    best = {"logit": np.log(3), "exp": np.log(3) / 2, "psi": np.log(3), "hinge": 1}[cost]
    assert model.predict_score([[0], [3]]).to_list() == pytest.approx([best, best], abs=1e-3)


def test_a_class_with_almost_no_weight_leaves_the_intercept_finite():
    model = sr.AdditiveClassifier(radius=3).fit([[0], [1]], [1, 0], [1e9, 1e-9])
    assert model.predict_score([[0], [1]]).is_between(20, 50).all()
