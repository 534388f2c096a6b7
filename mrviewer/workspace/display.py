"""How a layer looks, kept apart from its data."""

from dataclasses import dataclass

import numpy as np

from mrviewer.algorithms.robust import robust_sd
from mrviewer.core.arrays import Array, Mask
from mrviewer.core.volume import Kind, Volume

_SAMPLE_SIZE = 200_000
_MOST_LABELS = 16
_SMALLEST_P = 1e-38
COLOURS = 255


@dataclass(frozen=True)
class Display:
    """`kind` is what the values appear to be. It decides which side of `threshold` is shown."""

    kind: Kind
    colour_map: str
    levels: tuple[float, float]
    opacity: float = 1.0
    threshold: float | None = None
    visible: bool = True
    outline: bool = False  # Draw only the edges of `regions`.

    @property
    def is_overlay(self) -> bool:
        return self.kind != "scan"

    @property
    def is_opaque_scan(self) -> bool:
        return not self.is_overlay and self.opacity == 1 and self.threshold is None and not self.outline

    def shown(self, values: Array) -> Mask:
        shown = np.isfinite(values)
        if self.kind == "labels":
            shown &= np.abs(values) >= 0.5
        if self.threshold is None:
            return shown
        if self.kind == "p":
            return shown & (values <= self.threshold)
        return shown & ((np.abs(values) if self.kind == "signed" else values) >= self.threshold)

    def scaled(self, values: Array) -> Array:
        """Values as positions from 0 to 1 between the levels. P-values go by their logarithm."""
        low, high = self.levels
        if self.kind == "p":
            low, high = np.log(np.maximum(self.levels, _SMALLEST_P))
            values = np.log(np.maximum(values, _SMALLEST_P))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.clip((values - np.float32(low)) / np.float32(high - low or 1), 0, 1)

    def colour_indices(self, values: Array) -> Array:
        """Entries of a 256-colour table as uint8, where 0 is for what is not shown."""
        shown = self.shown(values)
        if self.kind == "labels":
            index = np.zeros(values.shape, np.uint8)
            index[shown] = (np.rint(values[shown].astype(float)) - 1) % COLOURS + 1
            return index
        return np.where(shown, self.scaled(values) * (COLOURS - 1) + 1.5, 0).astype(np.uint8, order="C")

    def regions(self, values: Array) -> Array:
        """Like `colour_indices`, with one colour for each label, or each side of a two-sided map."""
        if self.kind == "labels":
            return self.colour_indices(values)
        shown = self.shown(values)
        if self.threshold is None:
            shown &= values >= 0.5 if self.kind == "fraction" else values != 0
        low_end = values < 0 if self.kind == "signed" else self.kind == "p"
        return np.where(shown, np.where(low_end, 1, COLOURS), 0).astype(np.uint8, order="C")


def robust_range(values: Array, tail_percent: float = 0.5) -> tuple[float, float]:
    """Limits that a few extreme voxels cannot move. They are never equal."""
    values = values[np.isfinite(values)]
    if values.size == 0:
        return 0.0, 1.0
    low, high = map(float, np.percentile(values, [tail_percent, 100 - tail_percent]))
    if low == high:
        low, high = min(float(values.min()), 0.0), max(float(values.max()), 0.0)
    return (low, high) if low < high else (0.0, 1.0)


def foreground_sample(volume: Volume) -> Array:
    """Finite, non-zero values from all over the first frame, whatever its stored axis order."""
    data = volume.grid.to_canonical(volume.frame(0))
    step = max(1, round((data.size / _SAMPLE_SIZE) ** (1 / 3)))
    for part in (data[::step, ::step, ::step], data):
        sample = part[np.isfinite(part) & (part != 0)]
        if sample.size >= 100:  # A sparse map can slip between the steps.
            break
    return sample.astype(np.float32)


def brightness(volume: Volume) -> float:
    """The typical value of a scan's tissue, which neither air nor lesions move. 0 if there is none."""
    sample = foreground_sample(volume)[::7]
    tissue = sample[sample > max(robust_range(sample, 1)[1] / 4, 0)]
    return float(np.median(tissue)) if tissue.size else 0.0


def default_display(volume: Volume, kind: Kind | None = None) -> Display:
    """The look that suits the values, taken as `kind` or as what they appear to be."""
    needs_values = (kind or volume.kind) in ("scan", "signed", "parameter")
    sample = foreground_sample(volume) if needs_values else np.empty(0)
    kind = kind or _apparent_kind(volume, sample)
    match kind:
        case "scan":
            low, high = robust_range(sample)
            # Lesions are often the brightest thing in a scan, so leave them room unless they are extreme.
            high = min(robust_range(sample, 0.02)[1], high + (high - low) / 4)
            return Display(kind, "Grey", (0.0 if 0 < low < high / 2 else low, high))
        case "fraction":
            return Display(kind, "Viridis", (0.0, 1.0), opacity=0.8, threshold=0.1)
        case "p":
            return Display(kind, "Plasma", (1e-6, 1.0), threshold=0.005)
        case "signed":
            spread = robust_sd(sample) if sample.size else 1.0
            spread = float(f"{spread:.2g}")
            return Display(kind, "Blue-red", (-10 * spread, 10 * spread), threshold=4 * spread)
        case "parameter":
            return Display(kind, "Viridis", robust_range(sample, 2))
        case "labels":
            return Display(kind, "Labels", (0.0, 1.0), opacity=0.5)


def _apparent_kind(volume: Volume, sample: Array) -> Kind:
    """Other programs' files seldom say what they hold, but a mask should still open as an overlay."""
    if volume.kind != "scan" or volume.frames > 1 or sample.size == 0:
        return volume.kind
    whole = np.rint(sample)
    is_whole = np.abs(sample - whole).max() < 0.01 and whole.min() >= 1
    if is_whole and np.unique(whole).size <= _MOST_LABELS and (volume.data == 0).any():
        return "labels"
    return "scan"
