"""The slice views and what is drawn round them."""
