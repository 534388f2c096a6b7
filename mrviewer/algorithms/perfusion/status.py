"""What became of each voxel's fit."""

from enum import IntEnum


class Status(IntEnum):
    """0 is left for voxels outside the mask. Everything from `NO_SIGNAL` on is a failure."""

    FITTED = 1
    LEVELLED = 2
    OVERSHOOT = 3
    STAYS_HIGH = 4
    NO_SIGNAL = 5
    MISSING_FRAMES = 6
    NO_BOLUS = 7
    NO_WASHOUT = 8
    NOT_CONVERGED = 9
    UNDETERMINED = 10


STATUS_TEXT: dict[int, str] = {
    Status.FITTED.value: "Fitted",
    Status.LEVELLED.value: "Fitted up to where the curve levels off, above the cut-off",
    Status.OVERSHOOT.value: "Fitted, but the curve ends well below zero (leakage?), so rCBV is too low",
    Status.STAYS_HIGH.value: "Fitted, but the curve stays high (leakage?), so rCBV is too high",
    Status.NO_SIGNAL.value: "Failed: no signal before the bolus",
    Status.MISSING_FRAMES.value: "Failed: too many frames of the bolus are missing, zero or negative",
    Status.NO_BOLUS.value: "Failed: no bolus above the noise",
    Status.NO_WASHOUT.value: "Failed: the bolus does not wash out before the series ends",
    Status.NOT_CONVERGED.value: "Failed: the fit did not converge",
    Status.UNDETERMINED.value: "Failed: the data do not determine a first pass",
}
