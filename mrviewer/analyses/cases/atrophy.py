"""Atrophy, against a simulated cohort."""

from functools import partial

from mrviewer.algorithms.atrophy.profile import BOX_KEYS, KEYS, REDUCED_KEYS, corrected, profile
from mrviewer.analyses.cases.base import SIDES
from mrviewer.analyses.simulate import Simulate
from mrviewer.analyses.steps.columns import marked
from mrviewer.core.result import Result
from mrviewer.core.step import Step
from mrviewer.core.table import Table
from mrviewer.core.task import Task

_PATTERN, _AGE = "Fronto-temporal", 68.0
_CLASSES = {"label": "diagnosis", "normal": "Normal"}
STEPS = (
    Step("atrophy", "atrophy", {"scans": ("t1", "t2"), "age": _AGE, "reference": "cohort", **_CLASSES}),
    Step(
        "classify",
        "classify",
        {"cohort": "cohort", "features": REDUCED_KEYS, "age": "age", **_CLASSES}
        | {"cases": "atrophy/case", "costs": "costs"},
    ),
)


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate.atrophy import PATTERNS, POSE, make_people, true_boxes, with_atrophy

    healthy, scanner = request.head(task.stage("Making the head", 0, 0.5)), request.scanner()
    head = with_atrophy(healthy, _PATTERN, task.stage("Shrinking the brain", 0.5, 0.75))
    people = make_people(healthy, _AGE, task.stage("Drawing the cohort", 0.75, 0.9))
    values = profile(corrected(people.csf_ml, people.intracranial_ml, people.ages)).round(4).tolist()
    rows = (
        (f"simulated-{number:03}", pattern, age, *own)
        for number, (pattern, age, own) in enumerate(
            zip(people.patterns, people.ages.tolist(), values, strict=True), 1
        )
    )
    cohort = Table(("subject", "diagnosis", "age", *KEYS), tuple(rows), name="Simulated cohort")
    costs = (("Reassure", 0, 10, 10, 10), ("Scan again", 1, 3, 4, 3), ("Refer", 5, 0, 0, 0))
    t1, t2 = task.stage("Scanning", 0.9, 0.96).map(partial(scanner.scan, head), ("t1", "t2"))
    truth = zip(BOX_KEYS, true_boxes(head, POSE, task.stage("Measuring", 0.96, 1)).tolist(), strict=True)
    return Result(
        {"t1": t1, "t2": t2, "truth_csf": head.truth("csf"), "truth_intracranial": head.mask},
        tables={
            "cohort": marked(cohort, simulated=True),
            "costs": Table(("action", *PATTERNS), costs, name="Made-up costs"),
            "truth_boxes": Table(("box", "csf_ml"), tuple(truth)),
        },
        notes=(SIDES, f"The head is {_AGE:g} years old, with the {_PATTERN.lower()} pattern."),
        details=head,
    )
