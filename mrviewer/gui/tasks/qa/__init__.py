"""The QA task: verdicts, limits, and ROIs to drag."""
