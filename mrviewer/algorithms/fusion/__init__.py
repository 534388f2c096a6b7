"""Combining p-values: equation 6, and the dependence that it leaves out."""
