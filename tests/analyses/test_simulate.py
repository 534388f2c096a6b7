import os
import subprocess
import sys

import numpy as np
import pytest

from mrviewer.analyses.simulate import Simulate
from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.task import Task
from mrviewer.io.images import load

SCANS = {
    "head": {"ir": "IR", "pd": "PD", "t2": "T2", "flair": "FLAIR"},
    "followup": {
        "flair_before": "FLAIR before",
        "flair_after": "FLAIR after",
        "t2_before": "T2 before",
        "t2_after": "T2 after",
    },
    "perfusion": {"dsc_before": "DSC before", "dsc_after": "DSC after", "anatomy": "T1"},
}


@pytest.fixture(scope="module")
def memo():
    return {}


@pytest.mark.parametrize("case", SCANS)
def test_a_case_gives_its_scans_and_their_truth(case, memo):
    progress = []
    result = Simulate(case=case, voxel_size=4).run(Task(lambda done, _: progress.append(done), memo=memo))
    assert {key: scan.name for key, scan in result.maps.items() if scan.kind == "scan"} == SCANS[case]
    assert {key.split("_")[0] for key in result.maps.keys() - SCANS[case].keys()} == {"truth"}
    for key in SCANS[case]:
        assert result.maps[key].data.dtype == np.float32
        assert result.maps[key].data.min() > 0
    assert np.diff(progress).min() > -1e-9


def test_a_fresh_process_repeats_the_scan_on_any_thread_count_without_compiling(memo, tmp_path):
    script = """
import sys
from mrviewer.analyses.simulate import Simulate
assert "scipy" not in sys.modules
import numpy
numpy.save(sys.argv[1], Simulate(case="perfusion", voxel_size=4).run().maps["dsc_after"].data)
assert "numba" not in sys.modules
"""
    saved = tmp_path / "series.npy"
    subprocess.run(
        [sys.executable, "-c", script, saved], env=os.environ | {"MRVIEWER_THREADS": "5"}, check=True
    )
    here = Simulate(case="perfusion", voxel_size=4).run(Task(memo=memo))
    np.testing.assert_array_equal(np.load(saved), here.maps["dsc_after"].data)


def test_it_can_be_cancelled():
    task = Task(lambda done, _: task.cancel() if done > 0 else None)
    with pytest.raises(Cancelled):
        Simulate(case="head").run(task)


@pytest.mark.parametrize(
    ("values", "label"),
    [({"voxel_size": 0.1}, "Voxel size"), ({"seed": -1}, "Seed"), ({"case": "knee"}, "Case")],
)
def test_impossible_requests_are_refused(values, label):
    with pytest.raises(InputError, match=label):
        Simulate.build({"case": "head"} | values, load)
