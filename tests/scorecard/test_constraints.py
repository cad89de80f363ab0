"""The quadratic programs of a refit, against SciPy's solver with every limit written out."""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

from stumprank._card.constraints import Constraints, InfeasibleError, Program
from stumprank._card.shapes import Steps

# A table of three intervals, and two grids with two cells in each of them.
PLACES = [np.arange(3)[:, None], np.arange(3, 9).reshape(3, 2), np.arange(9, 15).reshape(3, 2)]
SIZE = 18


@pytest.mark.parametrize("seed", range(5))
def test_the_least_is_that_under_every_limit(seed):
    rng, unit = np.random.default_rng(seed), np.eye(SIZE)
    root, gradient, ways = rng.normal(size=(30, SIZE)), 9 * rng.normal(size=SIZE), np.array([1, -1])
    curvature, classes = root.T @ root, np.array([*range(16), 15])
    start = 0.3 * unit[1]
    constraints = Constraints(classes, np.arange(17) == 1, [((), (15,))], [(Steps(PLACES), ways)])
    found = Program(constraints, SIZE).least(gradient, curvature, start)

    rows = [-unit[15]]
    for step, cells in product(range(2), product([0], range(2), range(2))):
        pairs = zip(PLACES, cells, strict=True)
        rows.append(ways[step] * sum(unit[p[step + 1, c]] - unit[p[step, c]] for p, c in pairs))
    equal = LinearConstraint([unit[1], unit[15] - unit[16]], [0.3, 0], [0.3, 0])
    expected = minimize(
        lambda x: (x - start) @ (gradient + curvature @ (x - start) / 2),
        start,
        method="SLSQP",
        constraints=[LinearConstraint(rows, 0), equal],
        options={"ftol": 1e-13},
    )
    np.testing.assert_allclose(found, expected.x, atol=1e-5)


def test_limits_that_contradict_what_is_held_are_refused():
    limits = [((1,), (0,)), ((2,), (1,))]
    program = Program(Constraints(np.arange(3), np.array([True, False, True]), limits, []), 3)
    with pytest.raises(InfeasibleError):
        program.least(np.zeros(3), np.eye(3), np.array([1.0, 0, 0]))
