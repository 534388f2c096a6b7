"""Runs the installed `mrviewer demo` in a real window, and fails unless every step has a result."""

import os
import sys
import traceback
from pathlib import Path

from PyQt6.QtCore import QTimer

import mrviewer
from mrviewer.__main__ import program
from mrviewer.gui.window import MainWindow
from mrviewer.workspace import demo

wanted = [step.command for part in demo.parts(demo.DEFAULT) for step in demo.steps(part)]
made = []
show = MainWindow.show


def fail(*exception):
    traceback.print_exception(*exception)
    os._exit(1)


def show_and_watch(window):
    def quit_when_done():
        if window.windowHandle().isExposed() and window.workspace.layers and not window.demo.running:
            made.extend(outcome.analysis.command for outcome in window.workspace.outcomes)
            timer.stop()
            window.files.workspace_file.close_without_asking()

    sys.excepthook = fail  # The window would show the error and stay open.
    show(window)
    timer = QTimer(window)
    timer.timeout.connect(quit_when_done)
    timer.start(200)


assert "site-packages" in Path(mrviewer.__file__).parts, mrviewer.__file__
MainWindow.show = show_and_watch
sys.argv[1:] = ["demo"]
assert program() == 0
assert made == wanted, made
