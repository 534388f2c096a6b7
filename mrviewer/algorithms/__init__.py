"""Arrays in, arrays out, grouped by topic."""
