"""What the user has open, as a model that needs no window."""
