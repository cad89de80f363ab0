import itertools

import numpy as np
import pytest

import stumprank as sr
from stumprank.theory import _rademacher
from tests.support import oracle


def sample(seed, n=11, grades=2):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 6, (n, 3)).astype(float)
    y = (rng.permutation(n) % grades).astype(float)
    outputs = [[oracle.stump_predict(stump, row) for row in x] for stump in oracle.all_stumps(x)]
    return rng, x, y, np.array(outputs)


def losses(y, g):
    """The ranking loss of every ordered pair, with half credit for ties."""
    pairs = itertools.product(range(len(y)), repeat=2)
    flat = [float(oracle.pair_loss(y.tolist(), g.tolist(), i, j)) for i, j in pairs]
    return np.reshape(flat, (len(y), len(y)))


@pytest.mark.parametrize("seed", range(5))
def test_pair_supremum_is_that_of_every_stump_written_out(seed):
    rng, x, y, outputs = sample(seed, grades=4)
    order, signs = rng.permutation(11), rng.choice([-1.0, 1.0], 5)
    expected = max(abs(signs @ losses(y, g)[order[:5], order[5:10]]) for g in outputs) / 5
    search, _ = _rademacher._prepare(x, y, None)
    assert _rademacher.pair_supremum(search, y, order, signs) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_chaos_is_the_double_sum_of_the_degenerate_kernel(seed):
    rng, x, y, outputs = sample(seed)
    signs = rng.choice([-1.0, 1.0], 11)

    def chaos(q):
        degenerate = q - q.mean(axis=0) - q.mean(axis=1, keepdims=True) + q.mean()
        return abs(signs @ degenerate @ signs - np.trace(degenerate))

    search, _ = _rademacher._prepare(x, y, None)
    expected = max(chaos(losses(y, g)) for g in outputs)
    assert _rademacher.chaos_supremum(search, y, signs) == pytest.approx(expected)


def test_row_average_tends_to_the_mean_over_all_signs():
    _, x, _, outputs = sample(0)
    every = np.array(list(itertools.product([-1, 1], repeat=11)))
    suprema = np.abs(every @ outputs.T).max(axis=1) / 11
    found = sr.theory.rademacher_average(x, draws=1000)
    assert found == pytest.approx(suprema.mean(), abs=3.5 * suprema.std() / 1000**0.5)


def test_averages_fall_like_root_n_and_the_chaos_grows_like_n():
    small, large = (sr.datasets.make_twonorm(n, d=5) for n in (400, 6400))
    for pairs in (False, True):
        a, b = (sr.theory.rademacher_average(f, "label", pairs=pairs) for f in (small, large))
        assert a / b == pytest.approx(4, rel=0.15)
    for frame in (small, large):
        assert 0.6 < sr.theory.rademacher_chaos(frame, "label") / frame.height < 1


def test_any_column_and_any_thread_count():
    loans = sr.datasets.make_loans(500)
    one, two = (sr.theory.rademacher_chaos(loans, "label", n_jobs=jobs) for jobs in (1, 2))
    assert one == two > 0


def test_pairs_need_labels_and_the_chaos_two_classes():
    _, x, y, _ = sample(0, grades=3)
    with pytest.raises(sr.InputError, match="pass y"):
        sr.theory.rademacher_average(x, pairs=True)
    with pytest.raises(sr.InputError, match="3 classes"):
        sr.theory.rademacher_chaos(x, y)
