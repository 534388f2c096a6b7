"""The Perfusion task: maps of one series, and change between two."""
