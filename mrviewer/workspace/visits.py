"""Telling from their names and dates which open scans are one contrast at two visits."""

import re
from collections.abc import Sequence

from mrviewer.core.volume import Volume
from mrviewer.workspace.layers import Layer

# As BIDS spells them, with the best for finding change first.
CONTRASTS = {
    "FLAIR": r"flair|tirm|dark.?fluid",
    "T1w": r"t1|mp.?rage|bravo|spgr",
    "T2w": r"t2",
    "PDw": r"pdw?(?![a-z])",
    "dsc": r"dsc|perf",
    "pet": r"pet(?![a-z])",
}
_EARLIER = r"(?<![a-z])(before|pre|prior|previous|baseline|old)(?![a-z])"
_LATER = r"(?<![a-z])(after|follow.?up|new|current)(?![a-z])|post(?![a-z])"


def contrast_of(scan: Volume) -> str | None:
    return contrast_named(f"{scan.name} {scan.acquisition.protocol.get('SeriesDescription', '')}")


def contrast_named(words: str) -> str | None:
    words = words.lower()
    return next(
        (name for name, spelling in CONTRASTS.items() if re.search(f"(?<![a-z])({spelling})", words)), None
    )


def in_order_of_time(layers: Sequence[Layer]) -> list[Layer]:
    """By date, else by what the names say, else as they were opened."""
    times = [layer.volume.acquisition.time for layer in layers]
    if all(times) and len(set(times)) > 1:
        return sorted(layers, key=lambda layer: str(layer.volume.acquisition.time))
    names = {layer: layer.name.lower() for layer in layers}
    if len({re.sub(r"\d+", "", name) for name in names.values()}) == 1:
        numbers = {layer: re.findall(r"\d+", name) for layer, name in names.items()}
        differing = [each for each in zip(*numbers.values(), strict=False) if len(set(each)) > 1]
        # A visit's number, or a date with its year first. Other dates can be read in two ways.
        if (len(differing) == 1 and len(differing[0][0]) < 5) or (
            differing and differing[0][0][:2] in ("19", "20") and len(differing[0][0]) > 3
        ):
            return sorted(layers, key=lambda layer: list(map(int, numbers[layer])))
    return sorted(
        layers,
        key=lambda layer: bool(re.search(_LATER, names[layer])) - bool(re.search(_EARLIER, names[layer])),
    )


def _last_two(scans: Sequence[Layer]) -> tuple[Layer, Layer]:
    """Named alike if any are, so that a T1 with gadolinium is not taken for the plain T1's next visit."""

    def stem(layer: Layer) -> str:
        """Without what tells of a visit. Pre and post stay, since they may tell of gadolinium."""
        return re.sub(rf"\d+|(?!pre(?!v)|post)({_EARLIER}|{_LATER})", "", layer.name.lower())

    ordered = in_order_of_time(scans)
    alike = in_order_of_time([layer for layer in scans if stem(layer) == stem(ordered[-1])])
    *_, earlier, later = alike if len(alike) > 1 else ordered
    return earlier, later


def like_pairs(layers: Sequence[Layer]) -> list[tuple[Layer, Layer]]:
    """The last two scans of each contrast that has two, as (earlier, later)."""
    groups = ([layer for layer in layers if contrast_of(layer.volume) == name] for name in CONTRASTS)
    return [_last_two(group) for group in groups if len(group) > 1]


def start_another_case(opened: Sequence[Layer], earlier: Sequence[Layer]) -> bool:
    """Whether scans are two visits that take the place of earlier scans, and add no contrast to them."""
    return any(
        contrast_of(old.volume) == contrast_of(new.volume)
        or len({old.volume.acquisition.patient, new.volume.acquisition.patient} - {""}) > 1
        for new, _ in like_pairs(opened)
        for old in earlier
    )


def proposed_visits(layers: Sequence[Layer]) -> tuple[list[Layer], list[Layer]]:
    """The scans before and after: like against like, or failing that the first two."""
    if pairs := like_pairs(layers):
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    ordered = in_order_of_time(layers[:2])
    return ordered[:1], ordered[1:]
