"""The colour maps of images, for the window and for reports."""

from functools import cache

import numpy as np

from mrviewer.core.arrays import Array, read_only
from mrviewer.workspace.display import COLOURS, Display

# The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
_CATEGORIES = "56b4e9 e69f00 009e73 cc79a7 f0e442 d55e00 0072b2 9966ff 99ffdd aa2255 8c7a3c bbbbbb"
CATEGORIES = tuple(f"#{code}" for code in _CATEGORIES.split())

# Evenly spaced stops. Viridis, Inferno and Plasma are by Smith, van der Walt and Firing, and Cividis
# is by Nuñez, Anderton and Renslow.
_RAMPS = {
    "Grey": "000000 ffffff",
    "Viridis": "440154 481769 472a7a 433d84 3d4e8a 355e8d 2e6d8e 297b8e 23898e "
    "1f978b 21a585 2eb37c 46c06f 65cb5e 89d548 b0dd2f d8e219 fde725",
    "Inferno": "000004 0a0722 1e0c45 380962 510e6c 69166e 801f6c 982766 b0315b "
    "c63d4d d94d3d e9612b f47918 fa9407 fcb014 f8cd37 f2ea69 fcffa4",
    "Plasma": "0d0887 2f0596 4903a0 6100a7 7801a8 8e0ca4 a21d9a b42e8d c43e7f "
    "d24f71 de6164 e97257 f3854b f99a3e fdaf31 fdc627 f8df25 f0f921",
    "Cividis": "00224e 002d68 163770 2e416d 3f4c6c 4e566c 5c616e 696b71 767676 "
    "838179 928c78 a09875 afa471 bfb06b cfbd62 dfca57 f0d846 fee838",
    # Each side of Blue-red alone, to tell two overlays apart.
    "Red-yellow": "a01808 e03a1e f09038 ffe95c",
    "Blue-cyan": "1438a8 2a6cf0 62b0f8 9ff3ff",
    # Brighter with size on both sides, so that the largest values stand out on a dark scan.
    "Blue-red": "9ff3ff 2a6cf0 202020 e03a1e ffe95c",
}
COLOUR_MAPS = tuple(_RAMPS)


def _rgb(text: str) -> Array:
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, 3)


@cache
def named_colours(name: str) -> Array:
    """A 256×4 RGBA table. Entry 0 is transparent, as `Display.colour_indices` expects."""
    table = np.full((COLOURS + 1, 4), 255, dtype=np.uint8)
    table[0] = 0
    if name == "Labels":
        table[1:, :3] = np.resize(_rgb(_CATEGORIES), (COLOURS, 3))
    else:
        stops = _rgb(_RAMPS[name])
        places = np.linspace(0, len(stops) - 1, COLOURS)
        table[1:, :3] = np.rint([np.interp(places, range(len(stops)), channel) for channel in stops.T]).T
    return read_only(table)


def colour_table(display: Display) -> Array:
    table = named_colours(display.colour_map)
    # The smallest p-values matter most, so they take the bright end.
    return np.vstack([table[:1], table[:0:-1]]) if display.kind == "p" else table
