"""Competing hazards against Aalen and Johansen, the truth, Cox and LightGBM."""

import warnings

import numpy as np
import polars as pl
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import log_loss
from sksurv.metrics import concordance_index_censored

import stumprank as sr
from benches import THREADS, tools
from benches.harness import Row, comparison, in_fresh_process, peak_growth, speedup, timed
from tests.support import lifetimes
from tests.support.data import read_set

AUTO = {"duration": "exit_age", "entry": "entry_age", "censored": "censored"}
MORTGAGE = {"period": "age", "validation_group": "id"}


def split(frame):
    return frame.filter(pl.col("id") % 5 != 0), frame.filter(pl.col("id") % 5 == 0)


def mortgages():
    panel = read_set("broad/mortgage_panel")
    return split(panel.with_columns(age=pl.col("time") - pl.col("orig_time")))


def fitted(frame, label, how, **arguments):
    with warnings.catch_warnings(action="ignore", category=sr.DataWarning):
        return sr.AdditiveHazard(n_jobs=THREADS, **arguments).fit(frame, label, **how)


def last_step(hazard, loans, horizon, cause, **options):
    with warnings.catch_warnings(action="ignore", category=sr.DataWarning):
        curve = hazard.predict_curve(loans, horizon, **options)
    return curve.filter(step=horizon)[cause].to_numpy()


@comparison
def hazard_accuracy():
    loans = read_set("broad/auto_loans")
    times = loans["entry_age", "exit_age", "exit"]
    with warnings.catch_warnings(action="ignore", category=sr.DataWarning):
        curve = fitted(times, "exit", AUTO).predict_curve(loans["id",][:1], 70)
    for cause in ("default", "prepaid"):
        theirs = lifetimes.aalen_johansen(*times, cause, "censored", range(1, 71))
        gap = np.abs(curve[cause].to_numpy() - theirs).max()
        measure = f"auto_loans, no features: largest gap in {cause}"
        yield Row(
            measure, f"{curve[cause][-1]:.4f}", f"Aalen-Johansen {theirs[-1]:.4f}", gap, None, 0.005
        )

    train, test = split(loans)
    features = test.drop("id", *times.columns)
    risk = last_step(fitted(train, "exit", AUTO), features, 72, "default")
    design = loans.select(features.columns).to_dummies(["risk_cat", "bond"], drop_first=True)
    design = design.select((pl.all() - pl.all().mean()) / pl.all().std()).with_columns(loans["id"])
    known, new = (each.drop("id").to_numpy() for each in split(design))
    # To statsmodels, a loan is at risk at its entry too.
    entry, duration, exits = (train[name].to_numpy() for name in times.columns)
    cox = sm.PHReg(duration, known, exits == "default", entry + 0.5)
    outcome = test["exit_age"], test["exit"] == "default"
    ours, theirs = (
        sr.metrics.concordance(*outcome, each, entry=test["entry_age"]).value
        for each in (risk, new @ cox.fit().params)
    )
    yield Row(
        "auto_loans: concordance of default", f"{ours:.4f}", f"Cox {theirs:.4f}", ours - theirs, 0
    )
    ours = sr.metrics.concordance(*outcome, risk).value
    theirs = concordance_index_censored(*(e.to_numpy() for e in outcome[::-1]), risk, tied_tol=0)[0]
    against = f"scikit-survival {theirs:.6f}"
    yield Row(
        "the same without entry: gap", f"{ours:.6f}", against, abs(ours - theirs), None, 1e-12
    )

    train, test = mortgages()
    chances = fitted(train, "status_time", MORTGAGE).predict_probability(test)
    for code, cause, plain in ((1, "default", 0.1082), (2, "payoff", 0.1690)):
        loss = log_loss(test["status_time"] == code, chances[str(code)])
        against = f"AdditiveClassifier {plain:.4f}"
        yield Row(
            f"mortgage_panel: log loss of {cause}",
            f"{loss:.4f}",
            against,
            loss - plain,
            None,
            0.0005,
        )


@comparison
def lifetime_pd():
    """The mean relative error, over five books of 20,000 loans. Unemployment was 4 to 8."""
    new, errors = lifetimes.applicants(5000, np.random.default_rng(99)), []
    for seed in range(5):
        panel, how = (
            lifetimes.simulated(20_000, seed)[0],
            {"period": "age", "validation_group": "loan"},
        )
        hazard = fitted(panel, "status", how, linear=["jobless"])
        loans = lifetimes.simulated(20_000, seed, cycle=0)[1]
        steady = fitted(loans, "status", {"duration": "age", "entry": "entry"})
        found = [(last_step(steady, new, lifetimes.TERM, "1"), 6)]
        for jobless in (6, 13):
            scenario = {"jobless": [jobless] * lifetimes.TERM}
            found.append((last_step(hazard, new, lifetimes.TERM, "1", scenario=scenario), jobless))
        errors.append(
            [np.abs(pd / lifetimes.true_lifetime_pd(new, u) - 1).mean() for pd, u in found]
        )
    cases = {"a row a loan": 0.08, "a panel": 0.08, "a panel, at unemployment of 13": 0.12}
    for (case, most), own in zip(cases.items(), np.transpose(errors), strict=True):
        spread = f"{own.min():.1%} to {own.max():.1%}"
        yield Row(f"lifetime PD's error, {case}", spread, "the truth", own.mean(), None, most)


