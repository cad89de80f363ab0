"""Counts and groups: against expanded rows, statsmodels and sums written out by hand."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from polars.testing import assert_frame_equal
from scipy.stats import chi2_contingency

import stumprank as sr
from stumprank import metrics
from stumprank.metrics._cases import Cases
from stumprank.metrics._credit.means import Linearised
from stumprank.metrics._credit.rates import Rates
from stumprank.metrics._credit.stability import independent, share_noise, shift_p_value


def book(rows=900, loans=150):
    rng = np.random.default_rng(0)
    loan = rng.integers(loans, size=rows)
    risk = rng.normal(size=loans)[loan] + rng.normal(size=rows) / 2
    a, b = ((risk + rng.normal(size=loans)[loan]).round(1) for _ in range(2))
    return pl.DataFrame(
        {
            "y": risk > 0.7,
            "grade": risk.round(),
            "a": a,
            "b": b,
            "pd": 1 / (1 + np.exp(1 - a)),
            "weight": rng.uniform(0.2, 3, rows),
            "counts": rng.integers(5, size=rows),
            "validation_group": loan,
        }
    )


BOOK = book()


def summarised(label):
    def summary(rows, **design):
        found = metrics.summary(rows, label, "a", top=0.3, by=pl.col("b") > 0, **design)
        return found.drop("note")

    return summary


def on(function, *columns, **options):
    return lambda rows, **design: function(*rows[list(columns)], **options, **design)


def variances(*columns, **design):
    found = metrics.hoeffding_decomposition(*columns, **design)
    return found.risk, found.variance, found.linear_variance


STATISTICS = {
    "auc": on(metrics.auc_interval, "y", "a"),
    "local auc": on(metrics.auc_interval, "y", "a", top=0.3),
    "two aucs": on(metrics.compare_auc, "y", "a", "b"),
    "two local aucs": on(metrics.compare_auc, "y", "a", "b", top=0.3),
    "risk": on(metrics.ranking_risk_interval, "grade", "a"),
    "local risk": on(metrics.ranking_risk_interval, "grade", "a", top=0.3),
    "two risks": on(metrics.compare_ranking_risk, "grade", "a", "b"),
}
TABLES = {
    "hoeffding": on(variances, "grade", "a"),
    "jeffreys": on(metrics.calibration_table, "y", "pd"),
    "binomial": on(metrics.calibration_table, "y", "pd", test="binomial"),
    "swaps": on(metrics.swap_set, "y", "a", "b", accept=0.6),
    "binary summary": summarised("y"),
    "graded summary": summarised("grade"),
}
EVERY = STATISTICS | TABLES


def assert_same(found, wanted):
    if isinstance(found, pl.DataFrame):
        assert_frame_equal(found, wanted, rel_tol=1e-7)
    else:
        assert tuple(found) == pytest.approx(tuple(wanted), rel=1e-9)


def expanded(rows):
    return rows[np.repeat(np.arange(rows.height), rows["counts"])]


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize(
    "others", [[], ["weight"], ["validation_group"], ["weight", "validation_group"]]
)
def test_counts_give_the_result_of_the_expanded_rows(name, others):
    long = expanded(BOOK)
    found = EVERY[name](BOOK, **BOOK[["counts", *others]].to_dict())
    assert_same(found, EVERY[name](long, **{role: long[role] for role in others}))


@pytest.mark.parametrize("estimator", ["u", "split"])
def test_counts_expand_the_rows_of_a_weighted_ranking_risk(estimator):
    risk = on(metrics.ranking_risk, "grade", "a", estimator=estimator)
    long = expanded(BOOK)
    found = risk(BOOK, weight=BOOK["weight"], counts=BOOK["counts"])
    assert found == pytest.approx(risk(long, weight=long["weight"]))


def test_counts_expand_the_rows_of_a_psi():
    long, shifted = expanded(BOOK), pl.col("b").abs()
    found = metrics.psi(
        BOOK["a"], BOOK.select(shifted), counts=BOOK["counts"], reference_counts=BOOK["counts"]
    )
    assert found == pytest.approx(metrics.psi(long["a"], long.select(shifted)))


@pytest.mark.parametrize("name", EVERY)
def test_groups_of_one_row_and_false_change_nothing(name):
    plain = EVERY[name](BOOK)
    assert_same(EVERY[name](BOOK, validation_group=[f"loan {k}" for k in range(900)]), plain)
    assert_same(EVERY[name](BOOK, weight=False, counts=False, validation_group=False), plain)


@pytest.mark.parametrize("name", STATISTICS)
def test_copies_of_each_row_do_not_narrow_an_interval(name):
    copies = pl.concat([BOOK.with_row_index()] * 12)
    once, often = STATISTICS[name](BOOK), STATISTICS[name](copies, validation_group=copies["index"])
    assert often.stderr == pytest.approx(once.stderr, rel=0.01)


def test_copies_of_each_row_leave_a_backtest_as_it_was():
    copies, shown = pl.concat([BOOK.with_row_index()] * 12), ["low", "high", "p_value"]
    often = TABLES["jeffreys"](copies, validation_group=copies["index"])
    assert_same(often[shown], TABLES["jeffreys"](BOOK)[shown])


@pytest.mark.parametrize("weighted", [False, True])
def test_clustered_errors_of_means_and_rates_are_those_of_statsmodels(weighted):
    weights = BOOK["weight"].to_numpy() if weighted else np.ones(BOOK.height)
    groups, side = BOOK["validation_group"].to_numpy(), (BOOK["b"] > 0).to_numpy().astype(int)
    cases = Cases.of(BOOK.height, weights if weighted else None, None, groups)
    y, amounts = BOOK["y"].to_numpy().astype(float), np.exp(BOOK["a"].to_numpy())

    def theirs(values, rows):
        model = sm.WLS(values[rows], np.ones(rows.sum()), weights[rows])
        return model.fit(cov_type="cluster", cov_kwds={"groups": groups[rows]}).bse[0]

    assert Rates.of(side, 2, y, cases).stderr == pytest.approx(
        [theirs(y, side == k) for k in (0, 1)]
    )
    by_side = cases.cells(side, 2).mean(amounts)[1].stderr
    assert by_side == pytest.approx([theirs(amounts, side == k) for k in (0, 1)])
    whole = Linearised.mean(amounts, cases).measured.stderr
    assert whole == pytest.approx(theirs(amounts, side >= 0))


def test_the_correlation_of_two_rates_is_that_of_statsmodels():
    groups, side = BOOK["validation_group"].to_numpy(), np.arange(BOOK.height) % 3
    y, weights = BOOK["y"].to_numpy().astype(float), BOOK["weight"].to_numpy()
    fitted = sm.WLS(y, np.eye(3)[side], weights).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    found = Cases.of(len(y), weights, None, groups).cells(side, 3).correlations(y, 1)
    assert found == pytest.approx(fitted.cov_params()[1] / fitted.bse / fitted.bse[1])


def test_the_clustered_error_of_the_auc_is_obuchowskis():
    rng, loans = np.random.default_rng(1), 40
    y, loan = np.tile([True, True, False, False, False], loans), np.arange(5 * loans) // 5
    score = (y * rng.normal(1, 1, loans)[loan] + rng.normal(size=loans)[loan]).round(1)
    wins = (1 + np.sign(score[y][:, None] - score[~y])) / 2
    first = np.bincount(loan[y], wins.mean(axis=1) - wins.mean()) / y.sum()
    second = np.bincount(loan[~y], wins.mean(axis=0) - wins.mean()) / (~y).sum()
    variance = (first @ first + second @ second + 2 * first @ second) * loans / (loans - 1)
    assert metrics.auc_interval(y, score, validation_group=loan).stderr ** 2 == pytest.approx(
        variance
    )


@pytest.mark.parametrize("name", ["auc", "two aucs", "risk", "two risks"])
def test_a_clustered_error_is_near_the_jackknifes_over_groups(name):
    statistic, loans = STATISTICS[name], BOOK["validation_group"].unique()
    others = (BOOK.filter(pl.col("validation_group") != loan) for loan in loans)
    values = [statistic(rows, weight=rows["weight"])[0] for rows in others]
    found = statistic(BOOK, **BOOK["weight", "validation_group"].to_dict())
    assert found.stderr == pytest.approx(np.std(values) * np.sqrt(len(loans) - 1), rel=0.04)


def test_a_backtest_goes_by_what_the_predictions_leave_unexplained():
    """The loans differ widely, but given its chance each month is a fresh draw."""
    rng, loan = np.random.default_rng(0), np.arange(24_000) // 24
    chance = rng.choice([0.01, 0.3], 1000)[loan]
    test = partial(
        metrics.calibration_table, rng.random(len(loan)) < chance, chance * 0.95, grade=0 * loan
    )
    grouped, plain = test(validation_group=loan).row(0, named=True), test().row(0, named=True)
    assert grouped["high"] - grouped["low"] > 2 * (plain["high"] - plain["low"])
    assert grouped["p_value"] == pytest.approx(plain["p_value"], rel=0.5)


def test_a_rate_with_no_events_or_one_group_counts_each_group_once():
    y, groups = np.zeros(240), np.arange(240) // 24
    for bins, index in ((1, 0 * groups), (10, groups)):
        found = Rates.of(index, bins, y, Cases(240, groups=groups)).interval()[1]
        assert found == pytest.approx(Rates.of(index[::24], bins, y[::24], Cases(10)).interval()[1])


def test_the_test_of_a_shift_is_the_g_test():
    table = np.array([[30.0, 50, 20], [45, 40, 35]])
    wanted = chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert shift_p_value(table, [*map(independent, table.sum(axis=1))]) == pytest.approx(wanted)


def test_groups_shrink_a_sample_of_shares_only_as_far_as_their_rows_agree():
    rng, group = np.random.default_rng(0), np.arange(40_000) // 100
    period, cases = group % 2, Cases(len(group), groups=group)
    slots = np.where(period, rng.integers(5, size=400)[group], rng.integers(5, size=len(group)))
    apart, alike, empty = (1 / each for each in share_noise(cases, slots, period, 3))
    assert 14_000 < apart.min() <= apart.max() <= 20_000
    assert (alike, empty) == (pytest.approx([199] * 4), 0)


@pytest.mark.parametrize("groups", [12, 200])
def test_the_test_of_a_shift_holds_its_level_on_a_panel(groups):
    rng, cases = np.random.default_rng(0), Cases(groups * 20, groups=np.arange(groups * 20) // 20)

    def p_value():
        values = rng.normal(size=(2, groups, 1)) + 0.7 * rng.normal(size=(2, groups, 20))
        slots = np.searchsorted(np.linspace(-1.5, 1.5, 9), values.reshape(2, -1))
        masses = np.array([np.bincount(each, minlength=10) for each in slots])
        return shift_p_value(masses, [share_noise(cases, each)[0] for each in slots])

    assert 0.06 < np.mean([p_value() < 0.1 for _ in range(400)]) < 0.14


@pytest.mark.parametrize(
    ("draw", "least"),
    [
        (lambda rng, n: rng.lognormal(-1.125, 1.5, n), 0.93),
        (lambda rng, n: 1 + rng.standard_t(3, n), 0.94),
    ],
    ids=["skewed", "symmetric"],
)
def test_intervals_for_a_heavy_tailed_mean_cover_it(draw, least):
    rows, books = 200, 4000
    cells = Cases(rows * books).cells(np.arange(rows * books) // rows, books)
    means, spread = cells.mean(draw(np.random.default_rng(0), rows * books))
    low, high = spread.interval(means)
    assert least <= np.mean((low <= 1) & (high >= 1)) <= 0.97
    assert spread.p_value(means - low) == pytest.approx(0.025)
    assert spread.p_value(means - high) == pytest.approx(0.975)


@pytest.mark.parametrize("name", STATISTICS)
def test_few_groups_are_noted_and_one_is_refused(name):
    with pytest.warns(sr.DataWarning, match="only . validation groups"):
        STATISTICS[name](BOOK, validation_group=BOOK["validation_group"] % 6)
    with pytest.raises(sr.InputError, match="two validation groups"):
        STATISTICS[name](BOOK, validation_group=[7] * BOOK.height)


@pytest.mark.parametrize("name", sorted(set(EVERY) - {"binary summary", "graded summary"}))
def test_bad_counts_and_groups_are_refused(name):
    ones = [1] * (BOOK.height - 1)
    for design, message in [
        ({"counts": [*ones, -1]}, "whole numbers.*row 899"),
        ({"counts": [*ones, 0.5]}, "whole numbers.*row 899"),
        ({"counts": [*ones, np.inf]}, "whole numbers.*row 899"),
        ({"counts": [*ones, None]}, "counts have 1 null"),
        ({"counts": ones}, "899 values for 900 rows"),
        ({"counts": [0] * BOOK.height}, "every count is zero"),
        ({"counts": "counts"}, "a value for each row"),
        ({"validation_group": True}, "a value for each row"),
        ({"validation_group": [*ones, None]}, "validation groups have 1 null"),
        ({"validation_group": ones}, "899 values for 900 rows"),
    ]:
        with pytest.raises(sr.InputError, match=message):
            EVERY[name](BOOK, **design)


def test_counts_cannot_be_given_twice():
    with pytest.raises(sr.InputError, match="give only counts"):
        STATISTICS["auc"](BOOK, weight_kind="frequency", **BOOK["weight", "counts"].to_dict())


@pytest.mark.parametrize("sampled", ["goods", "risky applicants"])
def test_a_weighted_backtest_holds_its_level_where_predictions_differ_widely(sampled):
    rng, books, applicants = np.random.default_rng(0), 1000, 6000
    chance = 1 / (1 + np.exp(rng.normal(2.8, 1.3, books * applicants)))
    y = rng.random(len(chance)) < chance
    share = np.where(y, 1, 0.1) if sampled == "goods" else np.where(chance > 0.15, 0.1, 0.5)
    kept = np.flatnonzero(rng.random(len(y)) < share)
    found = metrics.calibration_table(
        y[kept], chance[kept], grade=kept // applicants, weight=1 / share[kept]
    )
    assert 0.03 <= ((found["p_value"] - 0.5).abs() > 0.475).mean() <= 0.07
