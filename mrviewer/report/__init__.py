"""Results as HTML and PDF, made without a display."""
