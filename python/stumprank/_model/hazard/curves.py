"""From each cause's tables to a loan's chances in the periods ahead."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stumprank import _core
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument, within
from stumprank._data import frames, vectors
from stumprank._data.feature import Feature
from stumprank._data.lives import Ages
from stumprank._data.vectors import Floats
from stumprank._spec.hazard import Hazards
from stumprank._spec.link import Link
from stumprank._spec.model import Spec
from stumprank._spec.terms import Term
from stumprank._spec.usual import Watch, is_checked

Columns = Mapping[str, pl.Series]
# Few enough rows times steps to stay in the processor's cache.
_BATCH_CELLS = 1 << 18


def chances(specs: Sequence[Spec], scores: Sequence[Floats]) -> list[Floats]:
    """Each cause's chance in a period. Where they would sum past one, they share it."""
    each = [
        (s.about.link or Link()).probabilities(own) for s, own in zip(specs, scores, strict=True)
    ]
    total = sum(each[1:], each[0])
    return [own / np.maximum(total, 1) for own in each] if total.max(initial=0) > 1 else each


def cumulated(hazards: Sequence[Floats]) -> list[Floats]:
    """Survival, then each cause's cumulative chance. Periods run along the last axis."""
    survival = np.cumprod(np.maximum(1 - sum(hazards[1:], hazards[0]), 0), axis=-1)
    before = np.ones_like(survival)
    before[..., 1:] = survival[..., :-1]
    return [survival, *(np.minimum(np.cumsum(before * each, axis=-1), 1) for each in hazards)]


def special_codes(feature: Feature) -> list[float | str]:
    return [] if feature.categorical else [code for level in feature.levels for code in level]


def ticked(hazards: Hazards, name: str, column: pl.Series, steps: NDArray[Any]) -> pl.Series:
    """Each row's counter after each of `steps` in turn. A special code stays as it is."""
    now = column.cast(pl.Float64).to_numpy()[:, None]
    is_counting = ~np.isin(now, special_codes(hazards.features[name]))
    return pl.Series(name, (now + is_counting * hazards.ageing.clocks[name] * steps).ravel())


