import gc
import sys
import threading

from mrviewer.gui.background import idle_chores
from mrviewer.gui.background.jobs import Job
from tests.gui.monkey import wait


def test_chores_wait_for_the_users_job_and_then_prepare_every_task(user, monkeypatch):
    imported, gate, window = [], threading.Event(), user.window
    monkeypatch.setattr(idle_chores, "_import", lambda name, _: imported.append(name))
    monkeypatch.setattr(idle_chores, "_start_warming", lambda _: None)
    for owner, name in ((gc, "freeze"), (sys, "setswitchinterval")):
        monkeypatch.setattr(owner, name, lambda *_: None)
    monkeypatch.setattr(Job, "niceness", 0)
    monkeypatch.setattr(idle_chores, "_TICK_MILLISECONDS", 1)
    window.files.reader.submit(lambda _: gate.wait(), lambda _: None)
    chores = idle_chores.IdleChores(window).chores
    count = len(chores)
    wait(50)
    waited = len(chores) == count
    gate.set()
    user.wait_until(lambda: not chores)
    assert waited and {"mrviewer.algorithms.geometry.rigid", "mrviewer.analyses.steps.prepare"} <= set(
        imported
    )
    assert window.tasks.panels.keys() == window.tasks.catalogue.keys()
