"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from nibabel.affines import from_matvec

import mrviewer
from mrviewer.cli import _parser, main
from tests.dicoms import slices, store

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text(encoding="utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}


def example(page, language="python"):
    return re.search(rf"```{language}\n(.*?)```", PAGES[ROOT / "docs" / page], re.DOTALL)[1]


def commands(text):
    return [shlex.split(line, comments=True) for line in re.findall(r"^mrviewer (.*)", text, re.MULTILINE)]


def test_the_tour_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for words in commands(example("commands.md", "sh")):
        assert main(words) == 0, words
    for folder in ("flair", "flow-change"):
        assert json.loads(Path(folder, "result.json").read_text())["measures"]["findings"] > 0


def test_every_other_command_is_spelled_as_the_program_takes_it():
    blocks = [block for text in PAGES.values() for block in text.split("```")[1::2]]
    analyses = [words for block in blocks for words in commands(block) if "-o" in words]
    assert len(analyses) > 30
    for words in analyses:
        assert _parser(words[0]).parse_args(words).output


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in PAGES.items():
        for file, heading in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert not heading or heading in anchors, (page.name, file, heading)


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example("commands.md"), names)
    truth = names["head"].measures["truth_gm_ml"].value
    assert names["whole"].measures["gm_ml"].value == pytest.approx(truth, rel=0.1)
    assert names["local"].details.scans is names["whole"].details.scans  # The fit was reused.
    assert (mrviewer.load("tissue/gm.nii.gz").data == names["grey"].data).all()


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
