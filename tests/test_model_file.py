"""Saving and opening models: exact, atomic, and clear about what is wrong with a file."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import stumprank as sr
from stumprank._base import limits
from tests.compatibility.samples import FOLDER, KINDS, read_rows
from tests.support import awkward
from tests.support.estimators import each, mixed, quick, scores
from tests.support.model_damage import resealed, survives

SAVED = (FOLDER / "additive.json").read_bytes()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@each()
def test_a_saved_model_is_the_same_model(name, path):
    frame = mixed()
    estimator = quick(name).fit(frame, "y")
    estimator.save(str(path))
    assert sr.load(path) == estimator.model_
    assert scores(sr.load(path), frame) == scores(estimator, frame)


@pytest.mark.parametrize("build", [awkward.additive_model, awkward.tree_model])
def test_every_float_and_every_name_is_kept_exactly(build, path):
    bits = np.random.default_rng(0).integers(0, 2**64, 200, np.uint64).view(np.float64)
    edges = np.unique([5e-324, *bits[np.isfinite(bits)]]).tolist()
    model = build((*awkward.EVERY, awkward.Feature("bits", "number", tuple(edges))))
    model.save(path)
    assert sr.load(path) == model
    assert sr.load(path).edges["bits"] == edges


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_only_reformatted_still_opens(encoding, path):
    text = json.dumps(json.loads(SAVED), indent=2, sort_keys=True)
    path.write_text(text, encoding, newline="\r\n")
    assert sr.load(path) == sr.load(FOLDER / "additive.json")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is truncated"),
        (SAVED[:1], "is truncated"),
        (SAVED[:-200], "is truncated"),
        (SAVED[:-2], "truncated"),
        (SAVED.replace(b'"size"', b"size"), "is edited"),
        (SAVED.replace(b'"intercept":', b'"intercept":1,"was":'), "was edited or damaged"),
        (SAVED.replace(b'"intercept":', b'"intercept":NaN,"was":'), "was edited or damaged"),
        (SAVED.replace(b'"size"', rb'"\ud800"'), "surrogates not allowed"),
        (SAVED.replace(b'"version":1', b'"version":5'), "version 5, from a newer release"),
        (SAVED.replace(b'"version":1', b'"version":"1"'), "was edited or damaged"),
        (resealed(json.loads(SAVED.replace(b'"additive"', b'"forest"'))), "'forest'; a newer"),
        (b'{"learner": {}}', "not a stumprank model file"),
        (b"[1]", "not a stumprank model file"),
        (pickle.dumps(print), "it is not JSON"),
        (b"[" * 10_000 + b"]" * 10_000, "nested deeper than the limit of 32"),
        (SAVED.replace(b'"top":null', b'"top":' + b"[" * 99 + b"]" * 99), "limit of 32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(data, message, path):
    path.write_bytes(data)
    with pytest.raises(sr.ModelFileError, match=message):
        sr.load(path)


def test_a_card_refuses_a_models_file():
    with pytest.raises(sr.ModelFileError, match=r"open it with stumprank\.load"):
        sr.Scorecard.load(FOLDER / "additive.json")


def test_the_limit_on_size(path, monkeypatch):
    with path.open("wb") as stream:
        stream.truncate(limits.MODEL_FILE_BYTES + 1)
    with pytest.raises(sr.ModelFileError, match="limit on a model file's size is 128 MiB"):
        sr.load(path)
    monkeypatch.setattr(limits, "MODEL_FILE_BYTES", 100)
    with pytest.raises(sr.InputError, match="not saved, because the limit"):
        awkward.additive_model().save(path)


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_save_that_fails_leaves_the_earlier_file(fault, path, monkeypatch):
    def fail(_):
        raise fault

    path.write_bytes(SAVED)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(fault)):
        awkward.additive_model().save(path)
    assert path.read_bytes() == SAVED
    assert list(path.parent.iterdir()) == [path]


def test_a_save_that_is_killed_leaves_the_earlier_file(path):
    path.write_bytes(SAVED)
    script = """if True:
        import os, sys, stumprank
        os.fsync = lambda _: os._exit(9)
        stumprank.load(sys.argv[1]).save(sys.argv[2])"""
    done = subprocess.run([sys.executable, "-c", script, FOLDER / "linear.json", path])
    assert (done.returncode, path.read_bytes()) == (9, SAVED)


@pytest.mark.skipif(os.name != "posix", reason="needs links and file modes")
def test_a_save_follows_a_link_and_keeps_the_mode(path):
    model, link = awkward.additive_model(), path.with_name("current.json")
    path.touch(0o600)
    link.symlink_to(path)
    model.save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, sr.load(path)) == (True, 0o600, model)
    with pytest.raises(FileNotFoundError, match=r"absent/model\.json"):
        model.save(path.parent / "absent" / "model.json")


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_files_give_a_result_or_one_of_our_errors(kind, path):
    rows = read_rows()
    opened = [survives(kind, seed, path, rows) for seed in range(50)]
    assert any(opened)
    assert not all(opened)
