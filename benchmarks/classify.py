"""`classify` against scikit-learn and against chance: python -m benchmarks.classify

The dementia cohort needs MRVIEWER_TEST_DATA.
"""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KernelDensity

from benchmarks.timing import timed
from mrviewer.algorithms.parzen.agreement import agreement, confusion, intervals
from mrviewer.algorithms.parzen.cohort import Cohort
from mrviewer.algorithms.parzen.density import Kernel, leave_one_out
from mrviewer.algorithms.parzen.learn import learn
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task

RANDOM = np.random.default_rng(0)
TABLE_2 = np.array([[7, 2, 8, 1], [5, 21, 3, 7], [3, 2, 13, 4], [1, 3, 6, 28]])


def cohort_of(features: Array, labels: Array) -> Cohort:
    return Cohort(features, np.zeros(len(labels)), labels, np.arange(len(labels)), labels.max() + 1)


def balanced(cohort: Cohort, answers: Array) -> float:
    return float(agreement(confusion(cohort.labels, answers, cohort.classes))[1])


def ours(cohort: Cohort) -> Array:
    return learn(cohort, None, Task()).log_likelihoods.argmax(axis=1)


def folds(cohort: Cohort) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Leaving each row out: training features and labels, the row, and the sd that both were divided by."""
    for row in range(len(cohort)):
        rest, features = np.arange(len(cohort)) != row, cohort.features
        if cohort.normal is not None:
            normal = rest & (cohort.labels == cohort.normal)
            features = features - np.outer(
                cohort.ages, np.polyfit(cohort.ages[normal], features[normal], 1)[0]
            )
        sd = features[rest].std(axis=0)
        features = (features - features[rest].mean(axis=0)) / sd
        yield features[rest], cohort.labels[rest], features[[row]], sd


def logistic(cohort: Cohort) -> Array:
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    return np.array([model.fit(x, y).predict(row)[0] for x, y, row, _ in folds(cohort)])


def dementia(folder: Path) -> Cohort:
    parts = [
        np.loadtxt(folder / f"{name}_cortical_lobes.csv", delimiter=",", skiprows=1)
        for name in ("healthy", "AD")
    ]
    rows, labels = np.concatenate(parts), np.repeat([0, 1], [len(part) for part in parts])
    return replace(cohort_of(rows[:, :3], labels), ages=rows[:, 3], normal=0)[np.isfinite(rows[:, 3])]


def against_logistic() -> None:
    rare, noise = (RANDOM.random(400) < 0.15).astype(int), RANDOM.normal(size=(400, 30))
    cohorts = {
        "breast cancer": cohort_of(*datasets.load_breast_cancer(return_X_y=True)),
        "wine": cohort_of(*datasets.load_wine(return_X_y=True)),
        "iris": cohort_of(*datasets.load_iris(return_X_y=True)),
        "simulated, skewed": cohort_of(np.exp(noise[:, :4] + 0.8 * rare[:, None]), rare),
        "simulated, unequal spreads": cohort_of(
            noise[:, :4] * (1 + 2 * rare[:, None]) + 1.5 * rare[:, None], rare
        ),
        "simulated, 28 useless features": cohort_of(noise + 1.3 * np.outer(rare, np.arange(30) < 2), rare),
    }
    if data := os.environ.get("MRVIEWER_TEST_DATA"):
        real = cohorts["dementia cohort, age corrected"] = dementia(Path(data) / "dementia-cohort")
        mixed = (replace(real, labels=RANDOM.permutation(real.labels)) for _ in range(20))
        shuffled = [balanced(cohort, ours(cohort)) for cohort in mixed]
        print(
            f"Dementia cohort, 20 shuffles: {np.mean(shuffled):.3f}, sd {np.std(shuffled):.3f}. Target: 0.5"
        )
    print(
        "Leave-one-out balanced accuracy. Target: at least that of logistic regression with balanced weights"
    )
    for name, cohort in cohorts.items():
        one, other = ours(cohort), logistic(cohort)
        gains = (one == cohort.labels) * 1.0 - (other == cohort.labels)
        error = np.linalg.norm([stats.sem(gains[cohort.labels == k]) for k in range(cohort.classes)])
        print(
            f"  {name:31}  ours {balanced(cohort, one):.3f}  logistic {balanced(cohort, other):.3f}"
            f"  standard error of the difference {error / cohort.classes:.3f}"
        )


def speed() -> None:
    labels = np.arange(1000) % 4
    cohort = cohort_of(RANDOM.normal(size=(1000, 5)) + RANDOM.normal(size=(4, 5))[labels], labels)
    density = KernelDensity(bandwidth=0.5, breadth_first=False)
    theirs, slow = timed(
        lambda: [
            [density.fit(x[y == k]).score_samples(row)[0] - np.log(sd).sum() for k in range(4)]
            for x, y, row, sd in folds(cohort)
        ]
    )
    found, fast = timed(lambda: leave_one_out(cohort, Kernel(0.5, plain=True), np.arange(1000), Task()))
    _, nested = timed(lambda: learn(cohort, None, Task()))
    print(f"1,000 left out in turn: {fast:.3f} s against {slow:.2f} s, {slow / fast:.0f} times. Target: 20")
    print(f"  Choosing the kernel inside it, and calibrating, as well: {nested:.2f} s")
    print(f"  Worst ln density against KernelDensity: {np.abs(np.subtract(found, theirs)).max():.1e}")


def calibration(repeats: int = 150) -> None:
    print("Cohorts of 60 and 20. Targets: 95% intervals cover, and new members' p-values are flat")
    print("  separation  covered (accuracy, balanced, kappa)  p < 0.01  p < 0.05  Kolmogorov distance")
    labels, fresh = np.repeat([0, 1], [60, 20]), np.repeat([0, 1], [1500, 500])
    for separation in (0, 0.5, 1, 2):
        covered, p = [], []
        for _ in range(repeats):
            known, new = (
                RANDOM.standard_t(5, (len(y), 4)) + separation * y[:, None] for y in (labels, fresh)
            )
            learnt = learn(cohort_of(known, labels), None, Task())
            low, high = intervals(labels, learnt.log_likelihoods.argmax(axis=1), np.arange(len(labels)), 2).T
            likelihoods, p_values = learnt.classifier.judge(new, np.zeros(len(fresh)), Task())
            true = agreement(confusion(fresh, likelihoods.argmax(axis=1), 2))
            covered.append((low <= true) & (true <= high))
            p.append(p_values[np.arange(len(fresh)), fresh])
        own = np.concatenate(p)
        print(
            f"  {separation:10}  {', '.join(f'{share:.0%}' for share in np.mean(covered, axis=0)):35}"
            f"  {np.mean(own < 0.01):8.3f}  {np.mean(own < 0.05):8.3f}"
            f"  {stats.kstest(own, 'uniform').statistic:19.3f}"
        )


if __name__ == "__main__":
    accuracy, _, kappa = agreement(TABLE_2)
    print(f"Table 2: accuracy {accuracy:.1%}, kappa {kappa:.2f}. Target: 60.5%, 0.46")
    speed()
    against_logistic()
    calibration()
