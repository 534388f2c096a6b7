"""One slice of one image, coloured and ready to paint."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QTransform

from mrviewer.algorithms.geometry.planes import boundaries
from mrviewer.core.arrays import Array

_ROOMY_PIXELS = 3  # A voxel this wide has room for a thicker outline.


class Sheet:
    """`indices` (uint8, by row and column) pick colours from `table` (256×4 RGBA).

    `placement` is a `Cut`'s. With `outline`, only the edges of each index but 0 are drawn.
    """

    def __init__(self, indices: Array, placement: Array, table: Array, *, outline: bool = False) -> None:
        self._placement = QTransform(*placement.T.ravel())
        colours = np.ascontiguousarray(table[:, [3, 0, 1, 2]]).view(">u4").ravel()
        self._image = QImage()
        self._lines: list[tuple[QColor, QPainterPath]] = []
        if outline:
            segments, owners = boundaries(indices)
            for colour in np.unique(colours[owners]):
                x, y = segments[colours[owners] == colour].reshape(-1, 2).T
                self._lines.append((QColor.fromRgba(int(colour)), pg.arrayToQPath(x, y, connect="pairs")))
        else:
            (height, width), pixels = indices.shape, indices.tobytes()
            indexed = QImage(pixels, width, height, width, QImage.Format.Format_Indexed8)
            indexed.setColorTable(colours.tolist())
            self._image = indexed.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)

    def paint(
        self,
        painter: QPainter,
        to_pixels: QTransform,
        opacity: float = 1.0,
        *,
        smooth: bool = False,
        rimmed: bool = False,
    ) -> None:
        """An outline that is `rimmed` has black on both sides, to stand out over any colour."""
        painter.save()
        painter.setOpacity(opacity)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        ratio = painter.deviceTransform().m11()
        placed = self._placement * to_pixels
        painter.setTransform(placed)
        painter.drawImage(0, 0, self._image)
        # A wide pen is many times slower than a hairline, so hairlines are laid side by side.
        is_roomy = abs(placed.determinant()) > _ROOMY_PIXELS**2
        width = round(ratio * (1 + (is_roomy or rimmed)))
        for shift in (*((-1, width) if rimmed else ()), *range(width)):
            painter.setTransform(placed * QTransform.fromTranslate(-shift / ratio, -shift / ratio))
            for colour, path in self._lines:
                painter.strokePath(path, QPen(colour if 0 <= shift < width else QColor("black"), 0))
        painter.restore()
