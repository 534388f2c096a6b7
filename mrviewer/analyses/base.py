"""How an analysis is declared. Its flags, its form and its Python call all derive from the fields."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import Enum
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from mrviewer.analyses.steps.self_test import with_self_tests
from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.table import Document, Table
from mrviewer.core.task import Task
from mrviewer.core.threads import serial_blas
from mrviewer.core.volume import Volume

Image = InstanceOf[Volume]
Region = InstanceOf[Roi] | InstanceOf[Volume]
TableFile = InstanceOf[Table]
DocumentFile = InstanceOf[Document]
Data = Volume | Roi | Table | Document
# A "file" field takes a table or a document, and may take images or named choices too.
Role = Literal["image", "region", "file", "flag", "choice", "text", "integer", "number"]
_ROLES: dict[type, Role] = {
    Table: "file",
    Document: "file",
    Roi: "region",
    Volume: "image",
    bool: "flag",
    int: "integer",
    float: "number",
    str: "text",
}
_WANTED: dict[type, str] = {Volume: "an image", Table: "a table", Document: "a JSON file", Roi: "an ROI"}


class Use(Enum):
    """Marks for `Annotated` fields."""

    POSITIONAL = "required, and given without a flag on the command line"
    EXPERT = "folded away in the window"
    AUTOMATIC = "found from the data if it is left empty"
    REPEATS = "a scan and its rescan, for which one DICOM folder may stand"


@dataclass(frozen=True)
class Parameter:
    """One field, described for whatever builds an interface to it."""

    name: str
    label: str
    help: str
    role: Role
    many: bool
    most: int | None  # Of many.
    choices: tuple[str, ...]
    required: bool
    default: Any
    positional: bool
    expert: bool
    automatic: bool
    repeats: bool
    accepts: tuple[type, ...]  # The kinds of data.

    @property
    def is_input(self) -> bool:
        return bool(self.accepts)

    def is_choice(self, item: Any) -> bool:
        return isinstance(item, str) and item in self.choices

    def listed(self, value: Any) -> list[Any]:
        """The field's value as a list, whether it holds none, one or several."""
        if value is None:
            return []
        several = isinstance(value, Sequence | Iterator) and not isinstance(value, str)
        return list(value) if self.many and several else [value]

    def mapped(self, value: Any, change: Callable[[Any], Any]) -> Any:
        """The field's value with each item changed: a list if it holds several, or else the item or None."""
        items = list(map(change, self.listed(value)))
        return items if self.many else next(iter(items), None)


def _leaves(annotation: Any) -> list[Any]:
    return [leaf for part in get_args(annotation) for leaf in _leaves(part)] or [annotation]


def _describe(name: str, field: FieldInfo) -> Parameter:
    leaves = _leaves(field.annotation)
    return Parameter(
        name=name,
        label=field.title or name.replace("_", " ").capitalize(),
        help=field.description or "",
        role=next((role for kind, role in _ROLES.items() if kind in leaves), "choice"),
        many=get_origin(field.annotation) is tuple,
        most=next((each.max_length for each in field.metadata if hasattr(each, "max_length")), None),
        choices=tuple(leaf for leaf in leaves if isinstance(leaf, str)),
        required=field.is_required(),
        default=None if field.is_required() else field.default,
        positional=Use.POSITIONAL in field.metadata,
        expert=Use.EXPERT in field.metadata,
        automatic=Use.AUTOMATIC in field.metadata,
        repeats=Use.REPEATS in field.metadata,
        accepts=tuple(kind for kind in _WANTED if kind in leaves),
    )


