"""Whether the classes of a fitted model are the tissues that they are named for."""

from dataclasses import replace

import numpy as np

from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.sample import Lattice
from mrviewer.algorithms.tissue.tissues import CSF, GM, WM
from mrviewer.core.arrays import Array

# White matter's believable part of grey plus white, in a whole brain and in any part of one.
_WHOLE_BRAIN_WHITE, _ANY_WHITE = (0.36, 0.58), (0.12, 0.88)
_CLEARLY_APART_SD = 4.0
_WELL_LAYERED = 0.3


def layering(contents: Array, lattice: Lattice) -> float:
    """How much commoner white matter is far from CSF and the outside than near them: about 0.5 in a brain.

    `contents` (K + 1, V) holds the fractions at the lattice's points.
    """
    tissue = contents[GM] + contents[WM]
    solid = tissue > 0.8
    if not solid.any():
        return 0.0
    buried, white = lattice.depth(solid)[solid], contents[WM, solid] / tissue[solid]
    shallow, deep = np.quantile(buried, [0.3, 0.8])
    return float(white[buried >= deep].mean() - white[buried <= shallow].mean())


def naming_evidence(model: Mixture, layered: float) -> float:
    """`layering` plus what the order of the means says. Below zero, grey and white matter are swapped.

    Where CSF is bright, grey matter is nearly always brighter than white. Where it is dark the order
    only breaks ties, in favour of T1 over FLAIR.
    """
    csf, grey, white = model.means[[CSF, GM, WM]] / np.sqrt(np.diag(model.covariances[GM]))
    bright = csf > np.maximum(grey, white)
    order = (
        0.25 * np.tanh((grey - white)[bright].sum()) if bright.any() else 0.05 * np.tanh((white - grey).sum())
    )
    return float(layered + order)


def is_collapsed(model: Mixture, layered: float, whole_brain: bool) -> bool:
    """Whether one of grey and white matter has swallowed the other. Clear evidence overrules anatomy."""
    white = model.shares[WM] / (model.shares[GM] + model.shares[WM])
    if whole_brain and model.separations[GM, WM] < _CLEARLY_APART_SD:
        return layered < _WELL_LAYERED or not _WHOLE_BRAIN_WHITE[0] <= white <= _WHOLE_BRAIN_WHITE[1]
    return not _ANY_WHITE[0] <= white <= _ANY_WHITE[1]


def swap_grey_and_white(model: Mixture) -> Mixture:
    order = np.arange(len(model.names))
    order[[GM, WM]] = WM, GM
    return replace(
        model,
        means=model.means[order],
        covariances=model.covariances[order],
        priors=model.priors[np.ix_(order, order)],
    ).with_fixed_nodes()
