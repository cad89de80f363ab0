"""The scorecard itself. What scoring does not need is imported where it is used."""

from typing import TYPE_CHECKING, Any, Self

import polars as pl

from stumprank._base.atomic import PathLike
from stumprank._base.errors import InputError
from stumprank._base.messages import argument
from stumprank._card.methods.edits import CardEdits
from stumprank._model.model import as_model
from stumprank._spec import envelope
from stumprank._spec.card import Content, Scale

if TYPE_CHECKING:
    from stumprank._display.views import Display


class Scorecard(CardEdits):
    """Whole points for each bin of each feature. An applicant's points are their sum.

    Higher is safer. The table, `points` and every export give the same integer, and the probability
    follows from that integer. A card never changes; get one from `fit_scorecard`, `from_model` or
    `load`. Methods take `X` and `n_jobs` as a `Model`'s do.

    Examples:
        >>> import stumprank as sr
        >>> loans = sr.datasets.make_loans(2000)
        >>> card = sr.fit_scorecard(loans, "label", bad=1)
        >>> card.save("card.json")
        >>> sr.Scorecard.load("card.json").points(loans).equals(card.points(loans))
        True
    """

    __slots__ = ("_content", "_deciders")

    def __init__(self, _content: Content, /) -> None:
        self._content = _content
        self._deciders = {}
        super().__init__(_content.spec())

    @classmethod
    def from_model(
        cls,
        model: Any,
        *,
        bad: Any = None,
        base_points: float = 600,
        base_odds: float = 50,
        pdo: float = 20,
        reference: Any = None,
        sample_weight: Any = None,
    ) -> "Scorecard":
        """Scale an additive classifier to points.

        Neighbouring intervals, and categories, that round to the same points are joined, and a
        feature that earns no points is left out.

        Args:
            model: A `Model`, or a fitted classifier.
            bad: The label of the bad outcome. It may be left out only if the model's positive label
                is 1 or True and the other is 0, -1 or False; then it is that positive label.
            base_points: The points at `base_odds`.
            base_odds: The number of goods for each bad at `base_points`.
            pdo: The points that double the odds.
            reference: Development rows. Only reasons with `baseline="cutoff"` need them.
            sample_weight: The weights of `reference`, as a column name or a vector.
        """
        from stumprank._card import scaling
        from stumprank._card.population import with_reference

        model = as_model(model)
        labels = model._about.labels
        if bad is None and labels is not None:
            if labels not in ((0, 1), (-1, 1)):
                which = f" which of the labels {labels} is the bad outcome"
                raise InputError("say with " + argument("bad") + which)
            bad = labels[1]
        content = scaling.content_of(model._spec, bad, Scale.of(base_points, base_odds, pdo))
        scaling.warn_of_no_points(content)
        return cls(with_reference(content, reference, sample_weight))

    @classmethod
    def load(cls, path: PathLike) -> "Scorecard":
        """Open the file that `save` wrote at `path`. Loading never runs code from the file."""
        return envelope.read(path, {"stumprank.scorecard": _from_builtins})

    def diff(self, other: "Scorecard") -> pl.DataFrame:
        """A row for each `feature` and `bin` that differs: points `before`, and `after` in `other`.

        They are null on the card that lacks the bin. The intercept's feature is "(intercept)".

        Examples:
            >>> import stumprank as sr
            >>> card = sr.fit_scorecard(sr.datasets.make_loans(2000), "label", bad=1)
            >>> revised = card.with_points({("debt_to_income", "(missing)"): -99})
            >>> card.diff(revised).select("feature", "bin", "after").rows()
            [('debt_to_income', '(missing)', -99)]
        """
        from stumprank._card.diff import differences

        if not isinstance(other, Scorecard):
            raise InputError(f"diff compares two cards, and this is a {type(other).__name__}")
        return differences(self._content, other._content)

    def save(self, path: PathLike) -> None:
        """Write the card as JSON. If that fails, an earlier file at `path` is left whole."""
        envelope.write(path, "stumprank.scorecard", self._content.encode())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scorecard) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_builtins, (self._content.encode().content,)

    def __repr__(self) -> str:
        low, high = self._content.span
        return f"<Scorecard: {len(self.features)} features, {low} to {high} points>"

    def _of(self, content: Content) -> Self:
        return type(self)(content)

    def _display(self) -> "Display":
        from stumprank._display.views import of_card

        return of_card(self._content)


def _from_builtins(content: Any) -> Scorecard:
    return Scorecard(Content.decode(content))
