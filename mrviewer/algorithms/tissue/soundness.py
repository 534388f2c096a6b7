"""Whether the classes of a fitted model are the tissues that they are named for."""

from dataclasses import replace

import numpy as np

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.start import Start
from mrviewer.algorithms.tissue.tissues import CSF, GM, WM
from mrviewer.core.arrays import Array

# White matter's believable part of grey plus white, in a whole brain and in any part of one.
_WHOLE_BRAIN_WHITE, _ANY_WHITE = (0.33, 0.57), (0.12, 0.88)
_WEAKLY_APART_SD, _CLEARLY_APART_SD = 4.0, 5.0
_WELL_LAYERED = 0.22
_MOST_DRIFT = 0.12


def layering(contents: Array, start: Start) -> float:
    """How much commoner white matter is far from CSF and the outside than near them: 0.2 to 0.4 in a brain.

    `contents` (K + 1, V) holds the fractions at the sample's points.
    """
    deep, shallow = (
        contents[[GM, WM]] @ part.astype(np.float32) + 1e-9 for part in (start.deep, start.shallow)
    )
    return float(deep[1] / deep.sum() - shallow[1] / shallow.sum())


def naming_evidence(model: Mixture, layered: float, whole_brain: bool) -> float:
    """`layering` plus what the order of the means says. Below zero, grey and white matter are swapped.

    Where CSF is bright, grey matter is nearly always brighter than white. Where it is dark the order only
    breaks ties: T1 is the commoner scan, but a whole brain with faint layering is FLAIR.
    """
    csf, grey, white = model.means[[CSF, GM, WM]] / np.sqrt(np.diag(model.covariances[GM]))
    bright = csf > np.maximum(grey, white)
    if bright.any():
        order = 0.25 * np.tanh((grey - white)[bright].sum())
    else:
        order = (0.05 if whole_brain else -0.05) * np.tanh((grey - white).sum())
    return float(layered + order)


def is_collapsed(model: Mixture, layered: float, whole_brain: bool) -> bool:
    """Whether one of grey and white matter has swallowed the other. Clear evidence overrules anatomy."""
    white, apart = _white_part(model), model.separations[GM, WM]
    if whole_brain and apart < _WEAKLY_APART_SD and layered < _WELL_LAYERED:
        return True
    low, high = _WHOLE_BRAIN_WHITE if whole_brain and apart < _CLEARLY_APART_SD else _ANY_WHITE
    return not low <= white <= high


def has_run_away(free: Mixture, restrained: Mixture) -> bool:
    """Whether, once free to spread, one of grey and white matter took much of the other."""
    return abs(_white_part(free) - _white_part(restrained)) > _MOST_DRIFT


def _white_part(model: Mixture) -> float:
    return float(model.shares[WM] / (model.shares[GM] + model.shares[WM]))


def swap_grey_and_white(model: Mixture) -> Mixture:
    order = np.arange(len(model.names))
    order[[GM, WM]] = WM, GM
    return replace(
        model,
        means=model.means[order],
        covariances=model.covariances[order],
        priors=model.priors[np.ix_(order, order)],
    ).with_fixed_nodes()
