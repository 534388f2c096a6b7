"""The steps of scanner QA: the scene, its readings, their limits, and the history."""
