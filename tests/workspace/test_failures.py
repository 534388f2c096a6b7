"""Whatever stops a save, the last good state opens."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from mrviewer import InputError, Roi, Task
from mrviewer.workspace.autosave import Autosave
from mrviewer.workspace.contents import Contents
from tests.workspace.example import build, write_scans
from tests.workspace.test_saving import assert_scans_are_back, assert_work_is_intact, reopen, save

# Opens the workspace, drops its ROIs, and is killed part way through saving that.
KILLED = """
import os, signal, sys
from pathlib import Path
from mrviewer import Task
from tests.workspace.test_saving import Contents, reopen, save_workspace

workspace = reopen(path := Path(sys.argv[1]))
workspace.rois.restore([])
task = Task(on_progress=lambda done, _: done > 0.5 and os.kill(os.getpid(), signal.SIGKILL))
save_workspace(Contents.of(workspace), path, task)
"""


@contextmanager
def room_for(size):
    """The system itself refuses to let a file grow past this."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def workspace(tmp_path):
    return build(write_scans(tmp_path / "scans"))


def test_a_kill_during_a_save(workspace, tmp_path):
    path = save(workspace, tmp_path / "work.mrviewer")
    done = subprocess.run([sys.executable, "-c", KILLED, path], cwd=Path(__file__).parents[2], timeout=120)
    assert done.returncode == -signal.SIGKILL
    (left,) = tmp_path.glob(".mrviewer-writing-*")
    assert_work_is_intact(reopen(path))
    os.utime(left, (0, 0))
    save(workspace, path)
    assert not left.exists()


@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.999])
def test_a_disk_that_fills_during_a_save(workspace, tmp_path, share):
    path = save(workspace, tmp_path / "work.mrviewer")
    workspace.rois.add(Roi.sphere("More", (0, 0, 0), 5))
    with pytest.raises(InputError, match="cannot write here"), room_for(int(share * path.stat().st_size)):
        save(workspace, path)
    assert_work_is_intact(reopen(path))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["scans", "work.mrviewer"]


def test_a_read_only_folder_opens_and_refuses_a_save():
    folder, user = Path(tempfile.mkdtemp()), os.geteuid()  # Another user cannot enter pytest's folders.
    try:
        path = save(build(write_scans(folder)), folder / "work.mrviewer")
        reopen(path)
        folder.chmod(0o555)
        os.seteuid(user or 65534)  # Root may write anywhere.
        workspace = reopen(path)
        assert_scans_are_back(workspace)
        workspace.rois.restore([])
        with pytest.raises(InputError, match="Permission denied"):
            save(workspace, path)
        assert_work_is_intact(reopen(path))
    finally:
        os.seteuid(user)
        folder.chmod(0o755)
        shutil.rmtree(folder)


def test_autosave_writes_each_map_once_and_outlasts_a_full_disk(workspace, tmp_path):
    def arrays():
        return {path.name: path.stat().st_ino for path in autosave.folder.glob("*.npy.gz")}

    autosave = Autosave(tmp_path / "auto")
    autosave.write(Contents.of(workspace), None, Task())
    first, painted = arrays(), workspace.rois.entries[1]
    workspace.rois.remove(painted)
    with pytest.raises(InputError), room_for(100):
        autosave.write(Contents.of(workspace), None, Task())
    assert_work_is_intact(reopen(autosave.folder))
    autosave.write(Contents.of(workspace), None, Task())
    assert len(arrays()) == len(first) - 1 and arrays().items() < first.items()
    assert len(reopen(autosave.folder).rois.entries) == 1
