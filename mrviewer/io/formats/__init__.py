"""One module for each format but DICOM, and what the readers of images share."""
