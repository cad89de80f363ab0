"""Every estimator at a quick setting for each kind of model, and a small table for them to fit."""

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import stumprank as sr

# name -> (class, arguments, kind of model)
_QUICK = {
    "additive": ("AdditiveClassifier", {"radius": 3.0}, "additive"),
    "additive ranker": ("AdditiveRanker", {"radius": 3.0, "pair_weight": "uniform"}, "additive"),
    "adaboost": ("BoostingClassifier", {"algorithm": "adaboost", "n_rounds": 12}, "additive"),
    "trees": ("BoostingClassifier", {"n_rounds": 6, "column_share": 1.0}, "trees"),
    "boxes": ("BoostingClassifier", {"base": "box", "n_rounds": 4}, "regions"),
    "rankboost": ("BoostingRanker", {"algorithm": "rankboost", "n_rounds": 12}, "additive"),
    "ranking trees": ("BoostingRanker", {"n_rounds": 6, "column_share": 1.0}, "trees"),
    "mirror": ("MirrorAveragingClassifier", {}, "additive"),
    "svm": ("SVMRanker", {}, "linear"),
    "rbf": ("SVMRanker", {"kernel": "rbf", "n_components": 16, "C": 30.0}, "rbf"),
}
EVERY = list(_QUICK)
CLASSIFIERS = [name for name in EVERY if _QUICK[name][0].endswith("Classifier")]
RANKERS = [name for name in EVERY if name not in CLASSIFIERS]
ADDITIVE = [name for name in EVERY if _QUICK[name][2] == "additive"]
# Those that see a value only through its bin.
BINNED = [name for name in EVERY if _QUICK[name][2] in ("additive", "trees")]
CLASSES = sorted({class_name for class_name, _, _ in _QUICK.values()})


def each(names=EVERY):
    return pytest.mark.parametrize("name", names)


def quick(name, **changes):
    class_name, arguments, _ = _QUICK[name]
    return getattr(sr, class_name)(**arguments | changes)


def fit(name, frame, y="y", *vectors, **changes):
    """The model of a quick fit."""
    return quick(name, **changes).fit(frame, y, *vectors).model_


def refit(estimator, *data, **changes):
    return clone(estimator).set_params(**changes).fit(*data).model_


def mixed(rows=240, seed=0):
    """A float, a whole number and a text, each of which bears on the 0/1 label `y`."""
    rng = np.random.default_rng(seed)
    size, count = rng.normal(size=rows).astype(np.float32), rng.integers(0, 6, rows)
    colour = rng.choice(["red", "green", "blue"], rows)
    log_odds = 1.5 * size + 0.5 * (count - 2.5) + 2 * (colour == "red") - 0.7
    y = (rng.logistic(size=rows) < log_odds).astype(np.int64)
    return pl.DataFrame({"size": size, "count": count, "colour": colour, "y": y})


def scores(model, X):
    """As a list, so that `==` compares every bit."""
    return model.predict_score(X).to_list()


# scikit-learn's comparisons of weights with repeated rows.
WEIGHT_CHECKS = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
