"""A trained classifier as JSON. Every later release must still open version 1."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from mrviewer.algorithms.parzen.density import Kernel, Parzen, Tails
from mrviewer.algorithms.parzen.learn import Classifier
from mrviewer.core.arrays import Array
from mrviewer.core.errors import InputError
from mrviewer.core.table import Document
from mrviewer.core.task import Task

_FORMAT = "mrviewer Parzen classifier"
_VERSION = 1


@dataclass(frozen=True, eq=False)
class Model:
    """A classifier with the names that it goes by. `about` says in words how it was made and how it did."""

    classifier: Classifier
    classes: tuple[str, ...]
    features: tuple[str, ...]
    age: str | None
    simulated: bool
    about: tuple[str, ...]

    @property
    def sample_priors(self) -> Array:
        sizes = np.bincount(self.classifier.parzen.labels, self.classifier.parzen.weights)
        return sizes / sizes.sum()

    def to_json(self) -> str:
        parzen = self.classifier.parzen
        kernel, tails = parzen.kernel, parzen.kernel.tails
        record = {
            "format": _FORMAT,
            "version": _VERSION,
            "simulated": self.simulated,
            "about": self.about,
            "features": self.features,
            "age": self.age,
            "width": kernel.width,
            "plain": kernel.plain,
            "tails": tails and {"middle": tails.middle, "spread": tails.spread},
            "origin": parzen.origin,
            "slopes": parzen.slopes,
            "whitening": parzen.whitening,
            "classes": [
                {
                    "name": name,
                    "mean": parzen.means[label],
                    "members": parzen.members[parzen.labels == label],
                    "weights": parzen.weights[parzen.labels == label],
                    "usual_log_densities": self.classifier.usual[label],
                }
                for label, name in enumerate(self.classes)
            ],
        }
        return json.dumps(record, default=np.ndarray.tolist) + "\n"


def read_model(document: Document, _: Task) -> Model:
    try:
        record = json.loads(document.text)
        if record["format"] != _FORMAT:
            raise LookupError
        if record["version"] > _VERSION:
            raise InputError(f"{document.origin}: a later mrviewer saved this model. Upgrade to use it.")
        return _model(record)
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError):
        raise InputError(f"{document.origin}: this is not a whole model.json as classify saves it.") from None


def _numbers(values: Any, *shape: int, positive: bool = False) -> Array:
    array = np.array(values, dtype=float)
    if array.shape != shape or not array.size or not (np.abs(array) < 1e100).all():
        raise ValueError
    if positive and array.min() <= 0:
        raise ValueError
    return array


def _model(record: dict[str, Any]) -> Model:
    size, classes = len(record["features"]), record["classes"]
    tails = record["tails"]
    if tails is not None:
        tails = Tails(_numbers(tails["middle"], size), _numbers(tails["spread"], size, positive=True))
    kernel = Kernel(float(_numbers(record["width"], positive=True)), tails, bool(record["plain"]))
    counts = [len(each["members"]) for each in classes]
    usual = [_numbers(each["usual_log_densities"], len(each["usual_log_densities"])) for each in classes]
    names = tuple(str(each["name"]) for each in classes)
    is_possible = len(set(names)) == len(names) > 1 and min(map(len, usual)) >= 3
    if not is_possible or (kernel.width > 1 and not kernel.plain):
        raise ValueError
    weights = [_numbers(each["weights"], len(each["members"]), positive=True) for each in classes]
    parzen = Parzen(
        kernel,
        origin=_numbers(record["origin"], size),
        slopes=_numbers(record["slopes"], size),
        whitening=_numbers(record["whitening"], size, size),
        means=_numbers([each["mean"] for each in classes], len(classes), size),
        members=_numbers([row for each in classes for row in each["members"]], sum(counts), size),
        labels=np.repeat(np.arange(len(classes)), counts),
        weights=np.concatenate(weights),
    )
    return Model(
        Classifier(parzen, tuple(map(np.sort, usual))),
        names,
        tuple(map(str, record["features"])),
        None if record["age"] is None else str(record["age"]),
        bool(record["simulated"]),
        tuple(map(str, record["about"])),
    )
