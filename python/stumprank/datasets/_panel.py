"""Synthetic loans, month by month."""

import numpy as np
import polars as pl

from stumprank._data.vectors import Floats
from stumprank.datasets._draws import generator, logistic

# The months observed, those before them in which loans were made too, and a loan's term.
MONTHS, EARLIER, TERM = 96, 24, 60
_FIRST_MONTH = np.datetime64("2017-01")
# Each purpose's share of the loans, and its effect on the log-odds of default.
_PURPOSES = {"car": (0.4, -0.3), "consolidation": (0.45, 0.1), "business": (0.15, 0.6)}
_STATUSES = ["open", "default", "payoff"]


def make_loan_panel(n: int, *, seed: int = 0) -> pl.DataFrame:
    """A row for each of `n` five-year loans and each month from 2017 to 2024 in which it is open.

    Some were made before 2017 and so enter late, and some are still open at the end. About one
    in eight defaults.

    | column | holds |
    |---|---|
    | `loan`, `month`, `age` | the loan's id, the month as a date, and the loan's months so far |
    | `credit_score`, `debt_to_income`, `purpose`, `amount` | as at the application |
    | `balance` | what is owed, which falls evenly to nothing after 60 months |
    | `unemployment` | in percent, the same for all loans; its effect on the log-odds is linear |
    | `status` | `open`; or in a loan's last row `default` or `payoff`, which includes maturity |

    Args:
        n: The number of loans. A few end before 2017, and have no row.
        seed: Fixes the loans.

    Examples:
        >>> import stumprank as sr
        >>> sr.datasets.make_loan_panel(100)["status"].unique().sort().to_list()
        ['default', 'open', 'payoff']
    """
    rng = generator(n, seed)
    shares, effects = np.array(list(_PURPOSES.values())).T
    purpose = rng.choice(len(shares), n, p=shares)
    score = np.clip(np.round(rng.normal(690, 55, n)), 450, 850)
    burden = np.round(logistic(-0.9 - (score - 690) / 200 + rng.normal(0, 0.5, n)), 2)
    amount = np.round(rng.lognormal(9.5, 0.5, n), -2)
    ages = np.arange(1, TERM + 1)
    months = rng.integers(-EARLIER, MONTHS, n)[:, None] + ages - 1
    jobless = _unemployment(months)

    risk = -1.1 * np.tanh((score - 690) / 80) + 3 * np.maximum(burden - 0.3, 0) + effects[purpose]
    seasoning = -1.5 * np.exp(-ages / 5) - 0.012 * ages
    default = logistic(-5.5 + risk[:, None] + seasoning + 0.22 * (jobless - 6))
    payoff = logistic(-4.7 + (score[:, None] - 690) / 200 + 0.02 * ages - 0.1 * (jobless - 6))
    draws = rng.random(months.shape)
    status = np.where(
        draws < default, 1, np.where((draws < default + payoff) | (ages == TERM), 2, 0)
    )
    has_ended = np.cumsum(status, axis=1) > status
    loan, at = np.nonzero(~has_ended & (months >= 0) & (months < MONTHS))
    columns = {
        "loan": loan + 1,
        "month": (_FIRST_MONTH + months[loan, at]).astype("datetime64[D]"),
        "age": ages[at],
        "credit_score": score[loan].astype(np.int64),
        "debt_to_income": burden[loan],
        "purpose": pl.Series(list(_PURPOSES)).gather(purpose[loan]),
        "amount": amount[loan],
        "balance": np.round(amount[loan] * (1 - at / TERM), 2),
        "unemployment": jobless[loan, at],
        "status": pl.Series(_STATUSES).gather(status[loan, at]),
    }
    return pl.DataFrame(columns)


def _unemployment(months: np.ndarray) -> Floats:
    """A slow cycle, and one recession."""
    cycle = 5 + 0.8 * np.cos(months / 9) + 3.5 * np.exp(-(((months - 44) / 9) ** 2))
    return np.asarray(np.round(cycle, 1))
