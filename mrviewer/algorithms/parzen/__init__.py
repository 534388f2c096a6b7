"""The Parzen classifier: class densities, their cross-validation, and p-values for each class."""
