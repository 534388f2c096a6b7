"""The demo: simulated scans, and the analyses to run on them with default settings."""

from collections.abc import Iterator

from mrviewer.analyses import cases, declaration
from mrviewer.analyses.base import Data
from mrviewer.analyses.simulate import CASES as PARTS
from mrviewer.core.plugins import member
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.table import Document
from mrviewer.core.task import Task

DEFAULT = "paper"
_TOURS = {DEFAULT: ("head", "followup", "perfusion"), "all": PARTS}
CASES = (*_TOURS, *PARTS)
# The slices through here show the marker, both ventricles, lesions and the late bolus.
VIEWPOINT = (-14.0, -12.0, 12.0)


def parts(case: str) -> tuple[str, ...]:
    return _TOURS.get(case, (case,))


def title(part: str) -> str:
    return (member(cases.__name__, part).__doc__ or part).splitlines()[0].removesuffix(".")


def steps(part: str) -> tuple[Step, ...]:
    return member(cases.__name__, part).STEPS


def shown_command(part: str) -> str:
    return getattr(member(cases.__name__, part), "SHOWN", steps(part)[0].command)


def simulate(part: str, task: Task) -> Result:
    return declaration("simulate").model_validate({"case": part}).run(task)


def outputs(result: Result, prefix: str = "") -> dict[str, Data]:
    """What a later step may take, by the key that it uses."""
    documents = {key: Document(text, name=key) for key, text in result.documents.items()}
    made: dict[str, Data] = {**documents, **result.tables, **result.maps}
    return {prefix + key: item for key, item in made.items()}


def run_demo(case: str, task: Task) -> Iterator[tuple[str, Result]]:
    """Each simulation and each analysis in turn, with a name for its folder."""
    for part in parts(case):
        simulated = simulate(part, task)
        yield f"simulated_{part}", simulated
        known = outputs(simulated)
        for step in steps(part):
            result = declaration(step.command).build(step.values, known.__getitem__).run(task)
            known |= outputs(result, f"{step.name}/")
            yield step.name, result
