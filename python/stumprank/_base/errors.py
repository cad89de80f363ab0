"""The exceptions and warnings that the package raises on purpose."""

import sys
import warnings
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parents[1])


class StumprankError(Exception):
    """The base of every error that stumprank raises on purpose.

    Examples:
        >>> import stumprank as sr
        >>> issubclass(sr.InputError, sr.StumprankError)
        True
    """


class InputError(StumprankError, ValueError):
    """Data or an argument cannot be used. The message names the cause and the way out.

    Examples:
        >>> import stumprank as sr
        >>> try:
        ...     sr.metrics.auc([0, 1, 1], [0.2, 0.5])
        ... except sr.InputError as error:
        ...     print(error)
        the scores have 2 values for 3 rows
    """


class ModelFileError(StumprankError):
    """A model file is damaged, of the wrong kind, or from a newer release.

    Examples:
        >>> from pathlib import Path
        >>> import stumprank as sr
        >>> _ = Path("cut.json").write_text("{")
        >>> try:
        ...     sr.load("cut.json")
        ... except sr.ModelFileError:
        ...     print("damaged")
        damaged
    """


class DataWarning(UserWarning):
    """Something in the data needs a look, in a fit or in a batch to score.

    Examples:
        >>> import warnings
        >>> import stumprank as sr
        >>> with warnings.catch_warnings(action="error", category=sr.DataWarning):
        ...     card = sr.fit_scorecard(sr.datasets.make_twonorm(500), "label", bad=1)
    """


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the line of the nearest caller outside the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    # Tools that send warnings between processes, as pytest-xdist does, take only plain text.
    warning = category(str.__str__(message))
    vars(warning)["with_arguments"] = message
    warnings.warn(warning, stacklevel=level)
