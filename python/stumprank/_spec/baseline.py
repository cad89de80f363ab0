"""What later samples are compared with. These fields are also part of a model's file."""

import math
from dataclasses import dataclass
from itertools import pairwise

from stumprank._base.fields import added
from stumprank._data.vectors import Label


@dataclass(frozen=True)
class Shares:
    """How the rows fell into the slots of a feature with these edges and the model's own levels."""

    edges: tuple[float, ...] | None
    rounded: bool
    counts: tuple[int, ...]
    # They add up to 1.
    weights: tuple[float, ...]
    # As `Baseline.noise`, for the score's.
    noise: tuple[float, ...] = added((), version=1)

    def __post_init__(self) -> None:
        if len(self.counts) != len(self.weights) or min((0, *self.counts, *self.weights)) < 0:
            raise ValueError("the baseline's counts do not match its weights")
        if not any(self.weights) or any(a >= b for a, b in pairwise(self.edges or ())):
            raise ValueError("the baseline needs rising edges, and some weight")


@dataclass(frozen=True)
class Level:
    """The mean label against the mean prediction, in some rows."""

    predicted: float
    observed: float
    # Of their difference; for a rate at least its own, and 0 in its bands.
    stderr: float


@dataclass(frozen=True)
class Calibration:
    # The label whose rate is meant, since a card may take the other for bad.
    positive: Label | None
    overall: Level
    # The predictions at which the second and later bands start. A small band has no level.
    limits: tuple[float, ...]
    bands: tuple[Level | None, ...]

    def __post_init__(self) -> None:
        if len(self.bands) != len(self.limits) + 1:
            raise ValueError("the baseline's bands do not match their limits")


@dataclass(frozen=True)
class Discrimination:
    """The Gini, or Somers' D for a real label."""

    observed: float
    stderr: float
    # What new rows should show, which is less. A score with no scale does not say.
    expected: float | None


@dataclass(frozen=True)
class Baseline:
    """The model on its training rows, or on a sample of them."""

    # The independent, unweighted rows that would be as informative as the sample.
    cases: float
    # The training rows for each row of the sample; but 1 with groups, which more rows only repeat.
    thinning: float
    scores: Shares
    # One for each feature, unless the model's own tables have counts.
    features: tuple[Shares, ...] = ()
    # In files without `noise`: `cases` for the noisiest contrast of each feature's shares.
    sizes: dict[str, float] | None = None
    ranking: Discrimination | None = None
    calibration: Calibration | None = None
    # With few groups, by feature: the variance of each contrast of its shares, largest first.
    noise: dict[str, tuple[float, ...]] | None = added(None, version=1)

    def __post_init__(self) -> None:
        if not min(self.cases, self.thinning, *(self.sizes or {}).values()) > 0:
            raise ValueError("the baseline needs some cases")
        noises = [*(self.noise or {}).values(), self.scores.noise or (1,)]
        if not all(noise and all(0 < each < math.inf for each in noise) for noise in noises):
            raise ValueError("the baseline's noise must be above zero")
