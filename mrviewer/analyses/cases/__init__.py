"""One module for each simulated case, with `simulate(request, task)` and the `STEPS` of its demo.

The first line of its docstring is the demo's title. The window shows the task of its first step, or that
of the command `SHOWN`.
"""
