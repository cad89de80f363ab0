"""Saved models of every kind, the rows that they score, and what they gave when they were saved.

`python -m tests.compatibility.samples` writes those that are absent. It never replaces one: an
old file that stops working is the fault that they exist to catch.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import stumprank as sr
from stumprank._spec.link import Link
from tests.support.estimators import mixed
from tests.support.subjects import rules

FOLDER = Path(__file__).parent / "format-1"

_BINS = {"special": {"count": [0]}, "max_bins": 6}
_BLENDED = ["chance", "flag"]
_FITS = {
    "additive": lambda d: sr.AdditiveClassifier(radius=6, label_smoothing=0.05, **_BINS).fit(*d),
    "top": lambda d: sr.AdditiveRanker(radius=3, top=0.2, **_BINS).fit(*d),
    "trees": lambda d: sr.BoostingClassifier(n_rounds=4, max_leaves=6, **_BINS).fit(*d),
    "hyperplanes": lambda d: sr.BoostingClassifier(base="hyperplane", n_rounds=3).fit(*d),
    "boxes": lambda d: sr.BoostingRanker(base="box", n_rounds=3).fit(*d),
    "balls": lambda d: sr.BoostingClassifier(algorithm="adaboost", base="ball", n_rounds=3).fit(*d),
    "linear": lambda d: sr.SVMRanker().fit(*d),
    "rbf": lambda d: sr.SVMRanker(kernel="rbf", n_components=5).fit(*d),
    "blend": lambda d: sr.MirrorAveragingClassifier(pool="probabilities").fit(d[0][_BLENDED], d[1]),
    "scorecard": lambda d: sr.fit_scorecard(*d, bad=1, radius=6, **_BINS),
}
KINDS = list(_FITS)

_GRIDS = {"interactions": [("count", "colour"), ("size", "day")], "radius": 6, **_BINS}


def _regress(loss, X, y):
    return sr.AdditiveRegressor(loss=loss, radius=3, **_BINS).fit(X, 0.1 + 0.8 * y)


_FITS_2 = {
    "grids": lambda d: sr.AdditiveClassifier(**_GRIDS).fit(*d),
    "sparse": lambda d: sr.AdditiveClassifier(interactions=[("role", "door")]).fit(
        _with_more(d[0]).select("role", "door"), d[1]
    ),
    "offset": lambda d: sr.AdditiveClassifier(radius=3, **_BINS).fit(
        _with_more(d[0]).drop("role", "door"), d[1], offset="prior"
    ),
    "identity_link": lambda d: _regress("squared", *d),
    "log_link": lambda d: _regress("tweedie", *d),
    "logit_link": lambda d: _regress("logit", *d),
    "grid_scorecard": lambda d: sr.fit_scorecard(*d, bad=1, **_GRIDS),
}


def _as_written(X):
    """Amounts as text, and labels in other spellings."""
    colour = pl.when(pl.col("count") > 3).then(pl.col("colour").str.to_uppercase() + " ")
    amounts = pl.format("€{}", (pl.col("size").fill_nan(None).clip(-9, 9) * 9).round(2))
    return X.with_columns(colour=colour.otherwise("colour"), price=amounts)


def _with_base_rate(data):
    """The link that a fit for the top may end with."""
    model = sr.AdditiveClassifier(radius=3, **_BINS).fit(*data).model_
    about = replace(model._about, link=Link(1.5, -0.25, base_rate=0.11))
    return sr.Model(model._features, model._body, about)


_FITS_3 = {
    "lenient": lambda d: sr.AdditiveClassifier(radius=6, **_BINS).fit(
        d[0].select("size", "count", "colour", _as_written(d[0])["price"]), d[1]
    ),
    "lenient_scorecard": lambda d: sr.fit_scorecard(*d, bad=1, radius=6, **_BINS),
    "floor": lambda d: sr.AdditiveRegressor(radius=3, **_BINS).fit(*d),
    "base_rate": _with_base_rate,
}


def _with_rules(data):
    """Random ones, over a column of every type."""
    model = sr.AdditiveClassifier(radius=6, **_BINS).fit(*data).model_
    body = replace(model._body, rules=tuple(rules(model._features, 20)))
    return sr.Model(model._features, body, model._about)


_FITS_4 = {
    "rules": _with_rules,
    "rule_scorecard": lambda d: sr.Scorecard.from_model(_with_rules(d)),
    "slopes": lambda d: sr.AdditiveClassifier(
        linear=["count", "chance"], special={"count": [0]}
    ).fit(*d),
    "offset_scorecard": lambda d: sr.fit_scorecard(
        _with_more(d[0]).drop("role", "door"), d[1], bad=1, offset="prior", radius=6, **_BINS
    ),
}
_FORMATS = (_FITS, _FITS_2, _FITS_3, _FITS_4)
VERSIONS = {kind: at for at, fits in enumerate(_FORMATS, 1) for kind in fits}


def _draw(rows, seed):
    """A column of every type of feature, each with nulls and a bearing on the label."""
    rng, frame = np.random.default_rng(seed), mixed(rows, seed)

    def ticks(unit):
        return pl.Series(rng.integers(0, 10, rows) + 3 * frame["y"].to_numpy()) * unit

    X = frame.drop("y").with_columns(
        flag=ticks(1) > 6,
        chance=ticks(1) / 13,
        day=(ticks(30) + 19_000).cast(pl.Date),
        moment=ticks(10**14 + 1).cast(pl.Datetime("us")),
        instant=ticks(10**14).cast(pl.Datetime("us", "UTC")),
        waited=ticks(10**6).cast(pl.Duration("us")),
        hour=ticks(3600 * 10**9).cast(pl.Time),
    )
    gaps = (pl.when(pl.Series(rng.random(rows) > 0.1)).then(name) for name in X.columns)
    return X.select(gaps), frame["y"]


def _with_more(X):
    """An offset, and two columns with many labels."""
    row = pl.int_range(pl.len())
    labels = {"role": pl.format("r{}", row % 70), "door": pl.format("d{}", row // 2 % 105)}
    return X.with_columns(prior=row % 7 / 4 - 1, **labels)


def path_of(kind, suffix="json"):
    return FOLDER.with_name(f"format-{VERSIONS[kind]}") / f"{kind}.{suffix}"


def read_rows():
    return pl.read_parquet(FOLDER / "rows.parquet")


def results(kind, rows):
    """What the saved file gives now."""
    if kind in _FITS_2:
        # Reversed, the doors make pairs that the sparse table does not list.
        rows = pl.concat(
            [_with_more(rows), _with_more(rows).with_columns(pl.col("door").reverse())]
        )
    if kind in _FITS_4:
        rows = _with_more(rows)
    if kind in _FITS_3:
        rows = _as_written(rows)
    if kind.endswith("scorecard"):
        card = sr.Scorecard.load(path_of(kind))
        columns = [card.points(rows), card.predict_probability(rows), *card.reasons(rows, n=1)]
    else:
        model = sr.load(path_of(kind))
        columns = [model.predict_score(rows)]
        if model._about.link:
            means = model.predict if model._about.regression else model.predict_probability
            columns.append(means(rows))
    return {column.name: column.to_list() for column in columns}


def write_absent():
    for kind in VERSIONS:
        path_of(kind).parent.mkdir(exist_ok=True)
    if not (FOLDER / "rows.parquet").exists():
        rows = _draw(24, seed=1)[0]
        odd = {
            "size": pl.Series([np.inf, -np.inf, np.nan], dtype=pl.Float32),
            "colour": pl.lit("new"),
        }
        pl.concat([rows, rows.head(3).with_columns(**odd)]).write_parquet(FOLDER / "rows.parquet")
    for kind, fit in (each for fits in _FORMATS for each in fits.items()):
        if not path_of(kind).exists():
            fit(_draw(600, seed=0)).save(path_of(kind))
            expected = json.dumps(results(kind, read_rows()))
            path_of(kind, "expected.json").write_text(expected + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_absent()
