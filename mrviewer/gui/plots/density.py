"""The scattergram's picture: the density, the selected ROI's part of it, and a histogram along two sides."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.lib.stride_tricks import sliding_window_view
from PyQt6.QtCore import QRectF, pyqtSignal
from PyQt6.QtGui import QColor, QPainter, QTransform

from mrviewer.algorithms.histograms import Joint
from mrviewer.core.arrays import Array
from mrviewer.gui import theme
from mrviewer.gui.plots.base import SelectingPlot
from mrviewer.workspace.colours import named_colours
from mrviewer.workspace.display import COLOURS
from mrviewer.workspace.rois import RoiSet

_MARGIN_PIXELS = 18
_FEW_CELLS = 150  # An ROI on fewer is drawn with larger dots, or it would be lost.
_SHARES_SHOWN = 200  # The ratio of the brightest share of a column to a faint one.


def _shades(values: Array, top: float) -> Array:
    """Entries of a colour table by the logarithm, with 0 for what is empty."""
    shade = np.minimum(np.log1p(values) / np.log1p(max(top, 1)), 1)
    return np.where(values > 0, 1 + shade * (COLOURS - 1), 0).astype(np.uint8)


def _column_shades(joint: Joint) -> Array:
    # A column with a few voxels has shares near 1, which must not set the scale.
    usual = np.average(joint.column_shares.max(axis=0), weights=joint.marginals[0] + 1e-9) or 1
    return _shades(joint.column_shares * (_SHARES_SHOWN / usual), _SHARES_SHOWN)


def show_shades(item: pg.ImageItem, shades: Array, x_edges: Array, y_edges: Array, table: Array) -> None:
    """Entries of a colour `table`, by (y, x), from the first edge to the last."""
    item.setImage(shades, levels=None, autoLevels=False, lut=table)
    item.setRect(QRectF(x_edges[0], y_edges[0], x_edges[-1] - x_edges[0], y_edges[-1] - y_edges[0]))


def _tints(colour: str) -> Array:
    """From a faint colour to nearly white."""
    rgb = QColor(colour).getRgb()[:3]
    ramp = pg.ColorMap([0, 0.6, 1], [(*rgb, 170), (*rgb, 255), (255, 255, 255, 255)])
    return np.vstack([np.zeros((1, 4), np.uint8), ramp.getLookupTable(nPts=COLOURS, alpha=True)])


class _Margin(pg.GraphicsWidget):
    """The histogram of one axis, which follows the plot's zoom. A drag along it spans a range."""

    spanned = pyqtSignal(int, float, float)

    def __init__(self, box: pg.ViewBox, axis: int) -> None:
        super().__init__()
        self._box, self._axis = box, axis
        self.bars: list[tuple[Array, Array, str]] = []  # Edges, counts and a colour.
        (self.setFixedWidth if axis else self.setFixedHeight)(_MARGIN_PIXELS)
        self.setFlag(self.GraphicsItemFlag.ItemClipsToShape)

    def mouseDragEvent(self, event: Any) -> None:
        event.accept()
        ends = map(self._box.mapSceneToView, (event.buttonDownScenePos(), event.scenePos()))
        self.spanned.emit(self._axis, *(end.y() if self._axis else end.x() for end in ends))

    def paint(self, painter: QPainter, *_: object) -> None:
        low, high = self._box.viewRange()[self._axis]
        width, height = self.width(), self.height()
        # From (share of the axis, share of the tallest bar) to pixels.
        to_pixels = (
            (0, -height, width - 1, 0, 1, height) if self._axis else (width, 0, 0, 1 - height, 0, height - 1)
        )
        painter.setTransform(QTransform(*to_pixels), combine=True)
        for edges, counts, colour in self.bars:
            # The tallest bin is often the background, and would flatten the tissues.
            top = np.percentile(counts[counts > 0], 98) if counts.any() else 1
            heights = np.pad(np.repeat(np.minimum(counts / top, 1), 2), 1)
            along = np.clip((np.repeat(edges, 2) - low) / (high - low), 0, 1)
            painter.fillPath(pg.arrayToQPath(along, heights), QColor(colour))


class DensityPlot(SelectingPlot):
    def __init__(self, rois: RoiSet) -> None:
        super().__init__(rois)
        self.image, self.roi_image = (pg.ImageItem(axisOrder="row-major") for _ in range(2))
        self.addItem(self.image)
        self.addItem(self.roi_image)
        self.margins = [_Margin(self.getViewBox(), axis) for axis in range(2)]
        layout = self.getPlotItem().layout
        layout.setContentsMargins(2, 0, 2, 2)
        for margin, side, cell in zip(self.margins, ("top", "right"), ((1, 1), (2, 2)), strict=True):
            layout.removeItem(self.getAxis(side))
            layout.addItem(margin, *cell)
        self.getViewBox().sigRangeChanged.connect(self._update_margins)

    def show_counts(self, joint: Joint | None, roi: tuple[Joint, str] | None, *, by_column: bool) -> None:
        """`roi` is an ROI's own counts, on the same bins, and its colour."""
        layers = [(joint, f"#a0{theme.MUTED[1:]}")] if joint else []
        if joint is None:
            self.image.clear()
        else:
            shades = _column_shades(joint) if by_column else _shades(joint.counts, joint.counts.max())
            show_shades(self.image, shades, joint.x_edges, joint.y_edges, named_colours("Inferno"))
        if roi is not None and roi[0].counts.any():
            part, colour = roi
            shades = _shades(part.counts, part.counts.max())
            if np.count_nonzero(shades) < _FEW_CELLS:
                shades = sliding_window_view(np.pad(shades, 1), (3, 3)).max(axis=(2, 3))
            show_shades(self.roi_image, shades, part.x_edges, part.y_edges, _tints(colour))
            layers.append((part, f"#b0{colour[1:]}"))
        else:
            self.roi_image.clear()
        self.image.setOpacity(0.4 if len(layers) > 1 else 1)
        for axis, margin in enumerate(self.margins):
            margin.bars = [
                ((each.x_edges, each.y_edges)[axis], each.marginals[axis], colour) for each, colour in layers
            ]
        self._update_margins()

    def _update_margins(self) -> None:
        for margin in self.margins:
            margin.update()
