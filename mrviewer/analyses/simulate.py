"""Simulated scans, with the truth that they were made from."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from mrviewer.analyses import cases
from mrviewer.analyses.base import Analysis, Use
from mrviewer.core.plugins import member, member_names
from mrviewer.core.result import Result
from mrviewer.core.task import Task

if TYPE_CHECKING:
    from mrviewer.algorithms.simulate import Head, Scanner

CASES = member_names(cases.__name__)


class Simulate(Analysis):
    """Make simulated scans, with their truth.

    Every case with one seed is the same person, in the same place.
    """

    command = "simulate"

    case: Annotated[
        Literal[CASES],  # type: ignore[valid-type]
        Use.POSITIONAL,
        Field(description="What to simulate."),
    ]
    seed: Annotated[int, Field(ge=0, description="Another number gives another person and other noise.")] = 0
    voxel_size: Annotated[
        float,
        Field(
            ge=0.8,
            le=6,
            title="Voxel size (mm)",
            description="DSC series are never finer than 2.5 × 2.5 × 5 mm.",
        ),
    ] = 1.5
    noise: Annotated[
        float,
        Use.EXPERT,
        Field(gt=0, le=0.5, description="The noise's standard deviation, as a share of the brain's signal."),
    ] = 0.04
    shading: Annotated[
        float,
        Use.EXPERT,
        Field(ge=0, le=1, description="How much brightness varies across the brain: 0.2 is about ±10%."),
    ] = 0.2

    def compute(self, task: Task) -> Result:
        return member(cases.__name__, self.case).simulate(self, task)

    def head(self, task: Task) -> "Head":
        from mrviewer.algorithms.simulate import make_head

        return task.reuse(make_head, self.seed, self.voxel_size)

    def scanner(self) -> "Scanner":
        from mrviewer.algorithms.simulate import Scanner

        return Scanner(self.noise, self.shading)