@dataclass(frozen=True)
class Curves:
    hazards: Hazards
    horizon: int
    # A value for each step, in the form that Rust reads.
    scenario: Columns
    threads: int | None

    @cached_property
    def needed(self) -> list[str]:
        """The columns that the rows must have."""
        given = {self.hazards.ageing.age, *self.scenario}
        return [name for name in self.hazards.features if name not in given]

    def read(self, frame: pl.DataFrame, told: set[str]) -> Columns:
        """With a warning of any column that looks wrong, unless it is in `told`."""
        features = [self.hazards.features[name] for name in self.needed]
        columns = dict(zip(self.needed, frames.feature_columns(frame, features), strict=True))
        # A book on one day has one value of the economy, and so is nothing like its history.
        steady = columns.keys() - self.hazards.ageing.varying
        for spec in self.hazards.specs:
            watched = [each for each in spec.features if each.name in steady]
            own = [columns[each.name] for each in watched]
            if own and spec.about.usual and is_checked(own):
                Watch(watched, spec.about.usual).check(_core.intake.Imported(own), told)
        return columns

    def batches(self, columns: Columns, ages: Ages) -> Iterator[tuple[int, list[Floats]]]:
        """The first row of each, and its `cumulated` chances. Step 1 is the period after `ages`."""
        specs, size = self.hazards.specs, max(1, _BATCH_CELLS // self.horizon)
        moving = {self.hazards.ageing.age, *self.hazards.ageing.clocks, *self.scenario}
        fixed = [self._fixed(spec, columns, moving, len(ages)) for spec in specs]
        paths = [
            [t for t in spec.terms or () if t.has_effect and moving & {*t.names}] for spec in specs
        ]
        for start in range(0, len(ages), size):
            own = {name: column.slice(start, size) for name, column in columns.items()}
            grid = _Grid(self, own, ages[start : start + size])
            scores = [
                sum(
                    map(grid.values, terms),
                    np.repeat(base[start : start + size, None], self.horizon, 1),
                )
                for base, terms in zip(fixed, paths, strict=True)
            ]
            yield start, cumulated(chances(specs, scores))

    def _fixed(self, spec: Spec, columns: Columns, moving: set[str], rows: int) -> Floats:
        """The part of each row's score that is the same in every step."""
        scores = np.full(rows, getattr(spec.body, "intercept", 0.0))
        for term in spec.terms or ():
            if not term.has_effect:
                scores += term.table.scores[0]
            elif moving.isdisjoint(term.names):
                scores += term.values(columns, self.threads)
        return scores


class _Grid:
    """Some rows by all steps. A column is spread over it only if a term needs that."""

    def __init__(self, curves: Curves, columns: Columns, ages: Ages) -> None:
        self._curves, self._columns, self._ages = curves, columns, ages
        self._spread: dict[str, pl.Series] = {}

    def values(self, term: Term) -> Floats:
        """A term's scores, in a shape that broadcasts to the grid."""
        curves, ages = self._curves, self._ages
        if curves.scenario.keys() >= {*term.names}:
            return term.values(curves.scenario, curves.threads)
        if term.names == (age := curves.hazards.ageing.age,):
            every = pl.Series(age, np.arange(ages.min() + 1, ages.max() + curves.horizon + 1))
            table = term.values({age: every}, curves.threads)
            return np.asarray(sliding_window_view(table, curves.horizon)[ages - ages.min()])
        for name in {*term.names} - self._spread.keys():
            self._spread[name] = self._column(name).alias(name)
        return term.values(self._spread, curves.threads).reshape(len(ages), curves.horizon)

    def _column(self, name: str) -> pl.Series:
        curves, rows, ageing = self._curves, len(self._ages), self._curves.hazards.ageing
        steps = np.arange(1, curves.horizon + 1)
        if name in curves.scenario:
            return curves.scenario[name].gather(np.tile(steps - 1, rows))
        if name == ageing.age:
            return pl.Series((self._ages[:, None] + steps).ravel())
        if name in ageing.clocks:
            return ticked(curves.hazards, name, self._columns[name], steps)
        return self._columns[name].gather(np.repeat(np.arange(rows), curves.horizon))


def scenario_of(hazards: Hazards, given: Any, horizon: int) -> Columns:
    """The features that a scenario sets, for the steps up to the horizon."""
    if given is None:
        return {}
    if not (isinstance(given, Mapping) or frames.has_names(given)):
        raise InputError("a scenario must be a frame with a row for each step, and named columns")
    with within("the scenario"):
        if isinstance(given, Mapping):
            columns = [
                vectors.as_series(v, f"the values of {k!r}").alias(k) for k, v in given.items()
            ]
            if len({*map(len, columns)}) > 1:
                raise InputError("its columns differ in length")
            given = frames.join(columns)
        frame = frames.as_frame(given, features=hazards.features.values())
        if frame.height < horizon:
            raise InputError(
                f"it is too short: it has {frame.height:,} rows for a horizon of {horizon:,}; "
                "give a row for each step, repeating the last if the economy stays"
            )
        if "step" in frame.columns and "step" not in hazards.features:
            frame = frame.sort("step")
            if frame["step"].to_list() != list(range(1, frame.height + 1)):
                raise InputError("its column 'step' must count from 1, with each step once")
            frame = frame.drop("step")
        _require_inputs(hazards, frame.columns)
        features = [hazards.features[name] for name in frame.columns if name in hazards.features]
        columns = frames.feature_columns(frame.head(horizon), features)
        for column in columns:
            vectors.require_complete(column.alias(""), f"the values of {column.name!r}")
            _warn_if_flat(hazards, column)
    return {column.name: column for column in columns}


def _require_inputs(hazards: Hazards, names: Sequence[str]) -> None:
    about = hazards.specs[0].about
    if hazards.ageing.age in names:
        raise InputError(f"{hazards.ageing.age!r} is the age, which each row counts on for itself")
    inputs = {*about.inputs} - {*(about.dropped or ())}
    if inputs.isdisjoint(names):
        raise InputError(f"none of its columns, {list(names)}, is among {sorted(inputs)}")
    if strays := [name for name in names if name not in about.inputs]:
        warn(f"the scenario's column {strays[0]!r} is no feature, and changes nothing")
    terms = (term for spec in hazards.specs for term in spec.terms or ())
    if {name for term in terms if term.has_effect for name in term.names}.isdisjoint(names):
        warn("the scenario changes nothing, since the fit found no effect of any of its columns")


def _warn_if_flat(hazards: Hazards, column: pl.Series) -> None:
    if not column.dtype.is_numeric():
        return
    values = column.to_numpy()
    for spec in hazards.specs:
        usual = (spec.about.usual or {}).get(column.name)
        main = [term for term in spec.terms or () if term.names == (column.name,)]
        is_table = main and main[0].slope is None and main[0].axes[0].intervals
        if usual and is_table and (values.min() < usual.low or values.max() > usual.high):
            return warn(
                f"the scenario takes {column.name!r} beyond its training range of {usual.low:g} to "
                f"{usual.high:g}, where its table is flat; for a slope that goes on, name it in "
                + argument("linear")
            )
