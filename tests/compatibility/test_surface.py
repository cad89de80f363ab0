"""Whatever has been public stays so, and takes the calls that it took."""

import pytest

from tests.compatibility.surface import breaks, current, parameters, recorded


def test_nothing_public_was_removed_or_changed():
    assert "stumprank.AdditiveClassifier.fit" in recorded()
    assert list(breaks(recorded(), current())) == []


@pytest.mark.parametrize(
    ("later", "fault"),
    [
        (lambda y, score, *, top=1: 0, None),
        (lambda y, score=None, top=1, *, added=2, **others: 0, None),
        (None, "f is gone"),
        (lambda score, y, *, top=1: 0, "f changed its positional parameters"),
        (lambda y, *, score, top=1: 0, "f changed its positional parameters"),
        (lambda y, score: 0, "f lost top=1"),
        (lambda y, score, *, top=0.5: 0, "f lost top=1"),
        (lambda y, score, *, top: 0, "f lost top=1"),
        (lambda y, score, *, top=1, added: 0, "f now requires added"),
    ],
)
def test_which_changes_count_as_breaks(later, fault):
    old = {"f": parameters(lambda y, score, *, top=1: 0)}
    new = {"f": parameters(later)} if later else {}
    assert list(breaks(old, new)) == ([fault] if fault else [])
