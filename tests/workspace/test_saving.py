import io
import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrviewer import InputError, Task, load
from mrviewer.io.formats.npy import read_array, write_array
from mrviewer.io.inputs import load_input
from mrviewer.workspace.contents import Contents, is_lost
from mrviewer.workspace.display import default_display
from mrviewer.workspace.locating import find, places_near, put_back
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.opening import open_workspace
from mrviewer.workspace.recent import recent_workspaces, remember
from mrviewer.workspace.saving import save_workspace
from tests.scans import MARKER, write_marked
from tests.workspace.example import BOX, SAVED, SAVED_NAME, build, save_example, write_scans


def save(workspace, path):
    save_workspace(Contents.of(workspace, {"layout": "side", "zoom": 1.5}, "subtract"), path, Task())
    return path


def reopen(path):
    contents, workspace = open_workspace(path, Task()).contents, Workspace()
    contents.put_into(workspace)
    contents.arrange(workspace)
    return workspace


def rewritten(path, change=lambda record: None, **members):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    record = json.loads(parts["workspace.json"])
    change(record)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (parts | {"workspace.json": json.dumps(record)} | members).items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def saved(tmp_path):
    return save(build(write_scans(tmp_path / "study/scans")), tmp_path / "study/work.mrviewer")


def assert_work_is_intact(workspace):
    box, painted = workspace.rois.entries
    assert (box.roi, box.colour, painted.title, painted.visible) == (BOX, "#123456", "Painted", False)
    inside = painted.roi.grid.to_world(np.argwhere(painted.roi.data))
    np.testing.assert_allclose(inside.mean(axis=0), MARKER)
    assert workspace.rois.rulers[0].length_mm == 5
    (outcome,) = workspace.outcomes
    assert (outcome.verdicts, outcome.analysis.neighbours, outcome.analysis.mask) == ({1: "real"}, "3d", BOX)
    result, evidence = outcome.result, outcome.layers["evidence"]
    assert result.tables["findings"].rows[0][:2] == (1, "right") and np.isnan(result.measures["gain"].value)
    assert result.charts["trend"].series[0].y == (3, np.inf, 4) and result.documents == {
        "model.json": '{"a": 1}'
    }
    assert [item.name for item in result.files["notes"]] == ["Typed", "Pasted"]
    assert workspace.selected is evidence and workspace.value_at_cursor(evidence.volume) == 12.5
    assert (evidence.display.threshold, evidence.display.opacity, evidence.volume.unit) == (3.25, 0.5, "z")
    assert workspace.panes[1].overlays == (outcome.layers["findings"],)
    made = workspace.layers[2].volume
    assert (made.data.dtype, made.data[1, 2, 3, 1], made.timing.frame_times) == (np.int16, 47, (0, 1.5))


def assert_scans_are_back(workspace):
    before, after = workspace.layers[:2]
    (outcome,) = workspace.outcomes
    assert (before.name, after.name, after.volume.data.max() > 300) == (
        "before",
        "after",
        True,
    )
    assert outcome.sources == (before, after) and outcome.result.inputs["after"] == (after.volume,)
    assert not workspace.is_stale(outcome)
    assert workspace.placed(before).grid.centre[0] == before.volume.grid.centre[0] - 4


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.mrviewer")), ids=lambda path: path.stem)
def test_what_each_release_saved_still_opens(path):
    workspace = reopen(path)
    assert_work_is_intact(workspace)
    assert_scans_are_back(workspace)
    view = open_workspace(path, Task()).contents.view
    assert (view.settings["zoom"], view.command) == (1.5, "subtract")


@pytest.mark.parametrize("moved", ["study", "study/work.mrviewer"])
def test_it_opens_after_the_folder_or_the_file_alone_has_moved(saved, tmp_path, moved):
    (tmp_path / "far/away").mkdir(parents=True)
    shutil.move(tmp_path / moved, tmp_path / "far/away")
    workspace = reopen(next((tmp_path / "far").rglob("work.mrviewer")))
    assert_work_is_intact(workspace)
    assert_scans_are_back(workspace)


def test_missing_scans_are_named_and_one_leads_to_the_other(saved, tmp_path):
    shutil.move(tmp_path / "study/scans", tmp_path / "archive")
    workspace = reopen(saved)
    assert_work_is_intact(workspace)
    before, after = (layer.volume for layer in workspace.layers[:2])
    assert (before.source.name, before.source.problem) == ("before.nii.gz", "is missing")
    assert workspace.layers[0].name == "before (missing)"
    located = tmp_path / "archive/first/before.nii.gz"
    put_back(workspace, before, load(located))
    put_back(workspace, after, find(after.source, places_near(after.source, located), Task()))
    assert_scans_are_back(workspace)
    assert_scans_are_back(reopen(save(workspace, saved)))


def test_saving_while_scans_are_missing_keeps_the_way_to_them(saved, tmp_path):
    shutil.move(tmp_path / "study/scans", tmp_path / "unplugged")
    save(reopen(saved), tmp_path / "study/copies/again.mrviewer")
    shutil.move(tmp_path / "unplugged", tmp_path / "study/scans")
    shutil.move(tmp_path / "study", tmp_path / "moved")
    assert_scans_are_back(reopen(tmp_path / "moved/copies/again.mrviewer"))


def test_a_changed_scan_is_not_taken_for_the_saved_one(saved, tmp_path):
    changed = write_marked(tmp_path / "study/scans/second/after.nii.gz")
    workspace = reopen(saved)
    before, after = (layer.volume for layer in workspace.layers[:2])
    assert not is_lost(before) and "has changed" in after.source.problem
    put_back(workspace, after, load(changed))
    assert workspace.is_stale(workspace.outcomes[0]) and workspace.outcomes[0].verdicts == {1: "real"}


