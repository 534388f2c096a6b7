"""Keeping the window responsive: jobs on threads, pacing of their answers, and chores for idle moments."""
