"""A tissue model against its data, as charts."""

from collections.abc import Sequence

import numpy as np

from mrviewer.algorithms.tissue.marginals import expected_shares
from mrviewer.algorithms.tissue.mixture import Mixture
from mrviewer.algorithms.tissue.plan import Iteration
from mrviewer.core.arrays import Array
from mrviewer.core.chart import Chart, Series

_BINS = 80


def histogram_chart(model: Mixture, values: Array, contrast: int, name: str) -> Chart:
    """One contrast of `values` (C, V) against the model, and against each pure tissue and the mixtures."""
    ordered = np.sort(values[contrast])
    low, high = ordered[[len(ordered) // 1000, -1 - len(ordered) // 1000]].tolist()
    margin = 0.08 * (high - low or abs(high) or 1)
    edges = np.linspace(low - margin, high + margin, _BINS + 1)
    # Whole-numbered scans would fill the bins unevenly.
    if np.array_equal(some := values[contrast, :1000], np.rint(some)) and np.ptp(edges) < 5 * _BINS:
        edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + 1, np.ceil(edges[1] - edges[0]))
    x, tissues = tuple(((edges[1:] + edges[:-1]) / 2).tolist()), len(model.names)
    seen = 100 * np.diff(np.searchsorted(ordered, edges)) / len(ordered)
    shares = 100 * expected_shares(model, (contrast,), (edges,))
    first, second = model.nodes.first, model.nodes.second
    parts = [shares[(first == tissue) & (second == tissue)].sum(axis=0) for tissue in range(tissues)]
    parts.append(shares[first != second].sum(axis=0))
    series = (
        Series("Data", x, tuple(seen.tolist()), "backdrop"),
        Series("Model", x, tuple(shares.sum(axis=0).tolist())),
        *(
            Series(label, x, tuple(part.tolist()), "dashed")
            for label, part in zip((*model.names, "Mixed"), parts, strict=True)
        ),
    )
    return Chart(f"{name} against the model", f"{name}, without shading", "Voxels (%)", series)


def likelihood_chart(history: Sequence[Iteration]) -> Chart:
    """It leaps when the neighbours come in, because they help to predict a voxel."""
    series = []
    for guided, label in ((False, "Each voxel alone"), (True, "Given its neighbours")):
        if any(step.guided == guided for step in history):
            heights = tuple(step.log_likelihood if step.guided == guided else np.nan for step in history)
            series.append(Series(label, tuple(map(float, range(len(history)))), heights))
    return Chart("Progress of the fit", "Iteration", "Log-likelihood per voxel", tuple(series))
