import threading

import pytest
from PyQt6.QtCore import QObject

from mrviewer.core.errors import InputError
from mrviewer.gui.background.jobs import Runner


@pytest.fixture
def runner(qtbot):
    parent = QObject()
    runner = Runner(parent)
    yield runner
    runner.close()
    runner.wait()


def held(gate, value):
    """Work that ignores cancelling, like a library call."""
    return lambda task: gate.wait(10) and value


def test_a_drag_shows_the_running_answer_then_only_the_newest(runner, qtbot):
    gate, answers = threading.Event(), []
    for value in range(1, 6):
        runner.submit(held(gate, value), answers.append)
    gate.set()
    qtbot.waitUntil(lambda: not runner.busy)
    assert answers == [1, 5]


def test_an_interrupted_answer_is_dropped_even_if_it_finished(runner, qtbot):
    answers = []
    runner.submit(lambda task: "old", answers.append)
    runner.wait()
    runner.submit(lambda task: "new", answers.append, interrupt=True)
    qtbot.waitUntil(lambda: not runner.busy)
    assert answers == ["new"]


def test_work_is_off_the_ui_thread_and_its_answer_on_it(runner, qtbot):
    threads = []
    runner.submit(
        lambda task: threading.get_ident(), lambda worker: threads.extend([worker, threading.get_ident()])
    )
    qtbot.waitUntil(lambda: not runner.busy)
    assert threads[0] != threads[1] == threading.get_ident()


@pytest.mark.parametrize(
    ("error", "words"),
    [(InputError("a.nii: bad"), "a.nii: bad"), (KeyError(1), "KeyError"), (MemoryError(), "memory")],
)
def test_every_failure_is_reported_and_the_next_job_runs(runner, qtbot, error, words):
    def fail(task):
        raise error

    reasons, answers = [], []
    runner.failed.connect(reasons.append)
    runner.submit(fail, answers.append)
    runner.submit(lambda task: 1, answers.append)
    qtbot.waitUntil(lambda: not runner.busy)
    assert words in reasons[0] and answers == [1]


def test_cancelling_does_not_wait_for_work_that_cannot_be_stopped(runner, qtbot):
    gate, answers = threading.Event(), []
    runner.submit(held(gate, "stuck"), answers.append)
    runner.cancel()
    runner.submit(lambda task: "next", answers.append)
    qtbot.waitUntil(lambda: not runner.busy)
    assert answers == ["next"]
    gate.set()
    runner.wait()
    qtbot.wait(10)
    assert answers == ["next"] and not runner.busy


def test_a_burst_of_previews_is_shown_as_its_newest(runner, qtbot):
    sent, gate, seen = threading.Event(), threading.Event(), []

    def work(task):
        for number in range(100):
            task.on_preview(number)
        sent.set()
        gate.wait(10)

    runner.previewed.connect(seen.append)
    runner.submit(work, seen.append)
    sent.wait(10)
    qtbot.waitUntil(lambda: bool(seen))
    gate.set()
    qtbot.waitUntil(lambda: not runner.busy)
    assert seen == [99, None]
