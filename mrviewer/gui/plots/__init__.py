"""The scattergram, histograms and curves."""
