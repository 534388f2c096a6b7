"""The task that scans opened together were most likely opened for."""

import re
from collections.abc import Sequence

from mrviewer.core.errors import InputError
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.visits import contrast_of, like_pairs


def _is_phantom(scan: Volume, task: Task) -> bool:
    from mrviewer.algorithms.qa.placing import plainest_slice
    from mrviewer.analyses.steps.qa_scene import _SURELY_SMOOTH, survey

    try:
        subject = survey(scan, "phantom", task).subject
    except InputError:
        return False
    return subject.texture(plainest_slice(subject, task)) < _SURELY_SMOOTH


def suggested_command(scans: Sequence[Layer], are_visits: bool, task: Task) -> str | None:
    """`are_visits` says that their headers show one patient's like scans at two visits."""
    volumes = [layer.volume for layer in scans]
    if any(volume.frames > 1 for volume in volumes):
        return "perfusion" if all(contrast_of(volume) == "dsc" for volume in volumes) else None
    all_pair_off = are_visits or 0 < len(scans) == 2 * len(like_pairs(scans))
    named_alike = len({re.sub(r"\d+|re(?=scan)", "", volume.name.lower()) for volume in volumes}) == 1
    if len(scans) == 2 and (all_pair_off or named_alike) and _is_phantom(volumes[0], task):
        return "qa"
    return "subtract" if all_pair_off else None
