"""How often a bin's score ± 1.96 `stderr` covers the truth, both measured from their means."""

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import stumprank as sr

GROUP_ROWS = 6
LEVELS = np.array([0.5, -0.4, 0.0, 0.2, -0.1, 0.3])
# Of a uniform value. The first two are correlated, and `wave` alone varies within a group.
CURVES = {
    "slope": lambda x: 1.5 * x,
    "bowl": lambda x: 4 * (x - 0.5) ** 2,
    "step": lambda x: 0.7 * (x > 0.3),
    "noise": lambda x: 0 * x,
    "wave": lambda x: 0.5 * np.sin(6 * x),
}
DESIGNS = ("plain", "weights", "counts", "groups", "labels", "regression", "radius")


def draw(design: str, rows: int, rng: np.random.Generator):
    """A frame, each feature's true part in its rows' scores, and the fit's arguments."""
    group = np.arange(rows) // (GROUP_ROWS if design == "groups" else 1)
    normal = {name: rng.normal(size=rows)[group] for name in CURVES}
    normal["bowl"] = 0.7 * normal["slope"] + 0.51**0.5 * normal["bowl"]
    normal["wave"] = rng.normal(size=rows)
    columns = {name: ndtr(values) for name, values in normal.items()}
    if design == "counts":
        columns = {name: np.floor(3 * values) / 3 for name, values in columns.items()}
    parts = {name: CURVES[name](values) for name, values in columns.items()}
    effects = rng.normal(0, 0.4, 300) if design == "labels" else LEVELS
    level = rng.integers(0, len(effects), rows)[group]
    columns["kind"], parts["kind"] = np.char.add("k", level.astype(str)), effects[level]
    score = sum(parts.values()) - 2.5
    luck = rng.normal(size=rows)
    if design == "groups":
        luck = 0.8 * rng.normal(size=rows)[group] + 0.6 * luck
    label = 10 * (score + luck) if design == "regression" else ndtr(luck) < expit(score)
    frame = pl.DataFrame(columns | {"label": label})
    truth = pl.DataFrame(parts) * (10 if design == "regression" else 1)
    if design == "weights":
        chance = np.where(label, 1, np.where(columns["step"] < 0.5, 0.2, 0.5))
        kept = rng.random(rows) < chance
        frame = frame.with_columns(weight=1 / chance).filter(kept)
        return frame, truth.filter(kept), {"sample_weight": "weight"}
    if design == "counts":
        both = frame.with_columns(truth=truth.to_struct()).group_by(
            frame.columns, maintain_order=True
        )
        both = both.agg(pl.col("truth").first(), weight=pl.len())
        return both.drop("truth"), both["truth"].struct.unnest(), {"counts": "weight"}
    if design == "groups":
        return frame.with_columns(group=group), truth, {"validation_group": "group"}
    return frame, truth, {}


def coverage(design: str, rows: int, repeats: int) -> dict[str, float]:
    """By feature, and for `"table"` over all the lines of each table."""
    rng, covered = np.random.default_rng(0), {}
    for _ in range(repeats):
        frame, truth, arguments = draw(design, rows, rng)
        kind = sr.AdditiveRegressor if design == "regression" else sr.AdditiveClassifier
        estimator = kind(radius=3.0 if design == "radius" else "auto", n_jobs=1)
        table = estimator.fit(frame, "label", **arguments).model_.table(stderr=True)
        weights = frame["weight"].to_numpy() if "weight" in frame else np.ones(frame.height)
        hits = []
        for name in truth.columns:
            lines = table.filter(pl.col("count") > 0, feature=name)
            if lines.height < 2:
                continue
            if name == "kind":
                places = {label: at for at, label in enumerate(lines["bin"])}
                line = frame[name].replace_strict(places, default=places.get("(unseen)")).to_numpy()
            else:
                line = np.searchsorted(lines["upper"][:-1], frame[name], side="right")
            masses = np.bincount(line, weights)
            errors = (
                lines["score"].to_numpy()
                - np.bincount(line, weights * truth[name].to_numpy()) / masses
            )
            errors -= np.average(errors, weights=masses)
            hits.extend(own := np.abs(errors) <= 1.96 * lines["stderr"].to_numpy())
            covered.setdefault(name, []).append(own.mean())
        covered.setdefault("table", []).append(np.mean(hits))
    return {name: float(np.mean(rates)) for name, rates in covered.items()}
