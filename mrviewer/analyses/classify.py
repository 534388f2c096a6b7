"""The Parzen classifier on a cohort table (the paper's section 3 and Table 2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mrviewer.algorithms.parzen.agreement import agreement, confusion, intervals
from mrviewer.algorithms.parzen.density import Kernel
from mrviewer.algorithms.parzen.learn import learn
from mrviewer.algorithms.risk import posteriors
from mrviewer.analyses.base import Analysis, DocumentFile, TableFile, Use
from mrviewer.analyses.steps import columns, stakes
from mrviewer.analyses.steps.classifier_file import Model, read_model
from mrviewer.analyses.steps.stakes import Costs, named_columns, read_costs, read_priors
from mrviewer.analyses.steps.training import Roles, Training, read_training
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series
from mrviewer.core.errors import InputError
from mrviewer.core.result import Measure, Result
from mrviewer.core.table import Cell, Document, Table
from mrviewer.core.task import Task

LIKE_NONE = "none of these"
_SIMULATED = "The cohort is SIMULATED. Nothing here says anything about a real patient."
_SCORES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "kappa": "Kappa"}
_MOST_PLOTTED = 500


@dataclass(frozen=True, eq=False)
class _Evidence:
    """What the data say of some cases, before any prior or cost. Arrays have a row for each case."""

    names: list[str]
    log_likelihoods: Array
    p_values: Array
    in_overview: Array
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class _Trained:
    model: Model
    saved: str
    training: Training
    held_out: _Evidence


class Classify(Analysis):
    """Learn classes from a cohort table, and weigh new cases against them."""

    command = "classify"

    cohort: Annotated[
        TableFile | DocumentFile,
        Use.POSITIONAL,
        Field(description="A table with a row for each subject or visit, or a model.json saved earlier."),
    ]
    label: Annotated[
        str | None, Field(title="Class", description="The column that holds each row's class.")
    ] = None
    features: Annotated[
        tuple[str, ...], Field(max_length=100, description="The columns of numbers to classify by.")
    ] = ()
    age: Annotated[
        str | None, Field(description="The column of ages. The normal class's trend with age is removed.")
    ] = None
    normal: Annotated[str | None, Field(description="The class on which the age trend is fitted.")] = None
    subject: Annotated[
        str | None,
        Use.EXPERT,
        Field(
            description="The column that says whose visit a row is, so that a person is left out whole."
            " One called subject, participant or patient is used without asking."
        ),
    ] = None
    cases: Annotated[
        TableFile | None,
        Field(title="New cases", description="A table of cases to classify, with the same columns."),
    ] = None
    priors: Annotated[
        Literal["equal", "sample"] | TableFile,
        Field(description="Classes alike, as common as in the cohort, or a table of classes and priors."),
    ] = "equal"
    costs: Annotated[
        TableFile | None,
        Field(
            description="A table with a row for each action, and its cost under each class in the columns."
            " Without one, every wrong answer costs 1."
        ),
    ] = None
    significance: Annotated[
        float,
        Use.EXPERT,
        Field(gt=0, lt=1, title="Unlike below p", description="A case is unlike a class below this p-value."),
    ] = 0.05
    kernel_width: Annotated[
        float | None,
        Use.EXPERT,
        Use.AUTOMATIC,
        Field(
            ge=1e-3,
            le=1e3,
            description="Use the plain Parzen classifier, with round kernels this many sd of each feature"
            " wide, instead of choosing a kernel from the data.",
        ),
    ] = None

    def compute(self, task: Task) -> Result:
        trained = None
        if isinstance(self.cohort, Document):
            model = self._saved_model(self.cohort, task)
        else:
            trained = task.reuse(_train, self.cohort, self._roles(), self.kernel_width)
            model = trained.model
        priors = model.sample_priors if self.priors == "sample" else read_priors(self.priors, model.classes)
        costs = read_costs(self.costs, model.classes) if self.costs else Costs.of_mistakes(model.classes)
        result = self._validated(trained, priors, costs) if trained else Result()
        new = task.reuse(_weigh, model, self.cases) if self.cases else None
        cases = self._cases(new, model, priors, costs) if new else result.tables["held_out"]
        return replace(
            result,
            tables={"cases": cases, **stakes.stated(priors, costs), **result.tables},
            charts={"overview": _overview(model, new)},
            notes=(*model.about, *result.notes),
            warnings=(
                *[_SIMULATED] * model.simulated,
                *result.warnings,
                *((*new.warnings, *self._novel(cases)) if new else ()),
            ),
            details=model,
        )

    def _roles(self) -> Roles:
        if not self.label or not self.features:
            lacking = ["which column holds the class (--label)"] * (not self.label)
            lacking += ["which columns hold the features (--features)"] * (not self.features)
            raise InputError(f"{self.cohort.origin}: say {', and '.join(lacking)}.")
        if self.age and not self.normal:
            raise InputError(
                f"{self.cohort.origin}: to correct for age, say which class is normal (--normal)."
            )
        return Roles(self.label, self.features, self.age, self.normal, self.subject)

    def _saved_model(self, document: Document, task: Task) -> Model:
        model = task.reuse(read_model, document)
        if self.cases is None:
            raise InputError(f"{document.origin}: a saved model needs new cases to classify (--cases).")
        if any((self.label, self.features, self.age, self.normal, self.subject, self.kernel_width)):
            raise InputError(
                f"{document.origin}: a saved model has its own columns and kernel. Give only cases, priors"
                " and costs."
            )
        return model

    def _validated(self, trained: _Trained, priors: Array, costs: Costs) -> Result:
        model, training, cohort = trained.model, trained.training, trained.training.cohort
        answers = posteriors(trained.held_out.log_likelihoods, priors).argmax(axis=1)
        counts = confusion(cohort.labels, answers, cohort.classes)
        limits = intervals(cohort.labels, answers, cohort.people, cohort.classes)
        measures = {}
        for key, value, (low, high) in zip(_SCORES, agreement(counts).tolist(), limits.tolist(), strict=True):
            measures[key] = Measure(_SCORES[key], value)
            measures[f"{key}_low"] = Measure(f"{_SCORES[key]}, low", low)
            measures[f"{key}_high"] = Measure(f"{_SCORES[key]}, high", high)
        truths = [model.classes[label] for label in cohort.labels]
        corner = "simulated class" if model.simulated else "true class"
        rows = ((name, *row) for name, row in zip(model.classes, counts.tolist(), strict=True))
        whose = "your" if isinstance(self.priors, Table) else self.priors.replace("sample", "the sample's")
        return Result(
            measures=measures,
            tables={
                "confusion": Table((corner, *model.classes), tuple(rows)),
                "held_out": self._cases(trained.held_out, model, priors, costs, truths),
                **({"left_out": training.left_out} if training.left_out.rows else {}),
            },
            documents={"model.json": trained.saved},
            notes=(
                "In the confusion matrix, rows are the truth and columns the most probable class under"
                f" {whose} priors, with each person left out in turn. Low and high are 95% limits.",
            ),
            warnings=training.warnings,
        )

    def _cases(
        self, evidence: _Evidence, model: Model, priors: Array, costs: Costs, truths: Sequence[Cell] = ()
    ) -> Table:
        """Evidence first, then what the priors make of it, then what the costs make of that."""
        classes = np.array(model.classes)
        with np.errstate(over="ignore"):
            likelihoods = np.exp(evidence.log_likelihoods)
        table = stakes.table_of(
            {
                "case": evidence.names,
                **({"true_class": truths} if truths else {}),
                **named_columns("likelihood", model.classes, likelihoods),
                **named_columns("log_likelihood", model.classes, evidence.log_likelihoods),
                **named_columns("p", model.classes, evidence.p_values),
                "like": [
                    "" if np.isnan(p[0]) else " or ".join(classes[p >= self.significance]) or LIKE_NONE
                    for p in evidence.p_values
                ],
                **stakes.decision_columns(posteriors(evidence.log_likelihoods, priors), costs),
                **named_columns("overview", "xy", evidence.in_overview),
            }
        )
        return columns.marked(table, model.simulated)

    def _novel(self, cases: Table) -> tuple[str, ...]:
        pairs = zip(cases.texts("case"), cases.cells("like"), strict=True)
        names = [name for name, like in pairs if like == LIKE_NONE]
        return (
            f"Like none of these classes (every p is below {self.significance:g}): {columns.listing(names)}."
            " Posteriors and risks assume that one class is true, so do not rely on them there.",
        ) * bool(names)


def _train(table: Table, roles: Roles, width: float | None, task: Task) -> _Trained:
    training = read_training(table, roles)
    cohort = training.cohort
    learnt = learn(cohort, Kernel(width, plain=True) if width else None, task)
    parzen = learnt.classifier.parzen
    balanced = agreement(confusion(cohort.labels, learnt.log_likelihoods.argmax(axis=1), cohort.classes))[1]
    sizes = ", ".join(f"{name} {size:.0f}" for name, size in zip(training.classes, cohort.sizes, strict=True))
    about = [
        f"The cohort: {sizes}. By likelihood alone, its cross-validated balanced accuracy is {balanced:.1%}.",
        *training.notes,
        f"The kernels are round, and {width:g} sd wide."
        if width
        else f"The kernel width is {parzen.kernel.width:g} times the spread within classes"
        f"{', with long tails shortened' * bool(parzen.kernel.tails)}. That was chosen again inside the"
        " cross-validation.",
    ]
    if cohort.normal is not None:
        about.append(
            f"The age trend is this cohort's own: a line through {training.classes[cohort.normal]}, fitted"
            " again without each person left out."
        )
    simulated = columns.is_simulated(table)
    model = Model(learnt.classifier, training.classes, training.features, roles.age, simulated, tuple(about))
    held_out = _Evidence(
        training.names,
        learnt.log_likelihoods,
        learnt.p_values,
        parzen.members @ learnt.classifier.best_view(),
    )
    return _Trained(model, model.to_json(), training, held_out)


def _weigh(model: Model, table: Table, task: Task) -> _Evidence:
    table = columns.without_totals(table)
    needed = [*model.features, *filter(None, [model.age])]
    values = columns.measurements(table, needed)
    gaps, whole = columns.gaps(table, np.isnan(values), needed), ~np.isnan(values).any(axis=1)
    if not whole.any():
        raise InputError(
            f"{table.origin}: no case is complete. Row {gaps.rows[0][1]} has no {gaps.rows[0][2]}."
        )
    features = values[whole, : len(model.features)]
    ages = values[whole, -1] if model.age else np.zeros(len(features))
    log_likelihoods, p_values = np.full((2, len(values), len(model.classes)), np.nan)
    places = np.full(values[:, : len(model.features)].shape, np.nan)
    log_likelihoods[whole], p_values[whole] = model.classifier.judge(features, ages, task)
    places[whole] = model.classifier.parzen.places(features, ages)
    warnings = columns.gap_warnings(table, gaps, "were not classified")
    return _Evidence(
        columns.row_names(table), log_likelihoods, p_values, places @ model.classifier.best_view(), warnings
    )


def _overview(model: Model, new: _Evidence | None) -> Chart:
    parzen, view = model.classifier.parzen, model.classifier.best_view()
    groups = [
        (name, parzen.members[parzen.labels == label] @ view) for label, name in enumerate(model.classes)
    ]
    series = []
    for name, places in [*groups, *([("New cases", new.in_overview)] if new else [])]:
        x, y = places[:: -(-len(places) // _MOST_PLOTTED)].T.tolist()
        series.append(Series(name, tuple(x), tuple(y), "points"))
    title = f"The {'SIMULATED ' * model.simulated}cohort, where its classes differ most"
    return Chart(title, "First direction (sd)", "Second direction (sd)", tuple(series))
