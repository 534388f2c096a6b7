"""The lists and controls beside the views."""
