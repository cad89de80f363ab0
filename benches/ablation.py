"""What each heuristic of the default search earns: `python -m benches.ablation [NAME ...]`.

The product has no switches. This builds a copy of the core in which the tuned constants can be set
from the environment, gives each in turn a value that switches its heuristic off, and fits the first
fold of every binary set. It takes about five minutes.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
# constant -> (the value that switches it off, what it then no longer does)
SWITCHES = {
    "POOLED_FREEDOM": ("1e18", "count the terms' overlap"),
    "DOUBT": ("0", "take features to be alike"),
    "DISCOUNT": ("0", "make a strong feature's stumps cheaper"),
    "BY_ROWS": ("0", "let a walk go by its rows"),
    "FEWEST_ROWS": ("1e-9", "bound a variance by the rows"),
    "FIRST_L1": ("1e-6", "start with an L1 penalty"),
    "USUAL_FEATURES": ("1e18", "start stronger on a wide frame"),
    "ROWS_A_RUN": ("1e9", "search on runs of intervals"),
    "LEAST_GAIN": ("0", "ask a move for a clear gain"),
    "ROWS_TO_CHECK": ("1", "give small data several folds"),
    "LEAST_DESIGN_EFFECT": ("1", "ignore a small design effect"),
    "ROUGH_SHARE": ("0", "stop a rough solve early"),
    "FORCING": ("0", "stop sweeping early"),
}


def add_switches(source: Path) -> None:
    """Turn each switched constant under `source` into a function that reads the environment."""
    names = "|".join(SWITCHES)
    reader = r'std::env::var("ABLATE_\1").map_or(\2, |text| text.parse().unwrap())'
    for path in source.rglob("*.rs"):
        text = path.read_text()
        if path == source / "tuned.rs":
            function = rf"#[allow(non_snake_case)] pub fn \1() -> f64 {{ {reader} }}"
            path.write_text(re.sub(rf"pub const ({names}): f64 = ([^;]+);", function, text))
        elif imports := re.findall(r"use crate::tuned::[^;]+;", text):
            own = "|".join(re.findall(rf"\b({names})\b", " ".join(imports)))
            if own:
                use = rf"(\buse crate[^;]+;)|\b({own})\b"
                path.write_text(re.sub(use, lambda found: found[1] or f"{found[2]}()", text))


def build(folder: Path) -> None:
    """Leave the package, with a core that has switches, in `folder / "python"`."""
    for name in ("rust", "python", "benches"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "target"))
    for name in ("Cargo.toml", "Cargo.lock"):
        shutil.copy(ROOT / name, folder)
    add_switches(folder / "rust/additive/src")
    command = ["cargo", "build", "-q", "--profile", "quick", "-p", "stumprank-python"]
    settings = {"PYO3_BUILD_EXTENSION_MODULE": "1", "PYO3_PYTHON": sys.executable}
    # The checkout's own target has the dependencies built already.
    target = ["--target-dir", ROOT / "target"]
    subprocess.run([*command, *target], cwd=folder, env=os.environ | settings, check=True)
    shutil.copy(ROOT / "target/quick/lib_core.so", folder / "python/stumprank/_core.abi3.so")


def measure(splits) -> np.ndarray:
    """For each set: the test AUC, the log loss, and the fit's processor time."""
    from sklearn.metrics import log_loss

    import stumprank as sr

    rows = []
    for train, test, label in splits:
        start = time.process_time()
        fitted = sr.AdditiveClassifier(n_jobs=1).fit(train, label)
        seconds, chances = time.process_time() - start, fitted.predict_proba(test)[:, 1]
        rows.append([sr.metrics.auc(test[label], chances), log_loss(test[label], chances), seconds])
    return np.array(rows)


def compare(names: list[str]) -> None:
    import polars as pl

    from tests.support.data import BROAD_SETS, FOURTEEN_SETS, read_set
    from tests.support.workloads import folds

    sets, splits = FOURTEEN_SETS | BROAD_SETS, []
    for name, (label, positive) in sets.items():
        frame = read_set(name).with_columns(pl.col(label) == positive)
        train, test = next(iter(folds(frame.height)))
        splits.append((frame.filter(train), frame.filter(test), label))
    measure(splits[:1])
    usual = measure(splits)
    print(
        "| constant | no longer does it | AUC | log loss | worst AUC | time |\n" + "|---" * 6 + "|"
    )
    for name in names:
        os.environ[f"ABLATE_{name}"], job = SWITCHES[name]
        found = measure(splits)
        del os.environ[f"ABLATE_{name}"]
        (auc, loss, _), worst = (found - usual).mean(axis=0), (found - usual)[:, 0]
        print(
            f"| {name} | {job} | {auc:+.4f} | {loss:+.4f} | {worst.min():+.4f} "
            f"{list(sets)[worst.argmin()]} | {found[:, 2].sum() / usual[:, 2].sum():.2f} |",
            flush=True,
        )


def main(names: list[str]) -> None:
    if unknown := set(names) - set(SWITCHES):
        sys.exit(f"unknown: {', '.join(sorted(unknown))}; choose from {', '.join(SWITCHES)}")
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        sys.path.insert(0, str(Path(folder) / "python"))
        compare(names or list(SWITCHES))


if __name__ == "__main__":
    main(sys.argv[1:])
