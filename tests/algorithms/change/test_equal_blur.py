import numpy as np
from scipy import ndimage

from mrviewer.algorithms.change.equal_blur import Scan
from tests.visits import filters_over


def test_the_scan_that_was_not_interpolated_gets_the_same_blur_up_to_the_rim():
    x, y, z = np.indices((30, 26, 22))
    still = (np.sin(0.6 * x) * np.cos(0.5 * y) * np.sin(0.4 * z)).astype(np.float32)
    shift = np.array([0.5, 0.3, 0.6])
    scanned = np.sin(0.6 * (x - shift[0])) * np.cos(0.5 * (y - shift[1])) * np.sin(0.4 * (z - shift[2]))
    interpolated = ndimage.shift(scanned, -shift, order=1).astype(np.float32)
    moved = np.eye(4)
    moved[:3, 3] = shift
    mask = (x - 15) ** 2 + (y - 13) ** 2 + (z - 11) ** 2 < 70
    filters = filters_over(mask)
    scans = Scan(interpolated, moved), Scan(still, np.eye(4))
    np.testing.assert_array_equal(scans[0].as_blurred_as(scans[1], filters), interpolated[mask])
    left = scans[1].as_blurred_as(scans[0], filters) - interpolated[mask]
    assert np.abs(left).max() < 0.004 < 0.07 < np.abs(still - interpolated)[mask].max()


def test_missing_neighbours_do_not_spread():
    image = np.full((4, 5, 6), 7, np.float32)
    image[2, 2, 2], image[1, 3, 4] = np.nan, np.inf
    filters = filters_over(np.isfinite(image))
    finer = Scan(image, np.diag([1.5, 1.5, 1.5, 1]))
    np.testing.assert_allclose(Scan(image, np.eye(4)).as_blurred_as(finer, filters), 7)
