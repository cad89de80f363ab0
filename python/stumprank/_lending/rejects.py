"""Training rows that stand for every applicant, the declined ones included."""

from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._card import rows
from stumprank._card.scorecard import Scorecard
from stumprank._data import frames, vectors
from stumprank._data.intake.sampling import Roles, Sampling, record_of
from stumprank._data.vectors import Floats
from stumprank.metrics import _bins

METHODS = ("fuzzy", "parcelling", "reweight")
_ADDED = ("weight", "applicant")
_MOST_CASES = 50_000_000

_Column = str | Literal[False] | None


def infer_rejects(
    card: Scorecard,
    accepted: Any,
    rejected: Any,
    label: str,
    *,
    method: str = "fuzzy",
    odds_multiplier: float = 1.0,
    bands: int = 10,
    sample_weight: _Column = None,
    counts: _Column = None,
    validation_group: _Column = None,
    random_state: Any = 0,
) -> pl.DataFrame:
    """Rows to fit a card on, which allow for the applicants whose outcomes were never seen.

    Each method assumes how those would have behaved. None can find that out.

    Args:
        card: A card fitted on the accepted applicants.
        accepted: Those applicants, with their outcomes.
        rejected: The declined ones.
        label: The column of outcomes in `accepted`.
        method: "fuzzy" gives each reject a bad row and a good row, weighted by the card's
            probability. "parcelling" draws their outcomes at the accepts' bad rate in the same band
            of points. "reweight" adds no rows, and lets each band's accepts stand for its rejects.
        odds_multiplier: How many times worse a reject's odds are than those of an accept with the
            same points. It is your judgement, and is not for "reweight".
        bands: The number of bands, each with about as many accepts.
        sample_weight: The column of weights; by default the one that the fit used. Rejects that
            lack it count as 1.
        counts: The column of how many applicants each row stands for; by default the fit's. The
            result has rows for each of them.
        validation_group: A column that ties an applicant's rows together. By default they are found
            as in the fit. For all three, False means that there are none.
        random_state: The seed of "parcelling".

    Returns:
        The columns that both tables have, the label, and `weight` and `applicant`, to be passed as
        `sample_weight` and `validation_group`. The accepts come first.

    Examples:
        >>> import stumprank as sr
        >>> accepted, rejected = (sr.datasets.make_loans(n, seed=n) for n in (2000, 500))
        >>> card = sr.fit_scorecard(accepted, "label", bad=1)
        >>> everyone = sr.infer_rejects(card, accepted, rejected.drop("label"), "label")
        >>> everyone.height, round(everyone["weight"].sum())
        (3000, 2500)
    """
    if not isinstance(card, Scorecard):
        raise InputError(f"card must be a Scorecard, not a {type(card).__name__}")
    checks.choice("method", method, METHODS)
    multiplier = checks.number("odds_multiplier", odds_multiplier, 0)
    if method == "reweight" and multiplier != 1:
        raise InputError('"reweight" gives rejects no outcomes, so leave out odds_multiplier')
    content, known, unknown = card._content, frames.as_frame(accepted), frames.as_frame(rejected)
    given = sample_weight, counts, validation_group
    if not isinstance(label, str) or not all(isinstance(n, str | bool | None) for n in given):
        raise InputError(
            "label, sample_weight, counts and validation_group must be names of columns"
        )
    record = record_of(content.training, content.settings)
    roles = Roles.of(record, known.columns, *given)
    sampling = Sampling.read(known, record, roles, label)
    sampling.warn()
    named = [roles.weight, roles.counts, roles.validation_group]
    weight, number, group = (name if name and name in unknown else None for name in named)
    present = Roles(weight, number, False if named[2] is False else group)
    known, masses, ids = _applicants(known, sampling, "accepted")
    unknown, others, added = _applicants(
        unknown, Sampling.read(unknown, record, present), "rejected"
    )
    if record is not None and record.grouping in ("given", "id") and named[2] is None:
        named += record.group_columns
    labels = frames.column(known, label)
    vectors.require_complete(labels, "the accepts' labels")
    is_bad = rows.bad_rows(content, labels)
    if is_bad.all() or not is_bad.any():
        raise InputError("the accepts' labels have only one class; two are needed")

    points, declined = (card.points(each).to_numpy() for each in (known, unknown))
    left_out = {label, *named}
    shared = [name for name in known.columns if name in unknown and name not in left_out]
    if clash := [name for name in (*shared, label) if name in _ADDED]:
        raise InputError(f"the result needs the name {clash[0]!r}; rename that column")
    edges = _bins.edges_for(points.astype(np.float64), masses, checks.integer("bands", bands, 2))
    own, theirs = (np.searchsorted(edges, each, side="right") for each in (points, declined))
    held = np.bincount(own, masses)
    if method != "fuzzy" and (share := np.average(declined < points.min(), weights=others)) > 0.1:
        warn(f"{share:.0%} of the rejects score below every accept, so no band speaks for them")

    if method == "reweight":
        masses = masses * (1 + np.bincount(theirs, others, len(held)) / held)[own]
    first = frames.join([*(known[name] for name in shared), labels])
    parts = [first.with_columns(weight=masses, applicant=ids)]
    if method != "reweight":
        if method == "fuzzy":
            risks = content.scale.probabilities(declined)
        else:
            risks = (np.bincount(own, masses * is_bad) / held)[theirs]
        risks = multiplier * risks / (1 - risks + multiplier * risks)
        shares = risks if method == "fuzzy" else _drawn(risks, theirs, checks.seed(random_state))
        # Each reject's bad row, then its good one.
        split = np.column_stack([shares, 1 - shares]) * others[:, None]
        at, side = np.nonzero(split)
        outcomes = labels.gather(np.array([is_bad.argmax(), is_bad.argmin()])[side])
        second = frames.join(
            [*(_like(known[name], unknown[name])[at] for name in shared), outcomes]
        )
        parts.append(
            second.with_columns(weight=split[at, side], applicant=ids.max() + 1 + added[at])
        )
    return pl.concat(parts, how="vertical_relaxed")


