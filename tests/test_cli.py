import json
import os
import subprocess
import sys

import nibabel as nib
import numpy as np
import pytest

import mrviewer
from mrviewer.analyses import COMMANDS
from mrviewer.cli import main
from tests.scans import write


def run_python(code, **environment):
    bare = {
        key: value for key, value in os.environ.items() if "DISPLAY" not in key and not key.startswith("QT_")
    }
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=bare | environment
    )


@pytest.fixture
def requests(simulated):
    """For each command: its arguments, the same for Python, and the reference scan."""
    ir, t2 = simulated / "head/ir.nii.gz", simulated / "head/t2.nii.gz"
    before, after = (simulated / f"followup/flair_{visit}.nii.gz" for visit in ("before", "after"))
    series = simulated / "perfusion/dsc_after.nii.gz"
    return {
        "segment": ([ir, t2, "--no-spatial"], {"scans": [ir, t2], "spatial": False}, ir),
        "subtract": (["--before", before, "--after", after], {"before": before, "after": after}, after),
        "perfusion": ([series, "--te", "0.04"], {"series": series, "te": 0.04}, series),
        "mask": ([t2], {"scan": t2}, t2),
        "register": ([before, t2], {"moving": before, "fixed": t2}, t2),
    }


@pytest.mark.parametrize("command", ["segment", "subtract", "perfusion", "mask", "register"])
def test_any_axis_order_gives_the_apis_maps_on_the_references_grid(requests, command, tmp_path):
    arguments, values, reference = requests[command]
    order = np.array([[2, -1], [0, 1], [1, -1]])
    turned = tmp_path / reference.name
    nib.save(nib.load(reference).as_reoriented(order), turned)
    for sidecar in reference.parent.glob(reference.name.replace(".nii.gz", ".json")):
        (tmp_path / sidecar.name).write_bytes(sidecar.read_bytes())
    words = [str(turned if argument == reference else argument) for argument in arguments]
    assert main([command, *words, "-o", str(tmp_path / "out")]) == 0

    expected = getattr(mrviewer, command)(**values)
    record = json.loads((tmp_path / "out/result.json").read_text())
    assert {"measures", "units", "warnings", "parameters", "inputs", "version"} <= set(record)
    assert record["measures"] == pytest.approx(
        {key: each.value for key, each in expected.measures.items()}, 1e-4
    )
    for key, volume in expected.maps.items():
        written = nib.load(tmp_path / f"out/{key}.nii.gz")
        wanted = nib.Nifti1Image(volume.data.astype(np.float32), volume.grid.affine).as_reoriented(order)
        np.testing.assert_allclose(written.affine, nib.load(turned).affine, atol=1e-4)
        np.testing.assert_allclose(written.get_fdata(), wanted.get_fdata(), 1e-3, 1e-3, err_msg=key)


@pytest.mark.parametrize(
    ("line", "name", "cause"),
    [
        ("segment missing.nii", "missing.nii", "no such file"),
        ("segment empty.nii", "empty.nii", "is empty"),
        ("segment cut.nii.gz", "cut.nii.gz", "truncated"),
        ("segment notes.doc", "notes.doc", "known format"),
        ("segment text.nii", "text.nii", "not a NIfTI"),
        ("segment .", ".", "folder"),
        ("segment constant.nii", "constant.nii", "constant"),
        ("segment ir.nii.gz --prior-roi zero.nii", "zero.nii", "empty"),
        ("segment ir.nii.gz --mask zero.nii", "zero.nii", "empty"),
        ("segment ir.nii.gz far.nii", "far.nii", "does not overlap"),
        ("subtract --before far.nii --after ir.nii.gz", "far.nii", "does not overlap"),
        ("subtract --before constant.nii --after ir.nii.gz", "constant.nii", "constant"),
        ("perfusion ir.nii.gz", "ir.nii.gz", "4D"),
        ("perfusion ir.nii.gz --te soon", "--te", "number"),
        ("fuse ir.nii.gz ir.nii.gz", "ir.nii.gz", "between 0 and 1"),
        ("segment ir.nii.gz --tissues liver", "liver", "may be brain, head or a file"),
        ("segmnet ir.nii.gz", "segmnet", "no such file or command"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_output(
    simulated, tmp_path, monkeypatch, capfd, line, name, cause
):
    monkeypatch.chdir(tmp_path)
    content, far = (simulated / "head/ir.nii.gz").read_bytes(), np.eye(4)
    far[2, 3] = 900
    for file, held in {"ir.nii.gz": content, "cut.nii.gz": content[:5000], "empty.nii": b""}.items():
        (tmp_path / file).write_bytes(held)
    for file in ("notes.doc", "text.nii"):
        (tmp_path / file).write_text("words " * 200)
    write(tmp_path / "constant.nii", np.full((20, 20, 20), 3))
    write(tmp_path / "zero.nii", np.zeros((20, 20, 20)))
    write(tmp_path / "far.nii", np.random.default_rng(0).random((20, 20, 20)), far)
    assert main([*line.split(), "-o", "out"]) == 2
    printed = capfd.readouterr()
    assert printed.out == "" and len(printed.err.splitlines()) == 1
    assert name in printed.err and cause in printed.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["demo", *COMMANDS])
def test_every_command_explains_itself(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--output" in capsys.readouterr().out


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "pydantic", "scipy", "numba", "nibabel", "SimpleITK", "PyQt6"}
    code = "import sys; from mrviewer.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    words = set(run_python(code).stdout.split())
    assert words >= set(COMMANDS) and not words & heavy


def test_without_a_display_the_window_says_what_to_do():
    if sys.platform != "linux":
        pytest.skip("only Linux can be without a display")
    done = run_python("from mrviewer.cli import main; raise SystemExit(main(['demo']))")
    assert done.returncode == 2 and "mrviewer demo -o DIR" in done.stderr and "Traceback" not in done.stderr


def test_the_demo_needs_no_qt_and_gives_the_same_bytes_on_any_number_of_threads(tmp_path):
    for threads in "13":
        line = ["demo", "-o", str(tmp_path / threads)]
        code = f"import sys; from mrviewer.cli import main; sys.exit(main({line}) or 'PyQt6' in sys.modules)"
        done = run_python(code, MRVIEWER_THREADS=threads, OPENBLAS_NUM_THREADS=threads)
        assert done.returncode == 0, done.stderr
    files = [file.relative_to(tmp_path / "1") for file in (tmp_path / "1").glob("*/*")]
    assert {
        "segment/gm.nii.gz",
        "subtract_flair/p.nii.gz",
        "fuse/p.nii.gz",
        "perfusion_after/ttm.nii.gz",
    } <= {file.as_posix() for file in files}
    assert not [
        file for file in files if (tmp_path / "1" / file).read_bytes() != (tmp_path / "3" / file).read_bytes()
    ]

    def read(name):
        return mrviewer.load(tmp_path / f"1/{name}.nii.gz")

    lesions, fused = read("simulated_followup/truth_lesions").data > 0, read("fuse/p").data
    assert np.mean(fused[lesions] < 0.005) > 20 * np.mean(fused[~lesions & np.isfinite(fused)] < 0.005)
    delay = read("perfusion_before/ttm").data - read("perfusion_after/ttm").data
    late = read("simulated_perfusion/truth_delay")
    is_late = late.data > 2.9
    assert np.nanmedian(delay[is_late]) - np.nanmedian(delay[late.data == 0]) == pytest.approx(3, abs=0.3)
    assert (late.grid.to_world(np.argwhere(is_late))[:, 0] < 0).all()  # The patient's left.
