"""How an analysis is declared. Its flags, its form and its Python call all derive from the fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import Enum
from functools import cache
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, InstanceOf, ValidationError
from pydantic.fields import FieldInfo

from mrviewer.core.errors import InputError
from mrviewer.core.result import Result
from mrviewer.core.roi import Roi
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume

Image = InstanceOf[Volume]
Region = InstanceOf[Roi] | InstanceOf[Volume]
Role = Literal["image", "region", "flag", "choice", "integer", "number"]


class Use(Enum):
    """Marks for `Annotated` fields."""

    POSITIONAL = "required, and given without a flag on the command line"
    EXPERT = "folded away in the window"


@dataclass(frozen=True)
class Parameter:
    """One field, described for whatever builds an interface to it."""

    name: str
    label: str
    help: str
    role: Role
    many: bool
    choices: tuple[str, ...]
    required: bool
    default: Any
    positional: bool
    expert: bool

    @property
    def is_input(self) -> bool:
        return self.role in ("image", "region")

    def listed(self, value: Any) -> list[Any]:
        """The field's value as a list, whether it holds none, one or several."""
        if value is None:
            return []
        return (
            list(value)
            if self.many and isinstance(value, Sequence) and not isinstance(value, str)
            else [value]
        )


def _leaves(annotation: Any) -> list[Any]:
    return [leaf for part in get_args(annotation) for leaf in _leaves(part)] or [annotation]


def _describe(name: str, field: FieldInfo) -> Parameter:
    leaves = _leaves(field.annotation)
    roles: dict[type, Role] = {Roi: "region", Volume: "image", bool: "flag", int: "integer", float: "number"}
    return Parameter(
        name=name,
        label=field.title or name.replace("_", " ").capitalize(),
        help=field.description or "",
        role=next((role for kind, role in roles.items() if kind in leaves), "choice"),
        many=get_origin(field.annotation) is tuple,
        choices=tuple(leaf for leaf in leaves if isinstance(leaf, str)),
        required=field.is_required(),
        default=None if field.is_required() else field.default,
        positional=Use.POSITIONAL in field.metadata,
        expert=Use.EXPERT in field.metadata,
    )


class Analysis(BaseModel):
    """A frozen request: inputs and parameters as fields, and the work in `compute`.

    The docstring's first line is the command's summary. Import algorithms inside the functions that
    use them, so that listing the commands stays quick.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True, allow_inf_nan=False
    )

    command: ClassVar[str]

    def compute(self, task: Task) -> Result:
        raise NotImplementedError

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").strip().splitlines()[0]

    @classmethod
    @cache
    def parameters(cls) -> tuple[Parameter, ...]:
        """The fields, with the required ones first."""
        described = (_describe(name, field) for name, field in cls.model_fields.items())
        return tuple(sorted(described, key=lambda parameter: not parameter.required))

    @classmethod
    def build(
        cls, values: Mapping[str, Any], resolve: Callable[[Any], Volume | Roi], task: Task | None = None
    ) -> Self:
        """Validate a request in which `resolve` turns each input, such as a path or a name, into data.

        With a task, several inputs are resolved side by side.
        """

        def data(item: Any) -> Volume | Roi:
            return item if isinstance(item, Volume | Roi) else resolve(item)

        fields = dict(values)
        given = {p: p.listed(fields[p.name]) for p in cls.parameters() if p.is_input and p.name in fields}
        items = [item for listed in given.values() for item in listed]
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
            raise InputError(cls._explain(error)) from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        problem = error.errors()[0]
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
        parameters: dict[str, Any] = {}
        for parameter in self.parameters():
            value = getattr(self, parameter.name)
            if volumes := tuple(item for item in parameter.listed(value) if isinstance(item, Volume)):
                inputs[parameter.name] = volumes
            else:
                parameters[parameter.name] = asdict(value) if isinstance(value, Roi) else value
        task = task or Task()
        result = self.compute(task)
        task.report(1)
        about_inputs = (
            f"{volume.name}: {warning}"
            for group in inputs.values()
            for volume in group
            for warning in volume.warnings
        )
        warnings = tuple(dict.fromkeys((*about_inputs, *result.warnings)))
        return replace(result, analysis=self.command, parameters=parameters, inputs=inputs, warnings=warnings)
