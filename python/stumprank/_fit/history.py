"""What a model keeps of its training rows, to check batches and to monitor."""

import math

import numpy as np

from stumprank import _core
from stumprank._data.training import Training
from stumprank._fit.baseline import baseline_of
from stumprank._model.model import Model
from stumprank._spec.model import Spec
from stumprank._spec.usual import Usual

_DIGITS = 2


def with_history(model: Model, sample: Training, threads: int | None) -> Model:
    """`sample` is the training rows after intake, or some from all over them."""
    spec = model._spec
    # Labels whose squares overflow get no baseline.
    with np.errstate(all="ignore"):
        baseline = baseline_of(spec, sample, threads)
    usual = _usual(spec, sample, threads)
    return model._described(baseline=baseline, usual=usual)


def _usual(spec: Spec, sample: Training, threads: int | None) -> dict[str, Usual] | None:
    """Of the features that bear on the score. Later rows lie beyond any date, and need no word."""
    working = (
        None if spec.terms is None else {n for t in spec.terms if t.has_effect for n in t.names}
    )
    features = [f for f in spec.features if working is None or f.name in working]
    features = [f for f in features if f.type in ("number", "boolean", "text", "duration")]
    if not features or sample.rows < _core.intake.FEWEST_CHECKED_ROWS:
        return None
    named = dict(zip(sample.names, sample.columns, strict=True))
    found = _core.intake.usual(features, [named[each.name] for each in features], threads)
    return {
        feature.name: Usual(-_raised(-low) + 0.0, _raised(high), *(float(f"{x:.2g}") for x in rest))
        for feature, (low, high, *rest) in zip(features, found, strict=True)
    }


def _raised(value: float) -> float:
    """To the next number of two digits."""
    if not 1e-300 < abs(value) < 1e300:
        return value
    unit = 10.0 ** (math.floor(math.log10(abs(value))) + 1 - _DIGITS)
    nearest = float(f"{value:.{_DIGITS}g}")
    return nearest if nearest >= value else float(f"{nearest + unit:.{_DIGITS + 1}g}")
