"""What the cases share."""

SIDES = "Simulated data. The oil capsule is on the patient's right, and the larger ventricle on the left."
