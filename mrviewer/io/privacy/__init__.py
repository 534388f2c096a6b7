"""Keeping patients' identifiers out of what is written."""
