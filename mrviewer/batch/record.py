"""What was done in a workspace, as steps whose inputs are earlier outputs or the data themselves."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from mrviewer.batch.subject import Output
from mrviewer.core.roi import Roi
from mrviewer.core.step import Step
from mrviewer.core.volume import Volume
from mrviewer.workspace.layers import Outcome
from mrviewer.workspace.model import Workspace


def recorded_steps(workspace: Workspace, wanted: Iterable[Outcome]) -> list[Step]:
    """The wanted outcomes, each after those that it rests on. Values at their default are left out."""
    made = {
        volume: (outcome, key)
        for outcome in workspace.outcomes
        for key, volume in outcome.result.maps.items()
    }
    steps: dict[Outcome, Step] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, Volume) and item in made:
            outcome, key = made[item]
            return Output(record(outcome).name, key)
        return (
            {name: value for name, value in asdict(item).items() if value} if isinstance(item, Roi) else item
        )

    def record(outcome: Outcome) -> Step:
        if outcome not in steps:
            analysis, values = outcome.analysis, {}
            for parameter in analysis.parameters():
                value = getattr(analysis, parameter.name)
                if parameter.required or value != parameter.default:
                    values[parameter.name] = parameter.mapped(value, plain)
            stem = analysis.command.replace("-", "_")
            repeats = sum(step.command == analysis.command for step in steps.values())
            steps[outcome] = Step(f"{stem}_{repeats + 1}" if repeats else stem, analysis.command, values)
        return steps[outcome]

    for outcome in wanted:
        record(outcome)
    return list(steps.values())