def boosted(panel, label, causes, features):
    fold = panel["id"].to_numpy() // 5 % 3
    by_loan = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
    for cause in causes:
        tools.lightgbm(panel[features], (panel[label] == cause).to_numpy(), folds=by_loan)


@comparison
def hazard_speed():
    loans = split(read_set("broad/auto_loans"))[0]
    ours, hazard = timed(lambda: fitted(loans, "exit", AUTO), 2)
    ages = pl.int_ranges(pl.col("entry_age") + 1, pl.col("exit_age") + 1)
    panel = loans.with_columns(age=ages).explode("age")
    panel = panel.with_columns(
        pl.when(pl.col("age") == pl.col("exit_age")).then("exit").otherwise(pl.lit(""))
    )
    features = ["age", *(name for name in hazard.model_.features if name != "exit_age")]
    theirs, _ = timed(lambda: boosted(panel, "exit", hazard.models_, features))
    yield speedup(f"auto_loans, {panel.height:,} periods, two causes", ours, "LightGBM", theirs, 10)

    panel = mortgages()[0]
    ours, hazard = timed(lambda: fitted(panel, "status_time", MORTGAGE), 3)
    theirs, _ = timed(lambda: boosted(panel, "status_time", hazard.models_, hazard.model_.features))
    yield speedup(
        f"mortgage_panel, {panel.height:,} periods, two causes", ours, "LightGBM", theirs, 10
    )


def streamed_loss(loans):
    panel = lifetimes.simulated(3000)[0]
    hazard = fitted(
        panel, "status", {"period": "age", "validation_group": "loan"}, linear=["jobless"]
    )
    book = lifetimes.applicants(loans, np.random.default_rng(0)).with_columns(
        age=pl.int_range(loans) % 50
    )
    curve = hazard.predict_curve(book.lazy(), 360, scenario={"jobless": np.linspace(6, 9, 360)})
    seconds, peak = timed(lambda: peak_growth(lambda: sr.expected_loss(curve, cause=1, rate=0.05)))
    return seconds, peak


@comparison
def curves_memory():
    seconds, peak = in_fresh_process(streamed_loss, 1_000_000)
    measure = "GB for the curves and losses of 1,000,000 loans over 360 steps"
    yield Row(measure, f"{seconds:.0f} s", "", peak / 1e9, None, 2)


@comparison
def slopes():
    """Five columns: two that are nearly alike, a lognormal, a Cauchy and a rare flag."""
    rng, rows = np.random.default_rng(0), 100_000
    normal, noise = rng.normal(size=(2, rows))
    tails = rng.lognormal(0, 2, rows), rng.standard_cauchy(rows)
    X = np.column_stack([normal, normal + 0.1 * noise, *tails, rng.random(rows) < 0.02])
    score = X @ [1, -0.5, 0.3, -0.2, 1] - 2
    for estimator, y, family in (
        (sr.AdditiveClassifier, rng.random(rows) < expit(score), sm.families.Binomial()),
        (sr.AdditiveRegressor, score + rng.normal(size=rows), sm.families.Gaussian()),
    ):
        table = estimator(linear=range(5), n_jobs=THREADS).fit(X, y).model_.table()
        with np.errstate(over="ignore"):
            theirs = sm.GLM(y, sm.add_constant(X), family).fit()
        gaps = (table["slope"].drop_nulls().to_numpy() - theirs.params[1:]) / theirs.bse[1:]
        measure = f"{estimator.__name__}: largest gap in a slope, in standard errors"
        yield Row(measure, "", "statsmodels", np.abs(gaps).max(), None, 0.25)


@comparison
def concordance():
    rng = np.random.default_rng(0)

    def lives(rows):
        risk, entry = rng.normal(size=rows), rng.integers(0, 12, rows)
        ends, stops = (rng.geometric(chance, rows) for chance in (expit(risk - 4), 0.02))
        return entry + np.minimum(ends, stops), ends <= stops, risk, entry

    duration, event, risk, _ = lives(20_000)
    ours, _ = timed(lambda: sr.metrics.concordance(duration, event, risk), 3)
    theirs, _ = timed(lambda: concordance_index_censored(event, duration, risk))
    yield speedup("20,000 rows", ours, "scikit-survival", theirs, None)
    *many, entry = lives(1_000_000)
    seconds, truth = timed(lambda: sr.metrics.concordance(*many, entry=entry).value)
    yield Row("seconds for 1,000,000 rows with late entry", "", "", seconds)
    found = (sr.metrics.concordance(*own[:3], entry=own[3]) for own in map(lives, [200] * 2000))
    share = np.mean([each.low <= truth <= each.high for each in found])
    yield Row("coverage of the 95% interval, 200 rows", "", "2,000 samples", share, 0.93)
