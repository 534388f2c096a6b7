"""Made-up cohorts, for the tests of the classifier."""

import numpy as np

from mrviewer.algorithms.parzen.cohort import Cohort
from mrviewer.core.table import Table


def drawn(sizes, apart=1.5, features=3, seed=0, visits=1, ageing=0.0):
    """Class k is shifted along feature k. A person's visits are nearly the same."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    ages = random.uniform(50, 85, len(labels))
    values = random.normal(size=(len(labels), features)) + apart * np.eye(len(sizes), features)[labels]
    people = np.repeat(np.arange(len(labels)), visits)
    values = (values + ageing * ages[:, None])[people] + random.normal(0, 0.02, (len(people), features))
    return Cohort(values, ages[people], labels[people], people, len(sizes), 0 if ageing else None)


def as_table(cohort, names=("Normal", "Ill", "Other"), person="who"):
    features = tuple("abcdefgh"[: cohort.features.shape[1]])
    parts = (cohort.people, cohort.labels, cohort.ages.tolist(), cohort.features.tolist())
    rows = tuple(
        (f"s{who}", names[label], age, *values) for who, label, age, values in zip(*parts, strict=True)
    )
    return Table((person, "group", "age", *features), rows, name="cohort")
