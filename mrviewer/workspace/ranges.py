"""Lighting a range of one layer's values. The histograms and the Threshold tool share it."""

from mrviewer.algorithms.regions.selection import Between, Selection
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.model import Workspace


def light_range(workspace: Workspace, layer: Layer, low: float, high: float) -> None:
    rule = Between(min(low, high), max(low, high), with_zeros=layer.display.kind == "p")
    name = f"{layer.name_for_rois} {rule.text}"
    workspace.rois.light(Selection(name, (layer.volume,), (workspace.placed(layer),), workspace.frame, rule))


def lit_range(workspace: Workspace, layer: Layer) -> Between | None:
    lit = workspace.rois.lit
    return lit.rule if lit and lit.sources == (layer.volume,) and isinstance(lit.rule, Between) else None
