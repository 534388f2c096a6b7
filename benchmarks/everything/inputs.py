"""Inputs for every feature at three sizes, from a simulated person that nothing else uses."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

import mrviewer
from mrviewer import Grid, Result, Table, Volume
from tests import dicoms

_SEED = 20_270
_ROWS = {"slice": 100, "usual": 1000, "tenfold": 10_000}


def resized(volume: Volume, size: str, rng: np.random.Generator) -> Volume:
    """One slice, or ten times the voxels with fresh noise on top."""
    volume = volume.canonical()
    grid, data = volume.grid, volume.data
    if size == "slice":
        middle = round(0.62 * grid.shape[2]) if grid.shape[2] > 20 else grid.shape[2] // 2
        box = (slice(None), slice(None), slice(middle, middle + 1))
        return replace(volume, data=data[box], grid=grid.cropped(box))
    if size == "usual":
        return volume
    long = np.array(grid.shape) > 1
    shape = np.rint(np.array(grid.shape) * np.where(long, 10 ** (1 / long.sum()), 1)).astype(int)
    steps = (np.array(grid.shape) - 1) / np.maximum(shape - 1, 1) + ~long
    frames = np.empty((volume.frames, *shape), np.float32)
    for number, frame in enumerate(frames):
        ndimage.zoom(volume.frame(number), shape / grid.shape, output=frame, order=1, mode="nearest")
        frame += 0.01 * data.max() * rng.standard_normal(frame.shape, dtype=np.float32)
    data = np.moveaxis(np.abs(frames, out=frames), 0, -1) if volume.frames > 1 else np.abs(frames[0])
    return replace(volume, data=data, grid=Grid(tuple(shape.tolist()), grid.affine @ np.diag([*steps, 1])))


def write_inputs(folder: Path, *sizes: str) -> None:
    task, rng, scans = mrviewer.Task(), np.random.default_rng(_SEED), {}
    wanted = {
        "head": "ir t2",
        "followup": "flair_before flair_after",
        "perfusion": "dsc_before dsc_after",
        "phantom": "scan rescan",
    }
    for case, keys in wanted.items():
        maps = mrviewer.simulate(case, seed=_SEED, voxel_size=1, task=task).maps
        scans |= {key: maps[key] for key in keys.split()}
    for size in sizes:
        for key, scan in scans.items():
            mrviewer.save(Result({key: (scan := resized(scan, size, rng))}), folder / size)
            if key in ("ir", "t2"):
                p = np.where(scan.data > scan.data.mean(), rng.random(scan.data.shape, np.float32), np.nan)
                mrviewer.save(Result({f"p_{key}": Volume(p, scan.grid, kind="p")}), folder / size)
        groups = rng.integers(0, 4, _ROWS[size])
        values = rng.standard_normal((len(groups), 5)) + np.eye(5)[groups]
        tables = {
            "cohort": Table(
                ("group", *"abcde"),
                tuple((f"g{g}", *row) for g, row in zip(groups, values.tolist(), strict=True)),
            ),
            "costs": Table(("action", "Unchanged", "Changed"), (("Pass", 0, 10), ("Report", 20, 0))),
        }
        mrviewer.save(Result(tables=tables), folder / size)
        _write_later_inputs(folder / size)


def _write_later_inputs(folder: Path) -> None:
    """What is made from the scans. The recipe comes last, and so marks a whole folder."""
    scan = mrviewer.load(folder / "ir.nii.gz")
    mrviewer.save(Result(mrviewer.mask(scan).maps), folder)
    stored = replace(scan, data=np.clip(4000 * scan.data / scan.data.max(), 0, None))
    series = dicoms.store(folder / "dicom", dicoms.slices(stored))
    mrviewer.save(mrviewer.segment([series, folder / "t2.nii.gz"]), folder / "tissue")
    (folder / "subjects.csv").write_text("subject,scan\n" + "".join(f"s{n},ir.nii.gz\n" for n in range(4)))
    (folder / "recipe.toml").write_text('[[step]]\ncommand = "mask"\nscan = "{scan}"')


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1]), *sys.argv[2:])
