"""The way into the editor, which needs no widget until it is called."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stumprank._editor.widget import Editor


def edit(
    card: Any,
    data: Any,
    label: Any,
    *,
    validation: Any = None,
    sample_weight: Any = None,
    counts: Any = None,
    validation_group: Any = None,
) -> "Editor":
    """A notebook widget in which each change to a bin or a feature refits the whole card.

    It needs the `editor` extra. The result's `card` is the card as it stands, and its `code` the
    Python that makes that from the first, in the names of these arguments.

    Args:
        card: A `Scorecard`. It does not change.
        data: The rows to refit on, usually those of the first fit.
        label: Their outcomes, as a column's name or a vector.
        validation: Rows that are shown beside those, and never fitted: a table, or `(X, y)`.
        sample_weight: The weights of `data`; by default the column that the fit used.
        counts: Likewise, the independent cases that each row stands for.
        validation_group: Likewise, what rows that belong together share.

    Examples:
        >>> import stumprank as sr
        >>> train, test = (sr.datasets.make_loans(2000, seed=k) for k in (0, 1))
        >>> card = sr.fit_scorecard(train, "label", bad=1)
        >>> editor = sr.edit(card, train, "label", validation=test)
        >>> editor.card == card
        True
    """
    from stumprank._editor.session import Session
    from stumprank._editor.widget import Editor

    roles = {"sample_weight": sample_weight, "counts": counts, "validation_group": validation_group}
    given = {name: value for name, value in roles.items() if value is not None}
    return Editor(Session(card, data, label, validation, given))
