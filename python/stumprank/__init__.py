"""Regularised boosting, scorecards and ranking on Polars frames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stumprank._core import __version__ as __version__
from stumprank._errors import InputError, ModelFileError, StumprankError

if TYPE_CHECKING:
    from stumprank._estimators.additive_classifier import AdditiveClassifier
    from stumprank._estimators.additive_ranker import AdditiveRanker
    from stumprank._estimators.boosting import BoostingClassifier, BoostingRanker
    from stumprank._estimators.mirror import MirrorAveragingClassifier
    from stumprank._estimators.svm import SVMRanker
    from stumprank._model import Model, load
    from stumprank._report.page import report
    from stumprank._scorecard.card import Scorecard
    from stumprank._scorecard.fit import fit_scorecard

# Imported on first use: scikit-learn alone takes several times as long to import as Polars.
_SUBMODULES = ("dask", "datasets", "io", "metrics", "plot", "theory")
_HOMES = {
    "AdditiveClassifier": "_estimators.additive_classifier",
    "AdditiveRanker": "_estimators.additive_ranker",
    "BoostingClassifier": "_estimators.boosting",
    "BoostingRanker": "_estimators.boosting",
    "MirrorAveragingClassifier": "_estimators.mirror",
    "Model": "_model",
    "SVMRanker": "_estimators.svm",
    "Scorecard": "_scorecard.card",
    "fit_scorecard": "_scorecard.fit",
    "load": "_model",
    "report": "_report.page",
}

__all__ = [
    "AdditiveClassifier",
    "AdditiveRanker",
    "BoostingClassifier",
    "BoostingRanker",
    "InputError",
    "MirrorAveragingClassifier",
    "Model",
    "ModelFileError",
    "SVMRanker",
    "Scorecard",
    "StumprankError",
    "fit_scorecard",
    "load",
    "report",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"stumprank.{name}")
    if name in _HOMES:
        return getattr(import_module(f"stumprank.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'stumprank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
