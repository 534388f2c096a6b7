"""A recipe run over a cohort, here or on a Dask cluster."""
