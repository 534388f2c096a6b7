"""A result as a folder of files, and back."""
