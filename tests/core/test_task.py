import threading
import time
import weakref

import numpy as np
import pytest

from mrviewer.core.errors import Cancelled, InputError
from mrviewer.core.task import Task
from mrviewer.core.threads import thread_count


def test_stages_nest_into_one_rising_progress():
    seen = []
    task = Task(on_progress=lambda *report: seen.append(report))
    inner = task.stage("outer", 0.5, 1).stage("inner", 0, 0.5)
    inner.map(lambda _: (inner.map(abs, [1]), time.sleep(0.01)), range(4 * thread_count()))
    assert seen[:2] == [(0.5, "outer"), (0.5, "inner")] and seen[-1] == (0.75, "inner")
    fractions = [fraction for fraction, _ in seen]
    assert fractions == sorted(fractions) and 0.5 < fractions[2] < 0.75


def test_the_earliest_items_error_is_raised_though_a_later_one_came_first():
    def fail(item):
        time.sleep(0.05 if item == 0 else 0)
        raise InputError(item)

    with pytest.raises(InputError, match="0"):
        Task().map(fail, range(5))


def test_nested_work_is_let_go_while_every_thread_is_busy():
    def outer(_):
        made = [weakref.ref(each) for each in Task().map(np.zeros, [1, 2, 3])]
        time.sleep(0.02)
        return [each() for each in made]

    assert Task().map(outer, range(thread_count())) == [[None] * 3] * thread_count()


def test_chunks_cover_the_range_in_order_even_when_nested():
    task = Task()
    found = task.map_chunks(lambda chunk: task.map(str, range(10)[chunk]), 10, 3)
    assert found == [["0", "1", "2"], ["3", "4", "5"], ["6", "7", "8"], ["9"]]


def test_a_map_inside_the_pool_gets_the_idle_threads():
    together = threading.Barrier(min(2, thread_count()), timeout=60)
    found = Task().map(lambda count: sorted(Task().map(lambda _: together.wait(), range(count))), [2, 0])
    assert found == [[0, together.parties - 1], []]


def test_cancelling_stops_the_remaining_chunks():
    task, started = Task(), []
    with pytest.raises(Cancelled):
        task.stage("work", 0, 1).map(lambda item: (started.append(item), task.cancel()), range(10_000))
    assert 0 < len(started) < 1000


def test_a_step_is_reused_only_for_the_same_arguments():
    calls = []

    def step(value, task):
        calls.append(value)
        return value * 2

    memo = {}
    assert [Task(memo=memo).reuse(step, value) for value in (1, 1, 2, 2)] == [2, 2, 4, 4]
    assert calls == [1, 2]
