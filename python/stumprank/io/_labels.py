"""The labels that a model knows in one column, and those in a file that it does not."""

from dataclasses import astuple, dataclass
from functools import cached_property

import polars as pl

from stumprank import _core
from stumprank._base.messages import argument
from stumprank._data.feature import Feature
from stumprank._data.matching import fold
from stumprank._data.numbers import MARKER
from stumprank._spec.usual import Usual, is_checked


@dataclass(frozen=True)
class KnownLabels:
    feature: Feature
    usual: Usual | None

    @cached_property
    def known(self) -> list[str]:
        return [str(label) for level in self.feature.levels for label in level]

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(self.feature.key, self.known))

    def strays(self, column: pl.Series) -> str | None:
        """What to say of labels that may be misspelt. Where training had rare ones, nothing."""
        if self.usual and self.usual.unseen:
            return None
        labels = column.drop_nulls().unique(maintain_order=True).cast(pl.String)
        others = labels.filter(~labels.is_in(self.known))
        if not (new := [label for label in others if self.feature.key(label) not in self._keys]):
            return None
        alike = next((label for label in self.known if fold(label) == fold(new[0])), None)
        said = f" has categories that the model does not know, such as {new[0][:40]!r}"
        said += f" (it knows {alike!r})" * (alike is not None) + "; they score as unseen"
        if len(marks := (cells := pl.Series(new)).filter(cells.str.contains(MARKER))):
            said += f". List {marks[0]!r} in " + argument("null_values") + " if it means missing"
        return said

    def are_a_flood(self, column: pl.Series) -> bool:
        """Whether scoring will itself warn of this batch's unseen labels."""
        if self.usual is None or not is_checked([column]):
            return False
        watch = _core.intake.Watch([self.feature], [astuple(self.usual)])
        faults = watch.faults(_core.intake.Imported([column.cast(pl.String)]))
        return any(kind == "unseen" for _, kind, _ in faults)
