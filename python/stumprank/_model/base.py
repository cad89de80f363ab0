"""What a `Model` and a `Scorecard` do alike."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from stumprank import _core
from stumprank._base import checks
from stumprank._data import frames
from stumprank._data.results import as_column
from stumprank._data.row_order import require_fixed_order
from stumprank._spec import listing
from stumprank._spec.model import Spec

if TYPE_CHECKING:
    from stumprank._display.views import Display

Rows = TypeVar("Rows", pl.Series, pl.DataFrame)


class Scoring(ABC):
    __slots__ = ("_layout", "_spec")

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        # Compiling checks that the body fits the features.
        _ = spec.scorer
        # The last one-row frame's column names, and the features' places among them.
        self._layout: tuple[list[str], list[int]] | None = None

    @property
    def features(self) -> list[str]:
        """The columns that scoring needs."""
        return [column.name for column in self._spec.columns]

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        """The tuples of features that have a table or rules together."""
        return [term.names for term, *_ in self._spec.parts if len(term.axes) > 1]

    @property
    def lines(self) -> int:
        """The rows of `table()` that training rows fell in: bins, cells, rules and slopes."""
        return listing.lines(self._spec.require_terms("table"))

    @property
    def dropped(self) -> dict[str, str]:
        """Each column that was left out, with the reason in words."""
        return dict(self._spec.about.dropped or {})

    @property
    def training(self) -> dict[str, Any]:
        """What the fit was told or found. Empty for a file from an earlier release.

        `label`, `sample_weight`, `counts` and `validation_group` name columns, or are None. Groups
        found by several columns have a list of them. `rows` and `cases` count the training rows,
        and the independent cases that they amount to.
        """
        record = self._spec.about.training
        return {} if record is None else record.public()

    def __str__(self) -> str:
        return self._display().text()

    def _repr_html_(self) -> str:
        return self._display().html()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    @abstractmethod
    def _display(self) -> "Display": ...

    def _scores(self, X: Any, n_jobs: int | None) -> pl.Series:
        threads = checks.threads(n_jobs)
        if isinstance(X, pl.DataFrame) and (score := self._score_one_row(X)) is not None:
            return pl.Series("score", [score], pl.Float64)
        told = set[str]()
        return self._by_batch(
            X, lambda columns: as_column(self._spec.score(columns, threads, told), "score")
        )

    def _contributions(self, X: Any, n_jobs: int | None) -> pl.DataFrame:
        threads = checks.threads(n_jobs)
        return self._apply(X, lambda columns: self._spec.contributions(columns, threads))

    def _importances(self) -> pl.DataFrame:
        spec = self._spec
        values = pl.Series(spec.body.importances(spec.features), dtype=pl.Float64)
        ranked = pl.DataFrame({"feature": spec.part_names, "importance": values})
        return ranked.sort("importance", descending=True, maintain_order=True)

    def _apply(self, X: Any, compute: Callable[[list[pl.Series]], Rows]) -> Rows:
        """`_by_batch`, with a warning of any column that looks wrong."""
        told = set[str]()

        def checked(columns: list[pl.Series]) -> Rows:
            self._spec.checked(columns, told)
            return compute(columns)

        return self._by_batch(X, checked)

    def _by_batch(self, X: Any, compute: Callable[[list[pl.Series]], Rows]) -> Rows:
        """`compute` on the columns that scoring needs; a LazyFrame goes through batch by batch."""
        # The core would import it on its first result, and panic at a Ctrl-C meanwhile.
        import numpy  # noqa: F401

        if isinstance(X, pl.LazyFrame):
            require_fixed_order(X, "the results")
            needed = frames.select(X, self.features)
            found = [self._by_batch(batch, compute) for batch in needed.collect_batches()]
            return pl.concat(found) if found else self._by_batch(needed.clear().collect(), compute)
        about = self._spec.about
        return compute(
            self._spec.read(frames.as_table(X, about.inputs, about.estimator, self._spec.features))
        )

    def _score_one_row(self, frame: pl.DataFrame) -> float | None:
        """Exporting a column costs more than scoring a value, so one row goes as a tuple."""
        spec = self._spec
        if frame.height != 1 or not isinstance(spec.scorer, _core.tables.AdditiveScorer):
            return None
        names, layout = frame.columns, self._layout
        if layout is None or layout[0] != names:
            plain = spec.about.offset is None and all(
                each.type in ("number", "boolean", "text") for each in spec.features
            )
            layout = self._layout = names, frames.positions(names, self.features) if plain else []
        try:
            return spec.scorer.score_row(frame.row(0), layout[1]) if layout[1] else None
        except (ValueError, OverflowError, pl.exceptions.PanicException):
            # Some other column has a date beyond Python's calendar.
            return None
