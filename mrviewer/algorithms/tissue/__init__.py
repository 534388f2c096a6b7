"""Tissue fractions from a partial-volume mixture (Bromiley et al. 2003, section 2 and appendix A)."""
