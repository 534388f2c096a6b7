"""One subject's steps, wherever they run. Only paths come in, and only numbers and words go back."""

import glob
import hashlib
import math
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from mrviewer.analyses import declaration
from mrviewer.analyses.base import Data
from mrviewer.core.about import VERSION
from mrviewer.core.errors import InputError
from mrviewer.core.step import Step
from mrviewer.core.task import Task
from mrviewer.io.dicom.repeats import with_series_chosen
from mrviewer.io.images import split_address
from mrviewer.io.inputs import load_input
from mrviewer.io.results.writing import save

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
    read, checksum, worked = cache(partial(_read, job.folder)), cache(_checksum), False
    for step in job.steps:
        folder = job.folder / step.name
        try:
            inputs = [
                checksum(item.address) if isinstance(item, File) else receipts[item.step].fingerprint
                for item in _inputs(step)
            ]
            fingerprint = _digest(repr((VERSION, step.command, _without_addresses(step), inputs)).encode())
            receipt = _receipt(folder)
            is_whole = receipt and all((folder / name).exists() for name in receipt.files)
            if receipt is None or receipt.fingerprint != fingerprint or not is_whole:
                worked = True
                _clear(folder, receipt)
                receipt = _run_step(step, folder, read, fingerprint)
            receipts[step.name] = receipt
        except Exception as error:
            return Report(receipts, f"{step.name}: {_reason(error, job)}", worked)
    return Report(receipts, worked=worked)


def _inputs(step: Step) -> list[File | Output]:
    return [item for item in step.items() if isinstance(item, File | Output)]


def _without_addresses(step: Step) -> str:
    """So that a cohort that has moved is not done again."""
    text = repr(step.values)
    for item in _inputs(step):
        if isinstance(item, File):
            text = text.replace(repr(item), split_address(item.address)[1] or "")
    return text


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _checksum(address: str) -> str:
    """Of all that reading this address may touch: a folder's files, or a file and its sidecars."""
    path = split_address(address)[0]
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name
    files = path.rglob("*") if path.is_dir() else path.parent.glob(f"{glob.escape(stem)}.*")
    digests = []
    for file in {path, *files}:
        if file.is_file():
            with file.open("rb") as stream:
                digests.append(hashlib.file_digest(stream, "sha256").digest())
    return _digest(b"".join(sorted(digests)))


def _receipt(folder: Path) -> Receipt | None:
    with suppress(OSError, ValidationError):
        return Receipt.model_validate_json((folder / _RECEIPT).read_bytes())
    return None


def _clear(folder: Path, receipt: Receipt | None) -> None:
    """Remove what an earlier run wrote here, and nothing else."""
    for name in (_RECEIPT, *(receipt.files if receipt else ())):
        (folder / Path(name).name).unlink(missing_ok=True)
    for unfinished in folder.glob(".writing-*"):
        shutil.rmtree(unfinished, ignore_errors=True)


def _read(subject: Path, item: File | Output | str) -> Data:
    if not isinstance(item, Output):
        return load_input(item)
    for ending in ("", ".nii.gz", ".csv"):
        if (path := subject / item.step / f"{item.key}{ending}").is_file():
            return load_input(path)
    raise InputError(f"step {item.step} made nothing called {item.key}.")


def _run_step(step: Step, folder: Path, read: Callable[[File | Output], Data], fingerprint: str) -> Receipt:
    from mrviewer.report.key_images import thumbnail

    start, others = time.perf_counter(), set(folder.glob("*"))
    values = with_series_chosen(step.command, step.values, Task())
    result = declaration(step.command).build(values, read, Task()).run()
    save(result, folder)
    seconds = time.perf_counter() - start
    if picture := thumbnail(result):
        (folder / THUMBNAIL).write_bytes(picture)
    receipt = Receipt(
        fingerprint=fingerprint,
        files=sorted(path.name for path in set(folder.glob("*")) - others),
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
    files = (item for step in job.steps for item in _inputs(step) if isinstance(item, File))
    places = {str(job.folder): job.subject}
    for file in files:
        path = split_address(file.address)[0]
        places |= {str(path): file.label} | {str(path.parent): "…"}
    for place in sorted(places, key=len, reverse=True):
        # What follows a folder, up to the message's colon, is a file within it.
        text = re.sub(re.escape(place) + r"([/\\][^:]*)?", places[place].replace("\\", "/"), text)
    return text