class Analysis(BaseModel):
    """A frozen request: inputs and parameters as fields, and the work in `compute`.

    The docstring's first line is the command's summary. Import algorithms inside the functions that
    use them, so that a command's help and its form stay quick.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True, allow_inf_nan=False
    )

    command: ClassVar[str]

    different_patients: Annotated[
        bool, Use.EXPERT, Field(description="Go ahead even if the scans are of different people.")
    ] = False

    def compute(self, task: Task) -> Result:
        raise NotImplementedError

    @classmethod
    @cache
    def parameters(cls) -> tuple[Parameter, ...]:
        """The fields, with the required ones first."""
        consent, *described = (_describe(name, field) for name, field in cls.model_fields.items())
        if sum(1 + each.many for each in described if each.role == "image") > 1:
            described.append(consent)
        return tuple(sorted(described, key=lambda parameter: not parameter.required))

    @classmethod
    def build(
        cls, values: Mapping[str, Any], resolve: Callable[[Any], Data], task: Task | None = None
    ) -> Self:
        """Validate a request in which `resolve` turns each input, such as a path or a name, into data.

        With a task, several inputs are resolved side by side.
        """

        def data(given: tuple[Parameter, Any]) -> Data | str:
            parameter, item = given
            if parameter.is_choice(item):
                return item
            if Roi in parameter.accepts and (isinstance(item, Mapping) or str(item).startswith('{"')):
                return _written_roi(item, parameter.label)
            try:
                found = item if isinstance(item, Data) else resolve(item)
            except InputError as error:
                if not parameter.choices:
                    raise
                raise InputError(
                    f"{error} {parameter.label} may be {', '.join(parameter.choices)} or a file."
                ) from None
            if not isinstance(found, parameter.accepts):
                wanted = " or ".join([*(_WANTED[kind] for kind in parameter.accepts), *parameter.choices])
                raise InputError(f"{found.origin}: {parameter.label} must be {wanted}, which this is not.")
            return found

        fields = dict(values)
        fields |= {p.name: p.listed(fields[p.name]) for p in cls.parameters() if p.many and p.name in fields}
        given = {p: p.listed(fields[p.name]) for p in cls.parameters() if p.is_input and p.name in fields}
        items = [(parameter, item) for parameter, listed in given.items() for item in listed]
        resolved = iter(task.map(data, items, report=False) if task else map(data, items))
        for parameter, listed in given.items():
            found = tuple(next(resolved) for _ in listed)
            if found:
                fields[parameter.name] = found if parameter.many else found[0]
            else:
                del fields[parameter.name]
        try:
            return cls(**fields)
        except ValidationError as error:
            raise InputError(cls._explain(error.errors()[0])) from None

    @classmethod
    def check(cls, values: Mapping[str, Any], later: Collection[str]) -> None:
        """Refuse a request that is wrong whatever the fields in `later` turn out to hold."""
        try:
            cls(**{name: value for name, value in values.items() if name not in later})
        except ValidationError as error:
            for problem in error.errors():
                if not problem["loc"] or problem["loc"][0] not in later:
                    raise InputError(cls._explain(problem)) from None

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        name = str(problem["loc"][0]) if problem["loc"] else cls.command
        label = next((parameter.label for parameter in cls.parameters() if parameter.name == name), name)
        limits = problem.get("ctx", {})
        if problem["type"] == "missing":
            return f"{label}: this is needed."
        if problem["type"] == "too_short":
            return f"{label}: choose at least {limits['min_length']}."
        if problem["type"] == "too_long":
            return f"{label}: choose at most {limits['max_length']}."
        return f"{label}: {problem['msg'].removeprefix('Value error, ')}."

    def run(self, task: Task | None = None) -> Result:
        """`compute`, with a record of what went in."""
        inputs: dict[str, tuple[Volume, ...]] = {}
        files: dict[str, tuple[Table | Document, ...]] = {}
        parameters: dict[str, Any] = {}
        for parameter in self.parameters():
            value = getattr(self, parameter.name)
            items = parameter.listed(value)
            if volumes := tuple(item for item in items if isinstance(item, Volume)):
                inputs[parameter.name] = volumes
            if texts := tuple(item for item in items if isinstance(item, Table | Document)):
                files[parameter.name] = texts
            if not volumes and not texts:
                parameters[parameter.name] = parameter.mapped(value, _recorded)
        if not self.different_patients:
            _require_one_patient([volume for group in inputs.values() for volume in group])
        task = task or Task()
        with serial_blas():
            result = self.compute(task)
        result = with_self_tests(
            result, {key: each for key, each in result.maps.items() if each.kind == "p"}, task
        )
        task.report(1)
        about_inputs = (
            f"{volume.name}: {warning}"
            for group in inputs.values()
            for volume in group
            for warning in volume.warnings
        )
        warnings = tuple(dict.fromkeys((*about_inputs, *result.warnings)))
        return replace(
            result,
            analysis=self.command,
            parameters=parameters,
            inputs=inputs,
            files=files,
            warnings=warnings,
        )


def _recorded(item: Any) -> Any:
    return asdict(item) if isinstance(item, Roi) else item


def _written_roi(fields: str | Mapping[str, Any], label: str) -> Roi:
    """An ROI as a recipe or a copied command spells it."""
    reader = TypeAdapter(Roi)
    try:
        return reader.validate_json(fields) if isinstance(fields, str) else reader.validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{label}: this is not an ROI ({problem['msg']}, at {problem['loc']}).") from None


def _require_one_patient(volumes: list[Volume]) -> None:
    people = {volume.acquisition.patient: volume for volume in volumes if volume.acquisition.patient}
    if len(people) > 1:
        one, other, *_ = people.values()
        raise InputError(
            f"{one.origin} and {other.origin} are of different patients. If you mean to compare them, tick"
            " Different patients under More options, or pass --different-patients."
        )
