"""The steps of the two perfusion analyses."""
