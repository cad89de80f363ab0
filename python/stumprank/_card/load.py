"""Opening a saved model or card."""

from typing import Any

from stumprank._base.atomic import PathLike
from stumprank._model.model import from_content
from stumprank._spec import envelope


def load(path: PathLike) -> Any:
    """Open the `Model`, `Scorecard` or `HazardModel` saved at `path`. No code in the file runs.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> fitted = sr.AdditiveClassifier(radius=2).fit(loans, "label")
        >>> fitted.save("model.json")
        >>> sr.load("model.json").predict_score(loans).equals(fitted.predict_score(loans))
        True
    """
    return envelope.read(path, {"stumprank.model": _model, "stumprank.scorecard": _card})


def _model(content: Any) -> Any:
    if not (isinstance(content, dict) and content.get("kind") == "hazard"):
        return from_content(content)
    from stumprank._model.hazard import model

    return model.from_content(content)


def _card(content: Any) -> Any:
    # A model's command starts sooner without it.
    from stumprank._card.scorecard import _from_builtins

    return _from_builtins(content)
