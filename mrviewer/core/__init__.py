"""Plain data and the task protocol that every other layer shares."""
