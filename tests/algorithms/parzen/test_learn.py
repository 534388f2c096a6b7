from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mrviewer.algorithms.parzen.learn import learn
from mrviewer.core.task import Task
from tests.cohorts import drawn


def balanced(cohort):
    answers = learn(cohort, None, Task()).log_likelihoods.argmax(axis=1)
    return np.mean([np.mean(answers[cohort.labels == k] == k) for k in range(cohort.classes)])


def test_a_rare_class_is_found_about_as_well_as_is_possible():
    best = stats.norm.cdf(1.5 / np.sqrt(2))
    assert balanced(drawn((600, 60), features=8)) == pytest.approx(best, abs=0.05)


def test_a_class_that_surrounds_another_gets_narrow_kernels():
    cohort = drawn((150, 150), apart=0, features=2)
    cohort.features[150:] *= 4 / np.linalg.norm(cohort.features[150:], axis=1, keepdims=True)
    assert balanced(cohort) > 0.95


def test_units_change_no_likelihood_ratio():
    cohort = drawn((40, 20), ageing=0.05)
    rescaled = replace(
        cohort, features=cohort.features * [1e-9, -1, 1e9] + [0, 1e4, 0], ages=12 * cohort.ages
    )
    one, other = (np.diff(learn(each, None, Task()).log_likelihoods) for each in (cohort, rescaled))
    np.testing.assert_allclose(one, other, atol=1e-6)


def test_collinear_lone_and_perfect_features_do_no_harm():
    cohort = drawn((60, 30), apart=2.5)
    x = cohort.features
    awkward = np.column_stack([x, x[:, 0], x.sum(axis=1), np.arange(90) == 7])
    assert balanced(replace(cohort, features=awkward)) > balanced(cohort) - 0.04
    assert balanced(replace(cohort, features=np.column_stack([x, cohort.labels]))) == 1


def test_one_absurd_value_leaves_every_likelihood_finite():
    cohort = drawn((20, 20))
    cohort.features[0, 0] = 1e45
    assert np.isfinite(learn(cohort, None, Task()).log_likelihoods).all()


def test_more_features_than_people_still_classify():
    assert balanced(drawn((12, 12), apart=6, features=60)) > 0.9


def test_a_row_s_own_class_has_no_say_in_its_likelihoods(monkeypatch):
    cohort = drawn((30, 20), apart=0.8, ageing=0.1)
    monkeypatch.setattr(type(cohort), "blocks", lambda self, count: np.arange(len(self)) % count)
    relabelled = replace(cohort, labels=np.r_[1, cohort.labels[1:]])
    one, other = (learn(each, None, Task()).log_likelihoods for each in (cohort, relabelled))
    np.testing.assert_allclose(one[0], other[0])
    assert not np.allclose(one[1], other[1])


def test_visits_cannot_vouch_for_each_other():
    cohort = drawn((40, 40), apart=0, visits=4)
    assert balanced(cohort) < 0.65
    assert balanced(replace(cohort, people=np.arange(len(cohort)))) > 0.85


def test_new_members_p_values_are_flat_and_a_stranger_s_are_tiny():
    p = []
    for seed in range(25):
        cohort, new = (
            drawn(sizes, seed=s, ageing=0.05) for sizes, s in (((50, 20), seed), ((50, 50), 99 + seed))
        )
        classifier = learn(replace(cohort, features=np.exp(cohort.features / 2)), None, Task()).classifier
        p.append(classifier.judge(np.exp(new.features / 2), new.ages, Task())[1][np.arange(100), new.labels])
        assert classifier.judge(np.full((1, 3), 1e4), np.array([60]), Task())[1].max() < 0.01
    assert stats.kstest(np.ravel(p), "uniform").statistic < 0.05
    assert np.mean(np.ravel(p) < 0.05) == pytest.approx(0.05, abs=0.02)
