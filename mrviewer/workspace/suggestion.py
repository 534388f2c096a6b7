"""The task that scans opened together were most likely opened for."""

import re
from collections.abc import Sequence

from mrviewer.core.task import Task
from mrviewer.workspace.layers import Layer
from mrviewer.workspace.visits import contrast_of, like_pairs


def suggested_command(scans: Sequence[Layer], are_visits: bool, task: Task) -> str | None:
    """`are_visits` says that their headers show one patient's like scans at two visits."""
    volumes = [layer.volume for layer in scans]
    if any(volume.frames > 1 for volume in volumes):
        return "perfusion" if all(contrast_of(volume) == "dsc" for volume in volumes) else None
    all_pair_off = are_visits or 0 < len(scans) == 2 * len(like_pairs(scans))
    named_alike = len({re.sub(r"\d+|re(?=scan)", "", volume.name.lower()) for volume in volumes}) == 1
    if len(scans) == 2 and (all_pair_off or named_alike):
        from mrviewer.analyses.steps.qa.scene import is_surely_phantom

        if is_surely_phantom(volumes[0], task):
            return "qa"
    return "subtract" if all_pair_off else None
