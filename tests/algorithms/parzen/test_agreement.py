import numpy as np
import pytest
from sklearn import metrics

from mrviewer.algorithms.parzen.agreement import agreement, confusion, intervals

TABLE_2 = np.array([[7, 2, 8, 1], [5, 21, 3, 7], [3, 2, 13, 4], [1, 3, 6, 28]])
TRUTH, ANSWERS = np.divmod(np.repeat(np.arange(16), TABLE_2.ravel()), 4)


def test_table_2():
    found = agreement(confusion(TRUTH, ANSWERS, 4))
    assert (round(found[0], 3), round(found[2], 2)) == (0.605, 0.46)
    scores = (metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.cohen_kappa_score)
    assert found == pytest.approx([score(TRUTH, ANSWERS) for score in scores])


def test_repeating_each_visit_does_not_narrow_the_intervals():
    people = np.arange(len(TRUTH))
    once = intervals(TRUTH, ANSWERS, people, 4)
    assert once[0] == pytest.approx([0.50, 0.71], abs=0.02)
    assert intervals(*(np.tile(each, 5) for each in (TRUTH, ANSWERS, people)), 4) == pytest.approx(once)


def test_a_faultless_small_cohort_is_as_unsure_as_clopper_and_pearson_say():
    truth = np.repeat([0, 1], 5)
    assert intervals(truth, truth, np.arange(10), 2)[0] == pytest.approx([0.025**0.1, 1], abs=0.03)
