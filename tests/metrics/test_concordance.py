"""Harrell's C against every pair, scikit-survival and the jackknife."""

import numpy as np
import pytest
from sksurv.metrics import concordance_index_censored

import stumprank as sr
from stumprank.metrics import concordance


def lives(n, seed):
    """With ties of every kind."""
    rng = np.random.default_rng(seed)
    risk, entry = rng.integers(0, 9, n), rng.integers(0, 6, n)
    duration = entry + 1 + rng.poisson(12 - risk)
    return duration, rng.random(n) < 0.6, risk, entry


def by_pairs(duration, event, risk, entry, weight):
    time = duration[:, None]
    outlasts = (duration > time) | ((duration == time) & ~event)
    pairs = (event[:, None] & (entry < time) & outlasts) * np.outer(weight, weight)
    return (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / pairs.sum()


@pytest.mark.parametrize("seed", range(5))
def test_it_counts_every_pair(seed):
    duration, event, risk, entry = lives(300, seed)
    weight = np.random.default_rng(seed).integers(0, 4, 300) / 3
    found = concordance(duration, event, risk, entry=entry, weight=weight * 1e200)
    assert found.value == pytest.approx(by_pairs(duration, event, risk, entry, weight), abs=1e-12)
    theirs = concordance_index_censored(event, duration, risk)[0]
    assert concordance(duration, event, risk).value == pytest.approx(theirs, abs=1e-12)
    outcomes = np.where(event, np.where(duration <= 9, "default", "late"), "open")
    early = concordance(duration, event, risk, horizon=9)
    assert concordance(duration, outcomes, risk, cause="default") == early


def test_the_error_is_the_jackknifes_and_follows_counts_and_groups():
    own = lives(200, 0)
    left = [by_pairs(*own, np.arange(200) != row) for row in range(200)]
    plain = concordance(*own[:3], entry=own[3])
    assert plain.stderr == pytest.approx(np.sqrt(199 * np.var(left)), rel=0.03)

    counts = np.arange(200) % 3
    copied = [np.repeat(each, counts) for each in own]
    found = concordance(*own[:3], entry=own[3], counts=counts)
    assert found == pytest.approx(concordance(*copied[:3], entry=copied[3]))
    *tripled, entry, group = (np.tile(each, 3) for each in (*own, np.arange(200)))
    grouped = concordance(*tripled, entry=entry, validation_group=group)
    assert grouped[:2] == pytest.approx(plain[:2], rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([1, 2], [0, 0], [1, 2]), {}, "no pair"),
        (([1, 2], [1, 2], [1, 2]), {}, "cause="),
        (([1, 2], [1, 0], [1, 2]), {"cause": 3}, "not among"),
        (([1, 2], [1, 0], [1, np.nan]), {}, "NaN"),
        (([1, 2], [1, 0], [1, 2]), {"entry": [0, 3]}, "before its entry"),
        (([1, 2, 3], [1, 0], [1, 2]), {}, "3 values for 2 rows"),
        (([], [], []), {}, "no pair"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(sr.InputError, match=message):
        concordance(*arguments, **options)
