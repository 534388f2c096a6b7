"""One subject's steps, wherever they run. Only paths come in, and only numbers and words go back."""

import hashlib
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from mrviewer.analyses import declaration
from mrviewer.analyses.base import Analysis, Data
from mrviewer.core.about import VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.harmless_names import harmless_part
from mrviewer.core.step import Step
from mrviewer.core.table import Named
from mrviewer.core.task import Task
from mrviewer.core.volume import Volume
from mrviewer.io.addresses import split_address
from mrviewer.io.formats.image_files import stem
from mrviewer.io.inputs import load_input
from mrviewer.io.privacy.file_names import rewording
from mrviewer.io.results.writing import Saved, result_writers
from mrviewer.io.staging import sweep, write_together
from mrviewer.workspace.requests import read_request

THUMBNAIL = "thumbnail.png"
_RECEIPT = ".finished.json"


@dataclass(frozen=True)
class File:
    """`label` stands for the address in whatever is saved, since a path may name the patient."""

    address: str
    label: str

    def __fspath__(self) -> str:
        return self.address


@dataclass(frozen=True)
class Output:
    step: str
    key: str


@dataclass(frozen=True)
class Job:
    subject: str
    folder: Path
    steps: tuple[Step, ...]
    problem: str = ""  # Found before the work started.


class Receipt(BaseModel):
    """Written last into a step's folder, so that it vouches for the files beside it."""

    fingerprint: str
    files: list[str]
    measures: dict[str, float | None]
    warnings: list[str]
    within_limits: bool
    seconds: float


@dataclass(frozen=True)
class Report:
    steps: dict[str, Receipt]
    reason: str = ""
    worked: bool = False  # Whether anything had to be computed.

    @property
    def status(self) -> Literal["done", "failed", "outside limits"]:
        if self.reason:
            return "failed"
        return "done" if all(step.within_limits for step in self.steps.values()) else "outside limits"


def run_subject(job: Job) -> Report:
    """Do the steps that are not yet done with these inputs. Whatever goes wrong becomes the reason."""
    receipts: dict[str, Receipt] = {}
    read, worked = cache(partial(_read, job.folder)), False
    for step in job.steps:
        folder, start = job.folder / step.name, time.perf_counter()
        receipt = _receipt(folder)
        try:
            request = read_request(declaration(step.command), step.values, Task(), read)
            is_whole = receipt and all((folder / name).exists() for name in receipt.files)
            if receipt is None or receipt.fingerprint != _fingerprint(request) or not is_whole:
                worked = True
                _clear(folder, receipt)
                receipt = _run_step(request, folder, start)
            receipts[step.name] = receipt
        except Exception as error:
            with suppress(OSError):
                _clear(folder, receipt)
            return Report(receipts, f"{step.name}: {_reason(error, job)}", worked)
    return Report(receipts, worked=worked)


def _fingerprint(request: Analysis) -> str:
    """Of what was read and not where from, so that a cohort that has moved is not done again."""

    def contents(item: Any) -> Any:
        if not isinstance(item, Volume | Named) or item.source is None:
            return item
        from_sidecars = (item.timing, item.acquisition) if isinstance(item, Volume) else ()
        return item.source.sha256, item.source.series, from_sidecars

    values = {each.name: each.mapped(getattr(request, each.name), contents) for each in request.parameters()}
    return hashlib.sha256(repr((VERSION, request.command, values)).encode()).hexdigest()


def _receipt(folder: Path) -> Receipt | None:
    with suppress(OSError, ValidationError):
        return Receipt.model_validate_json((folder / _RECEIPT).read_bytes())
    return None


def _clear(folder: Path, receipt: Receipt | None) -> None:
    """Remove what an earlier run wrote here, and nothing else."""
    for name in (_RECEIPT, *(receipt.files if receipt else ())):
        (folder / Path(name).name).unlink(missing_ok=True)
    sweep(folder)


def _read(subject: Path, item: File | Output | str) -> Data:
    if not isinstance(item, Output):
        return load_input(item)
    for ending in ("", ".nii.gz", ".csv"):
        if (path := subject / item.step / f"{item.key}{ending}").is_file():
            return load_input(path)
    raise InputError(f"step {item.step} made nothing called {item.key}.")


def _run_step(request: Analysis, folder: Path, start: float) -> Receipt:
    from mrviewer.report.key_images import thumbnail

    saved = Saved.of(request.run())
    result, writers = saved.result, result_writers(saved, folder, Task())
    write_together(folder, writers, result.all_inputs, Task())
    seconds = time.perf_counter() - start
    if picture := thumbnail(saved):
        (folder / THUMBNAIL).write_bytes(picture)
    receipt = Receipt(
        fingerprint=_fingerprint(request),
        files=[*writers, THUMBNAIL] if picture else list(writers),
        measures={
            key: each.value if math.isfinite(each.value) else None for key, each in result.measures.items()
        },
        warnings=list(result.warnings),
        within_limits=not result.failed,
        seconds=seconds,
    )
    (folder / _RECEIPT).write_text(receipt.model_dump_json(), encoding="utf-8")
    return receipt


def _reason(error: Exception, job: Job) -> str:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    files = (item for step in job.steps for item in step.items() if isinstance(item, File))
    places, names = {str(job.folder): job.subject}, {}
    for file in files:
        path = split_address(file.address)[0]
        places |= {str(path): file.label, str(path.parent): "…"}
        if harmless_part(name := stem(path)) != name:
            names[name] = file.label
    for place in sorted(places, key=len, reverse=True):
        # What follows a folder, up to the message's colon, is a file within it.
        text = re.sub(re.escape(place) + r"([/\\][^:]*)?", places[place].replace("\\", "/"), text)
    return rewording(names)(text)
