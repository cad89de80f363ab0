"""Expected credit loss from the curves of a hazard model."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from stumprank._base import checks
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data import frames, vectors
from stumprank._data.lazy import reading, whole_runs
from stumprank._data.lives import CURVE_COLUMNS
from stumprank._data.vectors import Floats

_BATCH_ROWS = 1 << 20
_KEYS = ["row", "step"]
# Costs can take a loss past the exposure, but not this far. Beyond these, they are percentages.
_LIMITS = {"exposure": (0, np.inf), "lgd": (0, 2), "rate": (-0.5, 1)}


def expected_loss(
    curve: Any,
    *,
    cause: Any = None,
    exposure: Any = 1.0,
    lgd: Any = 1.0,
    rate: Any = 0.0,
    periods_per_year: int = 12,
) -> pl.DataFrame:
    """Each `row`'s discounted loss over the next year, `loss_12m`, and in all, `loss_lifetime`.

    A step's loss is the chance that the cause strikes then, times the exposure and the LGD,
    discounted from the step's end. Each of `exposure`, `lgd` and `rate` may be:

    - a number;
    - a column's name or a Polars expression, on `curve`, to which `predict_curve(keep=)` copies
      columns;
    - a vector with a value for each row that was scored, or a schedule with one for each step;
    - a frame with `row`, `step` or both, and a column of values; or an array of rows by steps.

    Args:
        curve: What `predict_curve` gave. A LazyFrame is read in batches. Steps after a loan's
            maturity may be filtered out.
        cause: The cause that brings a loss. It is needed if there are several.
        exposure: The amount owed.
        lgd: The share of it that is lost.
        rate: The effective yearly rate of interest, such as 0.05.
        periods_per_year: The steps in a year.

    Examples:
        >>> import polars as pl
        >>> import stumprank as sr
        >>> curve = pl.DataFrame({"row": 0, "step": [1, 2], "default": [0.1, 0.3]})
        >>> loss = sr.expected_loss(curve, exposure=[1000, 500], lgd=0.5, periods_per_year=1)
        >>> [round(each) for each in loss.row(0)]
        [0, 50, 100]
    """
    year = checks.integer("periods_per_year", periods_per_year, 1)
    given = {"exposure": exposure, "lgd": lgd, "rate": rate}
    if isinstance(curve, pl.LazyFrame):
        with reading("the curve"):
            return losses(curve.collect_batches(chunk_size=_BATCH_ROWS), cause, given, year)
    frame = frames.as_frame(curve)
    frames.positions(frame.columns, _KEYS)
    row, step = map(pl.col, _KEYS)
    is_later = (row > row.shift()) | ((row == row.shift()) & (step > step.shift()))
    if not frame.select(is_later.all()).item():
        frame = frame.sort(_KEYS)
    return losses(frame.iter_slices(_BATCH_ROWS), cause, given, year, frame["step"].max())


def losses(
    batches: Iterable[pl.DataFrame], cause: Any, given: dict[str, Any], year: int, steps: Any = None
) -> pl.DataFrame:
    """`steps` is the horizon, if that is known beforehand."""
    found, amounts, last_row, longest = [], list[_Amount](), -1, 0
    for batch in whole_runs(batches, "row"):
        rows, at = (_whole(batch, key) for key in _KEYS)
        starts = _starts(rows, at, last_row)
        last_row, longest = int(rows[-1]), max(longest, int(at.max()))
        amounts = amounts or [_Amount.of(*each, steps or longest) for each in given.items()]
        cumulative = vectors.real_values(_cause_in(batch, cause), "the chances")
        chances = np.diff(cumulative, prepend=0)
        chances[starts] = cumulative[starts]
        if chances.min() < -1e-9 or cumulative.max() > 1 + 1e-9:
            raise InputError("a cause's column must hold cumulative chances, from 0 up to 1")
        exposure, lgd, rate = (each.values(batch, rows, at) for each in amounts)
        lost = chances * (exposure * lgd)
        if np.any(rate):
            lost *= np.exp(at * (-np.log1p(rate) / year))
        sums = (np.add.reduceat(each, starts) for each in (lost * (at <= year), lost))
        names = ["row", "loss_12m", "loss_lifetime"]
        found.append(pl.DataFrame([batch["row"].gather(starts), *map(pl.Series, sums)], names))
    if not found:
        return pl.DataFrame(schema={"row": pl.UInt32, "loss_12m": float, "loss_lifetime": float})
    for each in amounts:
        each.require_fit(last_row + 1, longest)
    if longest < year:
        warn(
            f"the curves have {longest} steps, so loss_12m covers less than a year of {year}; "
            "predict further, or set " + argument("periods_per_year")
        )
    return pl.concat(found)


def _starts(rows: NDArray[np.int64], steps: NDArray[np.int64], last_row: int) -> NDArray[np.intp]:
    """Where each row's curve begins."""
    moves = np.diff(rows, prepend=last_row)
    follows = np.where(moves == 0, np.append(-1, steps[:-1]) + 1, 1)
    if moves.min() < 0 or moves[0] == 0 or (steps != follows).any():
        raise InputError(
            "a curve needs each row's steps once, in order from 1, and its rows in order; take "
            "the loss of each scenario or batch on its own"
        )
    return np.flatnonzero(moves)


