import re
from pathlib import Path

import pytest

import mrviewer


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/commands.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    truth = names["head"].measures["truth_gm_ml"].value
    assert names["whole"].measures["gm_ml"].value == pytest.approx(truth, rel=0.1)
    assert names["local"].details.scans is names["whole"].details.scans  # The fit was reused.
    assert (mrviewer.load("tissue/gm.nii.gz").data == names["grey"].data).all()


def test_bad_arguments_are_named():
    with pytest.raises(mrviewer.InputError, match="Voxel size"):
        mrviewer.simulate("head", voxel_size=0)
    with pytest.raises(TypeError, match="colour"):
        mrviewer.simulate("head", colour="red")
