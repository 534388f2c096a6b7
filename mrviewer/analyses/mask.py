"""The automatic brain mask, as a command."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mrviewer.analyses.base import Analysis, Image, Use
from mrviewer.analyses.steps.prepare import prepare
from mrviewer.core.result import Measure, Result
from mrviewer.core.task import Task


class BrainMask(Analysis):
    """Find the brain in a head scan of any contrast."""

    command = "mask"

    scan: Annotated[Image, Use.POSITIONAL, Field(description="A T1, T2, PD, FLAIR or IR scan of the head.")]
    intracranial: Annotated[
        bool, Field(title="Up to the skull", description="Keep the CSF between the brain and the skull.")
    ] = False

    def compute(self, task: Task) -> Result:
        found = prepare((self.scan,), None, True, "intracranial" if self.intracranial else "brain", task)
        part = "Intracranial" if self.intracranial else "Brain"
        if found.basis == "foreground":
            part = "Foreground"
        mask = found.volume(found.mask.astype(np.uint8), f"{part} mask", kind="labels", labels={1: part})
        volume_ml = np.count_nonzero(found.mask) * found.grid.voxel_ml
        return Result(
            maps={"mask": mask},
            measures={"brain_ml": Measure(f"{part} volume", float(volume_ml), "ml")},
            notes=found.notes,
            warnings=found.warnings,
        )
