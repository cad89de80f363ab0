"""The immutable result of a hazard fit."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from stumprank._base import checks
from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError, warn
from stumprank._base.messages import argument
from stumprank._data import frames, lives, vectors
from stumprank._data.lazy import from_batches, reading
from stumprank._data.lives import CURVE_COLUMNS, Ages
from stumprank._data.naming import items
from stumprank._data.row_order import require_fixed_order
from stumprank._data.vectors import Label
from stumprank._model.hazard.curves import Curves, chances, scenario_of
from stumprank._model.model import Model
from stumprank._spec import envelope
from stumprank._spec.hazard import Hazards

# The most rows of a curve that is returned whole: about 8 GB.
_MOST_ROWS = 1 << 28
_READ_ROWS = 1 << 16


class HazardModel:
    """A model for each way in which a loan can end.

    Get one from `AdditiveHazard`'s `model_`, or from `stumprank.load`.

    Examples:
        >>> import stumprank as sr
        >>> panel = sr.datasets.make_loan_panel(1000).drop("month")
        >>> hazard = sr.AdditiveHazard(censored="open")
        >>> hazard.fit(panel, "status", period="age", validation_group="loan").save("hazard.json")
        >>> list(sr.load("hazard.json").models_)
        ['default', 'payoff']
    """

    __slots__ = ("_hazards", "_models")

    def __init__(self, _hazards: Hazards, /) -> None:
        self._hazards = _hazards
        self._models = [Model(each.features, each.body, each.about) for each in _hazards.specs]

    @property
    def models_(self) -> dict[Label, Model]:
        """For each cause, the `Model` of its chance in a period that the loan begins open."""
        return dict(zip(self._hazards.endings.causes, self._models, strict=True))

    @property
    def features(self) -> list[str]:
        """The columns that any cause's model reads, with the age."""
        return list(self._hazards.features)

    @property
    def dropped(self) -> dict[str, str]:
        """Each column that was left out, with the reason in words."""
        return self._models[0].dropped

    @property
    def training(self) -> dict[str, Any]:
        """As `Model.training`. Its `rows` are the periods at risk."""
        return self._models[0].training

    def predict_curve(
        self,
        X: Any,
        horizon: int,
        *,
        scenario: Any = None,
        age: Any = None,
        keep: Any = None,
        n_jobs: int | None = None,
    ) -> Any:
        """A row for each `row` and `step`: `survival`, and each cause's cumulative chance.

        Step 1 is the period after the row's own age. Features stay as the row has them, but for
        those that counted periods in training, such as a remaining term. Beyond the oldest age
        seen, the age's table stays at its last value.

        Args:
            X: Open loans. From a LazyFrame comes a LazyFrame, which is computed in batches.
            horizon: The number of steps.
            scenario: A frame with a row for each step. It replaces the columns that it has.
            age: Each row's age, as a column's name or one number. By default it is the column
                that the fit had as `period` or `duration`, or else as `entry`. With none of
                them, loans are new.
            keep: Columns of `X` to copy to each of a row's steps, such as an id or a balance.
            n_jobs: Threads; every core by default.
        """
        horizon = checks.integer("horizon", horizon, 1, lives.OLDEST)
        paths = scenario_of(self._hazards, scenario, horizon)
        curves = Curves(self._hazards, horizon, paths, checks.threads(n_jobs))
        frame = X if isinstance(X, pl.LazyFrame) else self._frame(X)
        kept = list(dict.fromkeys([keep] if isinstance(keep, str) else items("keep", keep)))
        if clashes := {*kept} & {*CURVE_COLUMNS, *self._hazards.endings.names}:
            raise InputError(f"{clashes.pop()!r} cannot be kept, since a curve has such a column")
        age = self._age_in(frame) if age is None else age
        if isinstance(frame, pl.LazyFrame):
            return self._streamed(frame, curves, age, kept)
        if frame.height * horizon > _MOST_ROWS:
            raise InputError(
                f"these curves have {frame.height * horizon:,} rows, too many to hold; pass "
                "X.lazy(), and they are computed in batches"
            )
        return pl.concat(list(self._curves([frame], curves, age, kept)), rechunk=False)

    def predict_probability(self, X: Any, *, n_jobs: int | None = None) -> pl.DataFrame:
        """A column for each cause: its chance in the period of each row of `X`.

        They never sum past one. `n_jobs` defaults to every core.
        """
        frame = X if isinstance(X, pl.LazyFrame) else self._frame(X)
        scores = [each.predict_score(frame, n_jobs=n_jobs).to_numpy() for each in self._models]
        found = chances(self._hazards.specs, scores)
        return pl.DataFrame(dict(zip(self._hazards.endings.names, found, strict=True)))

    def save(self, path: PathLike) -> None:
        """Write every cause's model to one JSON file at `path`, which `stumprank.load` opens."""
        envelope.write(path, "stumprank.model", self._hazards.encode())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HazardModel) and self._hazards == other._hazards

    def __hash__(self) -> int:
        return hash(self._hazards.specs)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_content, (self._hazards.encode().content,)

    def __repr__(self) -> str:
        causes = ", ".join(self._hazards.endings.names)
        return f"<HazardModel: {causes}; {len(self.features)} features>"

    def __str__(self) -> str:
        return "\n\n".join(f"Cause {cause!r}\n{model}" for cause, model in self.models_.items())

    def _frame(self, X: Any) -> pl.DataFrame:
        """An array may lack the age, if that came as a vector."""
        names = self._hazards.specs[0].about.inputs
        if not frames.has_names(X) and np.shape(X)[1:] == (len(names) - 1,):
            names = tuple(name for name in names if name != self._hazards.ageing.age)
        return frames.as_frame(X, names, "AdditiveHazard", self._hazards.features.values())

    def _age_in(self, frame: pl.DataFrame | pl.LazyFrame) -> str | int:
        ageing, endings = self._hazards.ageing, self._hazards.endings
        with reading("the data"):
            schema = frame.collect_schema()
        start = ageing.entry if ageing.entry and ageing.entry in schema else ageing.first - 1
        if ageing.age not in schema:
            return start
        label = self.training.get("label")
        if ageing.is_panel or label is None or label not in schema:
            return ageing.age
        codes = endings.coding(pl.nth(schema.names().index(label)), schema[label])
        with reading("the data"):
            if not frame.lazy().select((codes > 0).any()).collect().item():
                return ageing.age
        warn(
            f"some of these loans have ended, so {ageing.age!r} is an outcome, and the curves "
            f"start at age {start!r} instead; to choose, pass " + argument("age")
        )
        return start

    def _ages(self, frame: pl.DataFrame, age: Any, told: set[str]) -> Ages:
        ageing = self._hazards.ageing
        if isinstance(age, Real):
            given = pl.repeat(
                checks.integer("age", age, -1, lives.OLDEST), frame.height, eager=True
            )
        elif isinstance(age, str):
            given = frames.column(frame, age)
        else:
            raise InputError(f"age must be a column's name or a number, not {type(age).__name__}")
        ages = lives.ages(vectors.as_series(given, "the ages"), "the ages", -1)
        if len(ages) and ages.min() + 1 < ageing.youngest and ageing.age not in told:
            told.add(ageing.age)
            warn(
                f"some curves start in period {ages.min() + 1}, but no training loan was seen "
                f"before period {ageing.youngest}, so their first steps rest on no evidence"
            )
        return ages

    def _curves(
        self, batches: Iterable[pl.DataFrame], curves: Curves, age: Any, kept: Sequence[str]
    ) -> Iterator[pl.DataFrame]:
        """At least one frame for each batch, whose rows are numbered on."""
        names, first_row, told = ["survival", *self._hazards.endings.names], 0, set[str]()
        steps = np.arange(1, curves.horizon + 1, dtype=np.uint32)

        def framed(copied: list[pl.Series], start: int, values: Sequence[Any]) -> pl.DataFrame:
            rows = np.repeat(np.arange(start, start + len(values[0]), dtype=np.uint32), len(steps))
            places = {"row": rows + np.uint32(first_row), "step": np.tile(steps, len(values[0]))}
            own = {name: each.ravel() for name, each in zip(names, values, strict=True)}
            return pl.DataFrame(places | own).hstack([each[rows] for each in copied])

        for frame in batches:
            copied = [frame.to_series(at) for at in frames.positions(frame.columns, kept)]
            columns, ages = curves.read(frame, told), self._ages(frame, age, told)
            if frame.is_empty():
                yield framed(copied, 0, [np.zeros(0)] * len(names))
            for start, values in curves.batches(columns, ages):
                yield framed(copied, start, values)
            first_row += frame.height

    def _streamed(
        self, frame: pl.LazyFrame, curves: Curves, age: Any, kept: Sequence[str]
    ) -> pl.LazyFrame:
        require_fixed_order(frame, "the curves")
        wanted = [*dict.fromkeys([*curves.needed, *kept, *[age] * isinstance(age, str)])]
        # Rows are counted by a column, even if none is read.
        rows = frames.select(frame, wanted or frame.collect_schema().names()[:1])
        schema = next(self._curves([rows.clear().collect()], curves, age, kept)).schema

        def read(names: list[str]) -> Iterator[pl.DataFrame]:
            for batch in self._curves(
                rows.collect_batches(chunk_size=_READ_ROWS), curves, age, kept
            ):
                yield frames.join(batch[name] for name in names)

        return from_batches(read, schema)


def from_content(content: Any) -> HazardModel:
    return HazardModel(Hazards.decode(content))


def as_hazard(given: Any) -> HazardModel | None:
    """The `HazardModel` that it is, or that it has been fitted to."""
    model = getattr(given, "model_", given)
    return model if isinstance(model, HazardModel) else None
