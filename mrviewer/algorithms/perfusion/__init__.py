"""Dynamic susceptibility contrast perfusion: the bolus, the brain and the first-pass fits."""
