"""Regularised boosting, scorecards and ranking on Polars frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stumprank._base.errors import DataWarning, InputError, ModelFileError, StumprankError
from stumprank._core import __version__ as __version__

if TYPE_CHECKING:
    from stumprank._card.estimator import ScorecardClassifier
    from stumprank._card.fit import fit_scorecard
    from stumprank._card.load import load
    from stumprank._card.path import lines_path
    from stumprank._card.scorecard import Scorecard
    from stumprank._editor.edit import edit
    from stumprank._fit.additive.classifier import AdditiveClassifier
    from stumprank._fit.additive.ranker import AdditiveRanker
    from stumprank._fit.additive.regressor import AdditiveRegressor
    from stumprank._fit.boosting.estimators import BoostingClassifier, BoostingRanker
    from stumprank._fit.hazard.estimator import AdditiveHazard
    from stumprank._fit.mirror.classifier import MirrorAveragingClassifier
    from stumprank._fit.svm import SVMRanker
    from stumprank._lending.alternatives import fairer_alternatives
    from stumprank._lending.expected_loss import expected_loss
    from stumprank._lending.fairness import fairness
    from stumprank._lending.rejects import infer_rejects
    from stumprank._lending.screening import screen
    from stumprank._lending.strategy import cutoffs
    from stumprank._model.hazard.model import HazardModel
    from stumprank._model.model import Model
    from stumprank._report.monitoring import monitor
    from stumprank._report.validation import report

# Imported on first use: scikit-learn alone takes several times as long to import as Polars.
_SUBMODULES = ("dask", "datasets", "io", "metrics", "plot", "theory")
_HOMES = {
    "AdditiveClassifier": "_fit.additive.classifier",
    "AdditiveHazard": "_fit.hazard.estimator",
    "AdditiveRanker": "_fit.additive.ranker",
    "AdditiveRegressor": "_fit.additive.regressor",
    "BoostingClassifier": "_fit.boosting.estimators",
    "BoostingRanker": "_fit.boosting.estimators",
    "HazardModel": "_model.hazard.model",
    "MirrorAveragingClassifier": "_fit.mirror.classifier",
    "Model": "_model.model",
    "SVMRanker": "_fit.svm",
    "Scorecard": "_card.scorecard",
    "ScorecardClassifier": "_card.estimator",
    "cutoffs": "_lending.strategy",
    "expected_loss": "_lending.expected_loss",
    "edit": "_editor.edit",
    "fairer_alternatives": "_lending.alternatives",
    "fairness": "_lending.fairness",
    "fit_scorecard": "_card.fit",
    "infer_rejects": "_lending.rejects",
    "lines_path": "_card.path",
    "load": "_card.load",
    "screen": "_lending.screening",
    "monitor": "_report.monitoring",
    "report": "_report.validation",
}

__all__ = [
    "AdditiveClassifier",
    "AdditiveHazard",
    "AdditiveRanker",
    "AdditiveRegressor",
    "BoostingClassifier",
    "BoostingRanker",
    "DataWarning",
    "HazardModel",
    "InputError",
    "MirrorAveragingClassifier",
    "Model",
    "ModelFileError",
    "SVMRanker",
    "Scorecard",
    "ScorecardClassifier",
    "StumprankError",
    "cutoffs",
    "edit",
    "expected_loss",
    "fairer_alternatives",
    "fairness",
    "fit_scorecard",
    "infer_rejects",
    "lines_path",
    "load",
    "monitor",
    "report",
    "screen",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"stumprank.{name}")
    if name in _HOMES:
        return getattr(import_module(f"stumprank.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'stumprank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
