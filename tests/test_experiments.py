"""Each experiment runs, at a size that shows nothing."""

import re

import polars as pl
import pytest
from click.testing import CliRunner

import stumprank as sr
from experiments.__main__ import EXPERIMENTS, IMAGES, main
from experiments.online import l1_norm


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_prints_a_table_and_draws_the_manuals_plots(name, tmp_path):
    done = CliRunner().invoke(main, [name, "--tiny", "--out", tmp_path], catch_exceptions=False)
    assert re.search(r"\| \d+\.\d{4} ", done.output)
    assert "NaN" not in done.output
    plots = list(tmp_path.iterdir())
    assert plots
    for plot in plots:
        assert 'class="mark-line' in plot.read_text("utf-8")
        assert (IMAGES / plot.name).exists()


def test_the_norm_that_rescales_logitboost_is_the_radius_of_a_constrained_fit():
    frame = sr.datasets.make_ringnorm(200, d=3).filter((pl.col("x1") > 0) | (pl.col("label") == 1))
    model = sr.AdditiveClassifier(radius=2, fit_intercept=False).fit(frame, "label").model_
    assert l1_norm(model) == pytest.approx(2, abs=1e-4)
