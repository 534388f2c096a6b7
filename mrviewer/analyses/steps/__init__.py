"""Steps that several analyses take."""