def _applicants(
    frame: pl.DataFrame, sampling: Sampling, role: str
) -> tuple[pl.DataFrame, Floats, NDArray[np.int64]]:
    """A row for each case of positive weight, with that weight and its applicant's number.

    Counts could not be kept: the number that ties a reject's two rows would make them one case.
    """
    weights = np.ones(frame.height) if sampling.weights is None else sampling.weights
    repeats = (weights > 0) * (1.0 if sampling.counts is None else sampling.counts)
    if not repeats.any():
        raise InputError(f"{role} has no rows, or all of its weights are zero")
    if sampling.counts is not None and repeats.sum() > _MOST_CASES:
        raise InputError(
            f"the counts of {role} add up to {repeats.sum():,.0f}, and each case needs a row; the "
            f"limit is {_MOST_CASES:,}"
        )
    at = np.repeat(np.arange(frame.height), repeats.astype(np.intp))
    groups = np.arange(len(at)) if sampling.groups is None else sampling.groups[at]
    return frame[at], weights[at], np.unique(groups, return_inverse=True)[1].astype(np.int64)


def _drawn(risks: Floats, bands: NDArray[np.intp], seed: int) -> Floats:
    """1 for a bad and 0 for a good, with each band's count of bads within one of its due."""
    rng = np.random.default_rng(seed)
    order, drawn = np.lexsort([rng.random(len(bands)), bands]), np.empty(len(bands))
    drawn[order] = np.diff(np.floor(risks[order].cumsum() + rng.random()), prepend=0).clip(0, 1)
    return drawn


def _like(known: pl.Series, column: pl.Series) -> pl.Series:
    """Joining numbers to text would silently turn both into text."""
    if column.dtype == known.dtype or (column.dtype.is_numeric() and known.dtype.is_numeric()):
        return column
    texts = (pl.String, pl.Categorical, pl.Enum)
    if column.dtype in texts and known.dtype in texts:
        return column.cast(pl.String)
    if not column.count():
        return pl.Series(column.name, dtype=known.dtype).clear(len(column))
    raise InputError(
        f"column {column.name!r} holds {known.dtype} for the accepts but {column.dtype} for the "
        "rejects; cast one of them"
    )
