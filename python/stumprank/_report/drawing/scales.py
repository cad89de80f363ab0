"""An axis's two ends, and the texts along it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from stumprank._data.vectors import Floats
from stumprank._report.drawing.marks import Axis, Mark

# The distance between any two values must be finite.
_LARGEST = 1e300
# The most between an axis's ticks. Its ends are rounded to finer steps.
_STEPS = 6


@dataclass(frozen=True)
class AxisScale:
    axis: Axis
    # At the left or the bottom, and at the right or the top.
    ends: tuple[float, float]
    ticks: Sequence[float]
    labels: Sequence[str]

    @classmethod
    def of(cls, marks: Sequence[Mark], channel: Literal["x", "y"]) -> "AxisScale":
        own = [(mark, each) for mark in marks if (each := getattr(mark, channel))]
        axis: Axis = own[0][1]
        if axis.names is not None:
            first, last = -0.5, max(len(axis.names), 1) - 0.5
            ends = (first, last) if channel == "x" else (last, first)
            return cls(axis, ends, range(len(axis.names)), axis.names)
        if axis.ticks is not None:
            return cls(axis, (0, 1), list(axis.ticks), list(axis.ticks.values()))
        values = [numbers(mark.data, each.column) for mark, each in own]
        for mark in marks:
            if mark.kind == "whiskers" and channel == "y":
                values += [numbers(mark.data, "low"), numbers(mark.data, "high")]
        return cls.around(axis, np.concatenate([*values, axis.span or (), [0.0] * axis.zero]))

    @classmethod
    def around(cls, axis: Axis, values: Floats) -> "AxisScale":
        """With round ends that hold the values."""
        values = values[~np.isnan(values)]
        low, high = (values.min(), values.max()) if values.any() else (0, 1)
        if math.isclose(low, high, abs_tol=1 / _LARGEST):
            low, high = low - (abs(low) / 20 or 1), high + (abs(high) / 20 or 1)
        fine, coarse = (
            MaxNLocator(steps, steps=[1, 2, 5, 10], integer=axis.format == "d")
            for steps in (3 * _STEPS, _STEPS)
        )
        low, high = np.asarray(fine.tick_values(low, high))[[0, -1]]
        every = np.asarray(coarse.tick_values(low, high))
        step = every[1] - every[0]
        ticks = every[(low - step / 1000 <= every) & (every <= high + step / 1000)]
        return cls(axis, (low, high), ticks.tolist(), _labels(ticks, step, axis.format == "%"))

    def share(self, values: ArrayLike) -> Floats:
        """Of the way from one end to the other."""
        return (np.asarray(values, np.float64) - self.ends[0]) / (self.ends[1] - self.ends[0])


def numbers(data: pl.DataFrame, column: str) -> Floats:
    """NaN for whatever has no place on a chart."""
    values = data[column].cast(pl.Float64).to_numpy()
    return np.where(np.abs(values) <= _LARGEST, values, np.nan)


def _labels(ticks: Floats, step: float, percent: bool) -> list[str]:
    """With the digits that tell them apart, and an exponent only if they would be long."""
    ticks = np.round(ticks / step) * step if step > 1e-6 * np.abs(ticks).max() else ticks
    ticks, step = (ticks * 100, step * 100) if percent else (ticks, step)
    first, last = (math.floor(math.log10(1.01 * each)) for each in (max(*abs(ticks), step), step))
    style = f",.{max(0, -last)}f" if -6 < first < 10 else f".{first - last + 1}g"
    return [f"{tick:z{style}}{'%' * percent}".replace("-", "−") for tick in ticks]
