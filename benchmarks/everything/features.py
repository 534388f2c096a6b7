"""How each feature is asked for through Python, the command line and the window.

Each way is a function of the inputs' folder and an output folder. It does what is not timed, and gives back
what is: a function, or a command's words.
"""

import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import mrviewer
from benchmarks.everything import peers
from mrviewer.analyses import declaration
from mrviewer.batch.scripts import as_commands
from mrviewer.core.step import Step
from mrviewer.io.inputs import load_input

Way = Callable[[Path, Path], Callable[[], object]]


@dataclass(frozen=True)
class Feature:
    command: Callable[[Path, Path], list] | None = None
    python: Way | None = None
    window: Way | None = None
    peer: peers.Peer | None = None


def _user():
    """At a window that has been open for a second or two, and so has loaded its libraries."""
    from benchmarks.window_probes import at_the_window
    from mrviewer.gui.background.idle_chores import IdleChores

    user = at_the_window()
    user.wait_until(lambda: not user.window.findChild(IdleChores).chores)
    user.wait()
    return user


def _placed(values: dict, folder: Path) -> dict:
    def place(item):
        if isinstance(item, list):
            return list(map(place, item))
        return folder / item if isinstance(item, str) and item.endswith((".gz", ".csv")) else item

    return {name: place(value) for name, value in values.items()}


def _ready_to_run(user, command: str, values: dict) -> Callable[[], object]:
    def opened(item):
        if isinstance(item, list):
            return list(map(opened, item))
        if isinstance(item, dict):
            return user.workspace.rois.add(mrviewer.Roi(**item))
        if not isinstance(item, Path) or item.suffix == ".csv":
            return load_input(item) if isinstance(item, Path) else item
        user.drop(item)
        return user.workspace.layers[-1]

    values = {name: opened(value) for name, value in values.items()}
    panel = user.task(user.window.tasks.for_command(command).title)
    panel.form.fill(values)
    user.wait()

    def run():
        user.click(panel.run_button)
        user.wait_until(lambda: panel.outcome or panel.message.text())
        user.window.repaint()
        if panel.outcome is None:
            raise mrviewer.InputError(panel.message.text())

    return run


def _analysis(command: str, peer: peers.Peer | None = None, **values) -> Feature:
    return Feature(
        lambda folder, out: shlex.split(as_commands([Step(str(out), command, _placed(values, folder))]))[1:],
        lambda folder, _: declaration(command).build(_placed(values, folder), load_input).run,
        lambda folder, _: _ready_to_run(_user(), command, _placed(values, folder)),
        peer,
    )


def _opening(name: str, command: Callable[[Path, Path], list], peer: peers.Peer) -> Feature:
    return Feature(
        command,
        lambda folder, _: partial(mrviewer.load, folder / name),
        lambda folder, _: partial(_user().drop, folder / name),
        peer,
    )


def _saving(menu_entry: str, name: str) -> Way:
    """A segmentation, from pressing Save in the dialog."""

    def prepare(folder: Path, out: Path):
        user = _user()
        _ready_to_run(user, "segment", _placed({"scans": _CONTRASTS}, folder))()
        user.window.commands[menu_entry].trigger()
        user.wait()
        return partial(user.answer_file_dialog, out / name)

    return prepare


def _segmented(folder: Path) -> mrviewer.Result:
    return mrviewer.segment([folder / name for name in _CONTRASTS])


def _batch(folder: Path) -> tuple[Path, Path]:
    return folder / "subjects.csv", folder / "recipe.toml"


_CONTRASTS = ["ir.nii.gz", "t2.nii.gz"]
_VISITS = {"before": ["flair_before.nii.gz"], "after": ["flair_after.nii.gz"]}
_BALLS = [asdict(mrviewer.Roi.sphere("ROI", (x, -10, 15), 35)) for x in (0, 25)]

FEATURES = {
    "open": _opening("ir.nii.gz", lambda folder, _: ["info", folder / "ir.nii.gz"], peers.NIBABEL),
    "convert": _opening(
        "dicom", lambda folder, out: ["convert", folder / "dicom", "-o", out], peers.DCM2NIIX
    ),
    "mask": _analysis("mask", scan="ir.nii.gz"),
    "register": _analysis("register", peers.RIGID, moving="flair_before.nii.gz", fixed="ir.nii.gz"),
    "segment": _analysis("segment", scans=_CONTRASTS),
    "segment-masked": _analysis("segment", peers.ATROPOS, scans=_CONTRASTS, mask="mask.nii.gz", aligned=True),
    "compare-priors": _analysis("compare-priors", scans=_CONTRASTS, rois=_BALLS),
    "subtract": _analysis("subtract", peers.N4_AND_RIGID, **_VISITS),
    "sensitivity": _analysis("sensitivity", **_VISITS),
    "fuse": _analysis("fuse", peers.FISHER, maps=["p_ir.nii.gz", "p_t2.nii.gz"]),
    "decide": _analysis("decide", evidence=["p_ir.nii.gz"], costs="costs.csv"),
    "perfusion": _analysis("perfusion", peers.CURVE_FIT, series="dsc_after.nii.gz"),
    "perfusion-change": _analysis("perfusion-change", before="dsc_before.nii.gz", after="dsc_after.nii.gz"),
    "levels": _analysis("levels", image="ir.nii.gz"),
    "levels-masked": _analysis("levels", peers.BIC, image="ir.nii.gz", mask="mask.nii.gz"),
    "atrophy": _analysis("atrophy", scans=_CONTRASTS[:1], age=60),
    "classify": _analysis("classify", peers.DENSITY, cohort="cohort.csv", label="group", features=[*"abcde"]),
    "qa": _analysis("qa", scans=["scan.nii.gz", "rescan.nii.gz"]),
    "save": Feature(
        python=lambda folder, out: partial(mrviewer.save, _segmented(folder), out),
        window=_saving("Save workspace as…", "work.mrviewer"),
    ),
    "report": Feature(
        lambda folder, out: ["report", folder / "tissue", "-o", out / "report.pdf"],
        lambda folder, out: partial(mrviewer.write_report, _segmented(folder), out / "report.pdf"),
        _saving("Save a report…", "report.pdf"),
    ),
    "export-dicom": Feature(
        lambda folder, out: [
            "export-dicom",
            folder / "tissue",
            folder / "dicom",
            "--maps",
            "labels",
            "-o",
            out,
        ]
    ),
    "batch": Feature(lambda folder, out: ["batch", *_batch(folder), "-o", out]),
}
