"""Work on each voxel by itself: in small pieces and in the order of memory, so no image is ever copied."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.threads import Value

_VALUES_PER_CHUNK = 1 << 18


def tally(count: Callable[[Array], Array], images: Sequence[Array], task: Task) -> Array:
    """The sum of `count` over pieces (images, voxels) of images that have one shape."""
    return np.sum(_map_pieces(lambda _, values: count(values), images, task), axis=0)


def map_voxels(
    function: Callable[[Array], Iterable[Array]],
    images: Sequence[Array],
    blanks: Sequence[np.generic],
    task: Task,
) -> list[Array]:
    """New images, whose values `function` gives from pieces (images, voxels) of the old ones.

    Each has the type of its one of `blanks`, and that value wherever all the old ones are NaN.
    """
    order = _slowest_first(images[0])
    made = [np.empty(images[0].transpose(order).shape, blank.dtype) for blank in blanks]

    def fill(planes: slice, values: Array) -> None:
        present = np.flatnonzero(~np.isnan(values).all(axis=0))
        for image, blank, found in zip(made, blanks, function(values.take(present, axis=1)), strict=True):
            image[planes] = blank
            image[planes].ravel()[present] = found.astype(blank.dtype, copy=False)

    _map_pieces(fill, images, task)
    return [image.transpose(np.argsort(order)) for image in made]


def _slowest_first(image: Array) -> Array:
    return np.argsort(-np.abs(image.strides) * (np.array(image.shape) > 1), kind="stable")


def _map_pieces(
    function: Callable[[slice, Array], Value], images: Sequence[Array], task: Task
) -> list[Value]:
    turned = [image.transpose(_slowest_first(images[0])) for image in images]
    return task.map_chunks(
        lambda planes: function(planes, np.array([each[planes] for each in turned]).reshape(len(turned), -1)),
        len(turned[0]),
        _VALUES_PER_CHUNK // (len(turned) * turned[0][0].size) + 1,
        report=False,
    )
