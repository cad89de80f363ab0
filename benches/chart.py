"""`python -m benches.chart`: redraw the README's chart of test AUC against training time."""

from functools import partial
from pathlib import Path

import altair as alt
import polars as pl

import stumprank as sr
from benches.harness import timed
from benches.peers.additive import RADIUS, fit, workload
from benches.race import CLASSIFIERS

SECONDS = 70
LOWEST_AUC = 0.76
COLUMNS = ["tool", "seconds", "auc"]


def main():
    X, y, frame, test, test_y = workload()
    auc = partial(sr.metrics.auc, test_y)
    ours = []
    for name, arguments in {f"radius={RADIUS}": {"radius": RADIUS}, "defaults": {}}.items():
        seconds, model = timed(partial(fit, frame, y, **arguments), 3)
        ours.append((f"stumprank, {name}", seconds, auc(model.predict_score(test))))
    peers = [
        (peer, seconds, auc(scores))
        for peer, run in CLASSIFIERS.items()
        for seconds, scores in run((X, y), test, SECONDS)
    ]
    axes = {
        "x": alt.X("seconds", title="training time, seconds").scale(
            type="log", domain=[0.2, 100], nice=False
        ),
        "y": alt.Y("auc", title="test AUC").scale(domain=[LOWEST_AUC, 0.775]),
        "color": alt.Color("tool", title=None),
    }
    lines = alt.Chart(pl.DataFrame(peers, COLUMNS, orient="row")).mark_line(clip=True)
    points = alt.Chart(pl.DataFrame(ours, COLUMNS, orient="row")).mark_circle(size=140, opacity=1)
    chart = (lines.encode(**axes) + points.encode(**axes)).properties(
        title="Stumps on 1,000,000 rows × 50 columns, two threads", width=520, height=260
    )
    chart.save(Path(__file__).parents[1] / "docs" / "images" / "auc-against-time.svg")


if __name__ == "__main__":
    main()
