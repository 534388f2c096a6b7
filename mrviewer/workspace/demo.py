"""The demo: simulated scans, and the analyses to run on them with default settings."""

from collections.abc import Iterator
from dataclasses import dataclass

from mrviewer.analyses import declaration
from mrviewer.core.result import Result
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume


@dataclass(frozen=True)
class Step:
    """An input is a simulated scan's key, or `STEP/MAP` for a map that an earlier step made."""

    name: str
    command: str
    inputs: dict[str, str | tuple[str, ...]]


STEPS = {
    "head": (Step("segment", "segment", {"scans": ("ir", "pd", "t2", "flair")}),),
    "followup": (
        Step("subtract_t2", "subtract", {"before": ("t2_before",), "after": ("t2_after",)}),
        Step("subtract_flair", "subtract", {"before": ("flair_before",), "after": ("flair_after",)}),
        Step("fuse", "fuse", {"maps": ("subtract_flair/p_neighbours", "subtract_t2/p_neighbours")}),
    ),
    "perfusion": (
        Step("perfusion_before", "perfusion", {"series": "dsc_before"}),
        Step("perfusion_after", "perfusion", {"series": "dsc_after"}),
    ),
}
CASES = ("all", *STEPS)
# The slices through here show the marker, both ventricles, lesions and the late bolus.
VIEWPOINT = (-14.0, -12.0, 12.0)


def parts(case: str) -> tuple[str, ...]:
    return tuple(STEPS) if case == "all" else (case,)


def simulate(part: str, task: Task) -> Result:
    return declaration("simulate").model_validate({"case": part}).run(task)


def run_demo(case: str, task: Task) -> Iterator[tuple[str, Result]]:
    """Each simulation and each analysis in turn, with a name for its folder."""
    for part in parts(case):
        simulated = simulate(part, task)
        yield f"simulated_{part}", simulated
        known: dict[str, Volume] = dict(simulated.maps)
        for step in STEPS[part]:
            result = declaration(step.command).build(step.inputs, known.__getitem__).run(task)
            known |= {f"{step.name}/{key}": volume for key, volume in result.maps.items()}
            yield step.name, result
