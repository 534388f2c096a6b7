"""Moving images between grids."""
