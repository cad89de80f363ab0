"""What a card's values must keep to, and the least of a quadratic under that.

The values are in log-odds of bad: every entry of every term, end to end.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stumprank._card import bins, shapes
from stumprank._data.vectors import Floats
from stumprank._fit.additive.plan import Treatment
from stumprank._spec.card import Characteristic
from stumprank._spec.terms import Places

# A value that misses by less keeps to a limit.
_TOLERANCE = 1e-11

# The places of some values, whose sum must be at least that of the others.
Limit = tuple[tuple[int, ...], tuple[int, ...]]


class InfeasibleError(Exception):
    pass


@dataclass(frozen=True)
class Constraints:
    # Values with one number here are equal.
    classes: Places
    # These keep the values that they have.
    is_held: NDArray[np.bool_]
    limits: Sequence[Limit]
    # For each feature with a shape: its steps, and the way that each may go.
    shapes: Sequence[tuple[shapes.Steps, Floats]]

    @classmethod
    def of(
        cls,
        every: Sequence[Characteristic],
        treatments: Mapping[str, Treatment],
        zeros: Mapping[str, Collection[int]],
        old: Mapping[str, Floats],
    ) -> "Constraints":
        """`every` is the fresh fit. The `old` values, by name, show shapes and signs to keep.

        The `zeros` of a feature's table are held, as are its locks.
        """
        terms = [each.term for each in every]
        starts, fresh = bins.starts_of(terms), -np.concatenate([each.points for each in every])
        is_held, ties = np.zeros(starts[-1], bool), list[Places]()
        limits, shaped = list[Limit](), []
        for each, start in zip(every, starts.tolist(), strict=False):
            name, example = each.term.name, old.get(each.term.name, fresh)
            if each.term.is_rule:
                is_held[start : start + 2] = not example[start], True
                limits.append(((start,), ()) if example[start] > 0 else ((), (start,)))
            if each.crossed:
                continue
            how, size = treatments[name], len(each.points)
            is_held[[start + at for at in (*each.locked, *zeros.get(name, ()))]] = True
            ties += [np.add(own, start) for own in each.tied]
            if how.missing == "worst" and size > len(bins.blanks(each.feature)):
                blanks = start + np.array(bins.blanks(each.feature))
                others = np.setdiff1d(start + np.arange(size), blanks)
                worst = int(others[np.lexsort((fresh[others], example[others]))[-1]])
                ties.append(np.append(blanks, worst))
                limits += [((worst,), (other,)) for other in others.tolist()]
            if how.monotone:
                steps = shapes.Steps.of(name, terms)
                shaped.append((steps, steps.ways(how.monotone, example, fresh)))
        classes = bins.classes(len(is_held), ties)
        return cls(classes, np.isin(classes, classes[is_held]), limits, shaped)

    def broken(self, values: Floats) -> Iterator[Limit]:
        """A shape over grids is too many limits to list, so each step gives only its worst."""
        every = [*self.limits]
        for steps, ways in self.shapes:
            every += steps.tightest(ways, values)
        for more, less in every:
            if values[[*more]].sum() < values[[*less]].sum() - _TOLERANCE:
                yield more, less


class Program:
    """Minimises quadratics under constraints. It remembers the limits that have come into play."""

    def __init__(self, constraints: Constraints, size: int) -> None:
        """Values beyond those that the constraints know, up to `size`, are free."""
        from scipy.sparse import csr_array

        known = len(constraints.classes)
        free = np.append(np.flatnonzero(~constraints.is_held), np.arange(known, size))
        classes = np.append(constraints.classes, np.arange(known, size))[free]
        distinct, columns = np.unique(classes, return_inverse=True)
        # From the unknowns to the values.
        self._spread = csr_array((np.ones(len(free)), (free, columns)), (size, len(distinct)))
        self._constraints, self._limits = constraints, list[Limit]()

    def least(self, gradient: Floats, curvature: Floats, values: Floats) -> Floats:
        """The quadratic is about `values`, which keep to the ties and to what is held."""
        from scipy.linalg import cholesky, solve_triangular

        spread = self._spread
        root = cholesky(spread.T @ (spread.T @ curvature).T, check_finite=False)

        def whitened(vectors: Floats) -> Floats:
            return np.asarray(solve_triangular(root, spread.T @ vectors, "T", check_finite=False))

        def moved(step: Floats) -> Floats:
            return np.asarray(spread @ solve_triangular(root, step, check_finite=False))

        found = unlimited = values - moved(whitened(gradient))
        while True:
            if self._limits:
                sums = np.zeros((len(values), len(self._limits)))
                for column, (more, less) in zip(sums.T, self._limits, strict=True):
                    column[[*more]] += 1
                    column[[*less]] -= 1
                found = unlimited + moved(_shortest(whitened(sums), -unlimited @ sums))
            new = [each for each in self._constraints.broken(found) if each not in self._limits]
            if not new:
                return found
            self._limits += dict.fromkeys(new)


def _shortest(normals: Floats, bounds: Floats) -> Floats:
    """The shortest x with `x @ normals >= bounds`: Lawson and Hanson (1974), chapter 23."""
    from scipy.optimize import nnls

    lengths = np.linalg.norm(normals, axis=0)
    if (bounds[lengths == 0] > _TOLERANCE).any():
        raise InfeasibleError
    normals, bounds = (own[..., lengths > 0] / lengths[lengths > 0] for own in (normals, bounds))
    if (unit := bounds.max(initial=0)) <= 0:
        return np.zeros(len(normals))
    matrix, target = np.vstack([normals, bounds / unit]), np.append(np.zeros(len(normals)), 1)
    residual = matrix @ nnls(matrix, target, maxiter=30 * len(bounds))[0] - target
    if -residual[-1] < _TOLERANCE:
        raise InfeasibleError
    return np.asarray(residual[:-1] * (unit / -residual[-1]))
