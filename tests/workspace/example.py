"""A small workspace with one of everything, made without running an analysis.

`python -m tests.workspace.example` saves it under `saved/`, named after the format's version.
"""

from pathlib import Path

import numpy as np

from mrviewer import Document, Grid, Result, Roi, Table, Task, Timing, Volume, load
from mrviewer.analyses import declaration
from mrviewer.core.chart import Chart, Series
from mrviewer.core.result import Measure
from mrviewer.core.roi import Ruler
from mrviewer.workspace.contents import Contents
from mrviewer.workspace.display import default_display
from mrviewer.workspace.layers import Pane
from mrviewer.workspace.model import Workspace
from mrviewer.workspace.saving import FORMAT_VERSION, save_workspace
from tests.scans import MARKER, world_of, write_marked

SAVED = Path(__file__).parent / "saved"
SAVED_NAME = f"format{FORMAT_VERSION}.mrviewer"
SHAPE, SPACING = (19, 21, 13), (4, 4, 4)
BOX = Roi("Box", "ellipse", (1.5, -2, 0), ((20, 0, 0), (0, 14, 0), (0, 0, 10)))
SHIFT = np.array([[1, 0, 0, 4.0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
COLUMNS = ("finding", "side", "x_mm", "y_mm", "z_mm", "volume_ml", "direction", "p")
SELF_TEST = Table(
    ("key", "map", "voxels", "lowest_bin_over_chance", "distance_from_flat", "outcome"),
    (("p", "Single-voxel p", 2500, 1.02, 0.004, "Flat"),),
)


def write_scans(folder: Path, prefix: str = "") -> tuple[Path, Path]:
    paths = (folder / f"first/{prefix}before.nii.gz", folder / f"second/{prefix}after.nii.gz")
    for path, shape in zip(paths, ((19, 21, 15), SHAPE), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_marked(path, shape, SPACING)
    return paths


def change_between(before: Volume, after: Volume) -> Result:
    """The marker, on the patient's right, is new."""
    grid = after.grid
    spot = np.linalg.norm(world_of(grid.shape, grid.affine) - MARKER, axis=-1) < 7
    evidence = np.where(after.data > 0, 12.0 * spot + 0.5, np.nan).astype(np.float32)
    row = (1, "right", *MARKER.tolist(), float(spot.sum() * grid.voxel_ml), "brighter", 1e-7)
    return Result(
        maps={
            "findings": Volume(spot.astype(np.uint8), grid, "Findings", "labels", labels={1: "1: right"}),
            "evidence": Volume(evidence, grid, "Evidence of change", "signed", "z"),
            "before_aligned": Volume(after.data - 200 * spot.astype(np.float32), grid, "Before, aligned"),
        },
        measures={"findings": Measure("Findings", 1), "gain": Measure("Gain of the pair", np.nan, "%")},
        tables={"findings": Table(COLUMNS, (row,)), "self_test": SELF_TEST},
        charts={"trend": Chart("Trend", "Time (s)", "Signal", (Series("Seen", (0, 1, 2), (3, np.inf, 4)),))},
        documents={"model.json": '{"a": 1}'},
        notes=(f"{before.name} was aligned with {after.name}.",),
        warnings=(f"{before.origin} is noisy.",),
        transforms={before: SHIFT},
        analysis="subtract",
        parameters={"aligned": False, "neighbours": "3d"},
        inputs={"before": (before,), "after": (after,)},
        files={"notes": (Table(("a",), ((1,),), name="Typed"), Document("{}", name="Pasted"))},
    )


def build(paths: tuple[Path, Path], workspace: Workspace | None = None) -> Workspace:
    workspace = workspace or Workspace()
    before, after = (workspace.add(scan, default_display(scan)) for scan in map(load, paths))
    times = Timing((0.0, 1.5), "header", 0.03, "sidecar")
    series = Volume(
        np.arange(48, dtype=np.int16).reshape(2, 3, 4, 2), Grid((2, 3, 4), SHIFT), "Made", timing=times
    )
    workspace.add(series, default_display(series), show=False)
    workspace.rois.add(BOX, "#123456")
    workspace.rois.add(Volume(after.volume.data > 200, after.volume.grid, "Painted", "labels"), visible=False)
    workspace.rois.measure([Ruler((0, 0, 0), (3, 4, 0))])
    values = {"before": (before.volume,), "after": (after.volume,), "mask": BOX, "neighbours": "3d"}
    result = change_between(before.volume, after.volume)
    looks = {key: default_display(volume) for key, volume in result.maps.items()}
    outcome = workspace.publish("Change", (before, after), declaration("subtract")(**values), result, looks)
    workspace.judge(outcome, 1, "real")
    workspace.reveal(outcome.layers["evidence"])
    workspace.restyle(outcome.layers["evidence"], threshold=3.25, opacity=0.5)
    workspace.compare(Pane("Before", before, False), Pane("After", after, (outcome.layers["findings"],)))
    workspace.move_cursor(MARKER)
    return workspace


def save_example(folder: Path) -> None:
    contents = Contents.of(build(write_scans(folder)), {"layout": "side", "zoom": 1.5}, "subtract")
    save_workspace(contents, folder / SAVED_NAME, Task())


if __name__ == "__main__":
    if (SAVED / SAVED_NAME).exists():
        raise SystemExit(f"{SAVED_NAME} stands for what users have already saved, and is never made again.")
    save_example(SAVED)
