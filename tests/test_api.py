import re
from pathlib import Path

import numpy as np
import pytest
from nibabel.affines import from_matvec

import mrviewer
from tests.dicoms import slices, store


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example("commands.md"), names)
    truth = names["head"].measures["truth_gm_ml"].value
    assert names["whole"].measures["gm_ml"].value == pytest.approx(truth, rel=0.1)
    assert names["local"].details.scans is names["whole"].details.scans  # The fit was reused.
    assert (mrviewer.load("tissue/gm.nii.gz").data == names["grey"].data).all()


def test_bad_arguments_are_named():
    with pytest.raises(mrviewer.InputError, match="Voxel size"):
        mrviewer.simulate("head", voxel_size=0)
    with pytest.raises(TypeError, match="colour"):
        mrviewer.simulate("head", colour="red")


def example(page):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    return re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]


def test_the_examples_of_files_rois_and_a_new_analysis_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = mrviewer.Grid((30, 30, 30), from_matvec(np.eye(3), (-40, 0, 20)))
    store(tmp_path / "study", slices(mrviewer.Volume(np.indices(grid.shape)[0] * 10.0, grid), FlipAngle=90))
    names = {}
    for page in ("files.md", "rois.md", "architecture.md"):
        exec(example(page), names)
    assert names["again"].source.sha256 == names["scan"].source.sha256
    assert names["inside"].sum() == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.03)
    assert names["Bright"](scan=names["scan"]).run().measures["bright_ml"].value == pytest.approx(19 * 0.9)


def test_the_examples_of_qa_and_the_simulator_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    phantom = mrviewer.simulate("phantom", voxel_size=3).maps
    for number, name in enumerate(("scan", "rescan")):
        store(tmp_path / name, slices(phantom[name], SeriesNumber=number))
    names = {"mrviewer": mrviewer}
    exec(example("methods/qa.md"), names)
    assert names["result"].measures["snr"].value > 20 and names["site"].history.exists()
    exec(example("simulator.md").replace("(1, 1, 3)", "4"), names)
    assert names["visits"].truth.data.any() and not names["unchanged"].truth.data.any()
