import numpy as np
import pytest

from mrviewer import Grid, Volume
from mrviewer.analyses.fuse import Fuse
from mrviewer.workspace.display import default_display
from mrviewer.workspace.model import Workspace

GRID = Grid((12, 12, 12), np.eye(4))


def opened(workspace, seed):
    volume = Volume(np.random.default_rng(seed).random(GRID.shape, np.float32), GRID, "p", "p")
    return workspace.add(volume, default_display(volume))


def fused(workspace, *layers):
    analysis = Fuse(maps=tuple(layer.volume for layer in layers), independent=True)
    result = analysis.run()
    looks = {key: default_display(volume) for key, volume in result.maps.items()}
    return workspace.publish("Fusion", layers, analysis, result, looks)


def test_a_repeat_refills_its_layers_and_makes_what_used_them_stale():
    workspace = Workspace()
    a, b = opened(workspace, 0), opened(workspace, 1)
    assert (a.name, b.name) == ("p", "p (2)")
    first = fused(workspace, a, b)
    layer = first.layers["p"]
    workspace.restyle(layer, threshold=0.3)
    second = fused(workspace, layer, b)
    assert not workspace.is_stale(second)
    assert fused(workspace, a, b) is first and first.layers["p"] is layer and layer.display.threshold == 0.3
    assert workspace.is_stale(second) and not workspace.is_stale(first)
    workspace.remove([a])
    assert workspace.is_stale(first)
    workspace.remove(workspace.layers)
    assert (workspace.outcomes, workspace.grid, workspace.selected) == ([], None, None)


def test_labels_that_scaling_has_blurred_are_still_labels():
    values = (np.indices(GRID.shape)[0] % 3 * 0.9999).astype(np.float32)
    display = default_display(Volume(values, GRID))
    assert display.kind == "labels"
    assert display.colour_indices(values[:3, 0, 0]).tolist() == [0, 1, 2]


def test_a_few_bright_voxels_do_not_set_the_window():
    values = np.random.default_rng(0).normal(100, 10, GRID.shape)
    values[0, 0, :3] = 1e6
    assert default_display(Volume(values, GRID)).levels == pytest.approx((74, 138), abs=6)
