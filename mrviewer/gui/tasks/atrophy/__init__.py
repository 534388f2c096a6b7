"""The Atrophy task: the profile of one head, and its class in a cohort."""
