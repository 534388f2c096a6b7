"""SimpleITK's registration, kept repeatable and cancellable, and its transform file."""

from typing import Any

import numpy as np
import SimpleITK as sitk

from mrviewer.algorithms.geometry.masks import bounding_box
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.grid import LPS_TO_RAS
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

_BINS = 32
_MOST_STEPS = 60
_SEED = 1


def optimise(
    fixed: Volume,
    where: Mask,
    moving: Volume,
    start: Array,
    task: Task,
    *,
    count: int,
    steps: tuple[float, float],
    affine: bool = False,
    normal: int | None = None,
) -> Array:
    """Climb Mattes's mutual information from the pose `start`, on `count` samples of `where`.

    `steps` are the first and last step lengths in mm. The change is rigid unless `affine`, and stays
    in the plane across the fixed image's axis `normal` if that is given.
    """
    voxels = np.argwhere(where)
    box = bounding_box(where)
    points = fixed.grid.to_world(voxels[:: 1 + len(voxels) // 5000])
    # In a frame along the fixed image's axes and centred on the samples, the parameters hardly interact.
    # Its unit is the samples' spread, so that a step of any parameter moves them equally far.
    unit = float(np.sqrt(points.var(axis=0).mean() + fixed.grid.spacing.min() ** 2))
    frame = np.eye(4)
    left, _, right = np.linalg.svd(fixed.grid.affine[:3, :3] / fixed.grid.spacing)
    frame[:3, :3], frame[:3, 3] = unit * left @ right, points.mean(axis=0)
    to_frame = np.linalg.inv(frame)
    placement = to_frame @ fixed.grid.cropped(box).affine

    transform = sitk.AffineTransform(3) if affine else sitk.Euler3DTransform()
    method = sitk.ImageRegistrationMethod()
    # ITK's sums depend on how the samples are split between threads.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricFixedMask(_image(where[box].astype(np.uint8), placement))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(min(1.0, count / len(voxels)), _SEED)
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(steps[0] / unit, steps[1] / unit, _MOST_STEPS, 0.6, 1e-12)
    if normal is not None:
        across = np.eye(3)[normal]
        method.SetOptimizerWeights([*across, *(1 - across)])
    method.SetInitialTransform(transform, inPlace=True)
    method.AddCommand(sitk.sitkIterationEvent, lambda: task.cancelled and method.StopRegistration())
    try:
        method.Execute(
            _image(fixed.data[box], placement),
            _image(moving.data, to_frame @ np.linalg.inv(start) @ moving.grid.affine),
        )
    except RuntimeError:  # The images slid apart, or one is blank here. The caller judges the pose.
        return start
    finally:
        method.RemoveAllCommands()
        task.check()
    change = np.eye(4)
    change[:3, :3], change[:3, 3] = np.reshape(transform.GetMatrix(), (3, 3)), transform.GetTranslation()
    return start @ frame @ change @ to_frame


def transform_file(pose: Array) -> str:
    """The text of an ITK `.tfm` file, which maps fixed points to moving ones in LPS millimetres."""
    lps = LPS_TO_RAS @ pose @ LPS_TO_RAS
    parameters = " ".join(repr(float(value)) for value in (*lps[:3, :3].ravel(), *lps[:3, 3]))
    return (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {parameters}\nFixedParameters: 0 0 0\n"
    )


def _image(data: Array, affine: Array) -> Any:
    image = sitk.GetImageFromArray(np.ascontiguousarray(data.T))
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    return image