def _whole(batch: pl.DataFrame, key: str) -> NDArray[np.int64]:
    column = frames.column(batch, key)
    if not column.dtype.is_integer() or column.has_nulls():
        raise InputError(f"the column {key!r} must hold whole numbers")
    return column.to_numpy().astype(np.int64)


def _cause_in(batch: pl.DataFrame, cause: Any) -> pl.Series:
    others = [name for name in batch.columns if name not in CURVE_COLUMNS]
    if cause is None and len(others) == 1:
        return batch[others[0]]
    name = int(cause) if isinstance(cause, float) and cause.is_integer() else cause
    if cause is None or str(name) not in others:
        raise InputError(argument("cause") + f" must be one of the curve's {others}, not {cause!r}")
    return batch[str(name)]


@dataclass(frozen=True)
class _Amount:
    name: str
    given: Any
    # What the axes of an array stand for.
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, given: Any, steps: int) -> "_Amount":
        if isinstance(given, Real | str | pl.Expr):
            return cls(name, given)
        if frames.has_names(given):
            frame = frames.as_frame(given)
            keys = [key for key in _KEYS if key in frame.columns]
            if not keys or frame.width != len(keys) + 1 or frame[keys].is_duplicated().any():
                raise InputError(
                    f"as a frame, {name} needs 'row', 'step' or both, with no repeats, and one "
                    f"column of values; it has {frame.columns}"
                )
            typed = [pl.Series(key, _whole(frame, key)) for key in keys]
            return cls(name, frames.join([*typed, frame.drop(keys).to_series().alias("value")]))
        if np.ndim(given) == 2:
            return cls(name, np.asarray(given, np.float64), ("row", "step"))
        values = vectors.real_values(given, f"the values of {name}")
        return cls(name, values, ("step" if len(values) == steps else "row",))

    def values(self, batch: pl.DataFrame, rows: NDArray[Any], steps: NDArray[Any]) -> Floats:
        found = self.given
        if isinstance(found, str):
            found = frames.column(batch, found)
        elif isinstance(found, pl.Expr):
            with reading(self.name):
                found = batch.with_columns(found.alias("step"))["step"]
        elif isinstance(found, pl.DataFrame):
            places = pl.DataFrame({"row": rows, "step": steps})
            found = places.join(found, on=found.columns[:-1], how="left", maintain_order="left")
            if (gaps := found.filter(pl.col("value").is_null())).height:
                row, step, _ = gaps.row(0)
                raise InputError(f"{self.name} has no value for row {row}, step {step}")
            found = found["value"]
        elif self.keys:
            places_of = {"row": rows, "step": steps - 1}
            if any(places_of[k].max() >= n for k, n in zip(self.keys, found.shape, strict=True)):
                raise self._misfit(f"at least {rows.max() + 1:,}", steps.max())
            found = found[tuple(places_of[key] for key in self.keys)]
        values = vectors.real_values(
            [found] if isinstance(found, Real) else found, f"the values of {self.name}"
        )
        low, high = _LIMITS[self.name]
        if (unfit := (values < low) | (values > high) | np.isinf(values)).any():
            rule = "0 or more, and finite" if np.isinf(high) else f"a fraction from {low} to {high}"
            raise InputError(f"{self.name} must be {rule}, not {values[unfit][0]:g}")
        return values

    def require_fit(self, rows: int, steps: int) -> None:
        sizes = {"row": rows, "step": steps}
        if self.keys and self.given.shape != tuple(sizes[key] for key in self.keys):
            raise self._misfit(f"{rows:,}", steps)
        if len(self.keys) == 1 and rows == steps and np.ptp(self.given):
            raise InputError(
                f"there are {rows} rows and as many steps, so {self.name} could be by either; give "
                "it as a frame with a column 'row' or 'step'"
            )

    def _misfit(self, rows: str, steps: int) -> InputError:
        size = " by ".join(f"{each:,}" for each in self.given.shape)
        return InputError(f"{self.name} has {size} values, for {rows} rows and {steps:,} steps")
