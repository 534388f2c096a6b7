"""The Tissue task: its tabs, and their own editors and plots."""