def test_no_identifier_is_written_and_the_names_come_back(tmp_path, home):
    patient = tmp_path / "study/Müller Jörg/19611103"
    workspace = build(write_scans(patient, "Müller_Jörg_"))
    (patient / "cohort.csv").write_text("name,age\nMüller,63\n", encoding="utf-8")
    outcome, first = workspace.outcomes[0], workspace.layers[0]
    outcome.result = replace(outcome.result, files={"cohort": (load_input(patient / "cohort.csv"),)})
    known = replace(first.volume.acquisition, patient="PID4711")
    workspace.add(replace(first.volume, source=None, name="Copy", acquisition=known), first.display)
    path = save(workspace, tmp_path / "study/work.mrviewer")
    remember(shutil.copy(path, patient / "Müller.mrviewer"))
    with zipfile.ZipFile(path) as archive:
        text = str(json.loads(archive.read("workspace.json"))) + str(
            json.loads((home / "recent.json").read_text())
        )
    assert not [word for word in ("ller", "Jörg", "19611103", "PID4711", "study") if word in text]
    assert recent_workspaces() == [patient / "Müller.mrviewer"]
    again = reopen(shutil.move(tmp_path / "study", tmp_path / "moved") / "work.mrviewer")
    assert again.layers[0].name == "Müller_Jörg_before"
    assert again.outcomes[0].result.files["cohort"][0].texts("name") == ["Müller"]


def test_a_dicom_series_is_found_again_in_its_moved_folder(data, tmp_path):
    smallest = min(
        (f.parent for f in (data / "dicom").glob("**/In/**/*.dcm")), key=lambda f: len(list(f.iterdir()))
    )
    from mrviewer.io.images import load_all

    scan, workspace = load_all(shutil.copytree(smallest, tmp_path / "a/DOE_JANE"))[-1], Workspace()
    workspace.add(scan, default_display(scan))
    with zipfile.ZipFile(save(workspace, tmp_path / "a/work.mrviewer")) as archive:
        assert archive.namelist() == ["workspace.json"] and b"DOE" not in archive.read("workspace.json")
    again = reopen(shutil.move(tmp_path / "a", tmp_path / "b") / "work.mrviewer")
    np.testing.assert_array_equal(again.layers[0].volume.data, scan.data)


def test_no_saved_field_has_been_renamed(tmp_path):
    """Reading ignores a key that it does not know, so a renamed field would be lost without a word."""

    def keys(value, place=""):
        for item in value if isinstance(value, list) else ():
            yield from keys(item, place)
        for key, item in value.items() if isinstance(value, dict) else ():
            yield (inner := f"{place}{value.get('type', '')}/{key}")
            yield from keys(item, inner)

    def keys_in(path):
        with zipfile.ZipFile(path) as archive:
            return set(keys(json.loads(archive.read("workspace.json"))))

    save_example(tmp_path)
    assert keys_in(SAVED / SAVED_NAME) - keys_in(tmp_path / SAVED_NAME) == set()


def test_fields_may_come_and_go(saved):
    def change(record):
        record["future"] = record["steps"][0]["values"]["dropped"] = 1
        record["steps"][0]["values"]["aligned"] = "no longer a choice"
        del record["steps"][0]["values"]["different_patients"], record["steps"][0]["result"]["failed"]
        for layer in (entry for entry in record["objects"] if entry["type"] == "layer"):
            layer["display"] |= {"glow": 2, "outline": [1, 2]}

    workspace = reopen(rewritten(saved, change))
    assert_work_is_intact(workspace)
    assert_scans_are_back(workspace)
    assert workspace.outcomes[0].analysis.aligned is False and not workspace.selected.display.outline


def test_the_result_of_a_retired_analysis_is_kept(saved):
    workspace = reopen(rewritten(saved, lambda record: record["steps"][0].update(command="gone")))
    (outcome,) = reopen(save(workspace, saved)).outcomes
    assert (outcome.analysis.command, outcome.verdicts, len(outcome.layers)) == ("gone", {1: "real"}, 3)


def test_a_newer_format_is_refused_by_name(saved):
    with pytest.raises(InputError, match=r"work.mrviewer: .*newer mrviewer, 9.1, in format version 99"):
        reopen(rewritten(saved, lambda record: record.update(version=99, written_by="9.1")))


def test_damage_gets_one_message(saved):
    whole = saved.read_bytes()
    flips = [whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :] for at in (200, len(whole) - 900)]
    for content in (b"", b"text", whole[: len(whole) // 2], *flips):
        saved.write_bytes(content)
        with pytest.raises(InputError, match=r"work.mrviewer: .*(damaged|empty)"):
            reopen(saved)


def test_a_pickle_is_not_loaded(saved):
    import gzip

    np.save(file := io.BytesIO(), np.array([print], dtype=object))
    with pytest.raises(InputError, match="damaged"):
        reopen(rewritten(saved, **{"i0.npy.gz": gzip.compress(file.getvalue())}))


@given(
    st.permutations(range(3)),
    st.tuples(*[st.sampled_from([1, -1, 2])] * 3),
    st.sampled_from(["?", "u1", ">i2", "f4", "f8"]),
)
def test_arrays_come_back_exactly_whatever_their_layout(order, steps, dtype):
    array = (np.arange(60).reshape(3, 4, 5) % 7).astype(dtype).transpose(order)
    array = array[tuple(slice(None, None, step) for step in steps)]
    write_array(array, file := io.BytesIO(), Task())
    np.testing.assert_array_equal(read_array(io.BytesIO(file.getvalue())), array, strict=True)
