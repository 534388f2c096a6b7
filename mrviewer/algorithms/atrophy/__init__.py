"""CSF in twelve standard boxes, and the profile made from it."""
