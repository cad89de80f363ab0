"""Small seeded samples with heavy ties, for comparing the metrics with brute force."""

import numpy as np


def tied_sample(seed, grades=2, rows=24):
    """Lists of labels, two scores and weights. Even seeds have weights, of which some are zero."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, grades, rows)
    y[:6] = [0, 1] * 3
    step = rng.choice([1, 0.25, 1e-3])
    a, b = np.round((y / grades + rng.standard_normal((2, rows))) / step) * step
    weight = rng.choice([0, 0.25, 1, 1.5, 4], rows)
    weight[:6] = [1, 2, 0.5, 1, 1, 3]
    return y.tolist(), a.tolist(), b.tolist(), None if seed % 2 else weight.tolist()


def counted_sample(seed, grades=2):
    """Labels and two scores with a count for each row, and the same with the rows repeated."""
    columns = np.array(tied_sample(seed, grades, rows=60)[:3])
    counts = np.random.default_rng(seed).integers(0, 4, 60)
    return columns, counts, np.repeat(columns, counts, axis=1)
