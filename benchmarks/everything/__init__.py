"""The benchmark of every feature. See `__main__`."""
