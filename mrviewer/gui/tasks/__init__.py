"""The tasks on the toolbar: a panel for each analysis."""
