"""The cases that a classifier learns from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mrviewer.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Cohort:
    """`features` is (rows, features). Each row has an age, a class below `classes` and a person's number.

    The age trend is fitted on the class `normal`. With None, ages are ignored.
    """

    features: Array
    ages: Array
    labels: Array
    people: Array
    classes: int
    normal: int | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> "Cohort":
        return replace(
            self,
            features=self.features[rows],
            ages=self.ages[rows],
            labels=self.labels[rows],
            people=self.people[rows],
        )

    @cached_property
    def weights(self) -> Array:
        """A person's visits in one class share a weight of 1."""
        _, owner, visits = np.unique(
            self.people * self.classes + self.labels, return_inverse=True, return_counts=True
        )
        return 1 / visits[owner]

    @property
    def sizes(self) -> Array:
        """How many people each class has."""
        return np.rint(np.bincount(self.labels, self.weights, self.classes))

    def one_visit_each(self) -> Array:
        """The rows of one visit, drawn at random, for each person in each class."""
        order = np.random.default_rng(0).permutation(len(self))
        return order[np.unique((self.people * self.classes + self.labels)[order], return_index=True)[1]]

    def blocks(self, count: int) -> Array:
        """Each row's block. A person stays in one, and each class is dealt out evenly."""
        _, person = np.unique(self.people, return_inverse=True)
        rarity = np.argsort(np.argsort(self.sizes, kind="stable"))
        rarest = np.full(person.max() + 1, self.classes)
        np.minimum.at(rarest, person, rarity[self.labels])
        dealt = np.lexsort((np.random.default_rng(0).permutation(len(rarest)), rarest))
        return np.argsort(dealt)[person] % count
