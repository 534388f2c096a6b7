"""One module for each command that is not just an analysis, with `configure(parser)` and `run(arguments)`.

The first line of its docstring is its summary. It takes the place of an analysis's command of the same name.
"""
