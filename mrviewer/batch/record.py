"""What was done in a workspace, as steps whose inputs are earlier outputs or the data themselves."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from mrviewer.batch.subject import Output
from mrviewer.core.names import unique
from mrviewer.core.roi import Roi
from mrviewer.core.step import Step
from mrviewer.core.volume import Volume
from mrviewer.workspace.layers import Outcome
from mrviewer.workspace.model import Workspace


def recorded_steps(workspace: Workspace, wanted: Iterable[Outcome]) -> list[Step]:
    """The wanted outcomes, each after those that it rests on. Values at their default are left out."""
    made = {volume: (each, key) for each in workspace.outcomes for key, volume in each.result.maps.items()}
    steps: dict[Outcome, Step] = {}

    def plain(item: Any) -> Any:
        if isinstance(item, Volume) and item in made:
            outcome, key = made[item]
            return Output(record(outcome).name, key)
        if isinstance(item, Roi):
            return {name: value for name, value in asdict(item).items() if value}
        return item

    def record(outcome: Outcome) -> Step:
        if outcome not in steps:
            analysis, values = outcome.analysis, {}
            for parameter in analysis.parameters():
                value = getattr(analysis, parameter.name)
                if parameter.required or value != parameter.default:
                    values[parameter.name] = parameter.mapped(value, plain)
            name = unique(analysis.command.replace("-", "_"), (step.name for step in steps.values()), "{}_{}")
            steps[outcome] = Step(name, analysis.command, values)
        return steps[outcome]

    for outcome in wanted:
        record(outcome)
    return list(steps.values())
