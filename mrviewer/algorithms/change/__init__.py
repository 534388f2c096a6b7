"""Change between two visits: scattergram subtraction and what is built on it."""
