import os
from pathlib import Path

import pytest
from hypothesis import settings

import mrviewer

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch) -> Path:
    """Settings, autosaves and QA history go here, and never to the user's own folders."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MRVIEWER_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def data() -> Path:
    """The folder of public scans."""
    folder = os.environ.get("MRVIEWER_TEST_DATA")
    if not folder:
        pytest.skip("MRVIEWER_TEST_DATA does not name the folder of public test scans")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def simulated(tmp_path_factory) -> Path:
    """A coarse simulated case as files: `head/ir.nii.gz` and so on."""
    folder = tmp_path_factory.mktemp("simulated")
    task = mrviewer.Task()
    for case in ("head", "followup", "perfusion"):
        mrviewer.save(mrviewer.simulate(case, voxel_size=3, task=task), folder / case)
    return folder
