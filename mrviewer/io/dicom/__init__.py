"""DICOM: finding the series in a folder, reading one, and writing results back onto it."""
