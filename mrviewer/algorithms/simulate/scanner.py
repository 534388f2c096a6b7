"""From tissue fractions to magnitude images: signal equations, shading and Rician noise."""

from dataclasses import dataclass, replace
from math import exp

import numpy as np

from mrviewer.algorithms.simulate.head import Head
from mrviewer.algorithms.simulate.shapes import axes_of, random_stream
from mrviewer.algorithms.simulate.tissues import TISSUES
from mrviewer.core.arrays import Array
from mrviewer.core.task import Task
from mrviewer.core.volume import Timing, Volume

TIMING_SOURCE = "simulator"
_WATER_SIGNAL = 2000
_VALUES_PER_CHUNK = 1 << 18


@dataclass(frozen=True)
class Protocol:
    """A spin echo, after an inversion if `inversion_time` is given. Times are in seconds."""

    name: str
    repetition_time: float
    echo_time: float
    inversion_time: float | None = None
    fat_share: float = 1.0

    def signal(self, tissue: str) -> float:
        """ρ·(1 - e^(-TR/T1))·e^(-TE/T2); with an inversion the bracket is 1 - 2e^(-TI/T1) + e^(-TR/T1)."""
        matter = TISSUES[tissue]
        unrecovered = exp(-self.repetition_time / matter.t1)
        if self.inversion_time is not None:
            unrecovered = 2 * exp(-self.inversion_time / matter.t1) - unrecovered
        density = matter.density * (self.fat_share if tissue == "fat" else 1)
        return _WATER_SIGNAL * density * (1 - unrecovered) * exp(-self.echo_time / matter.t2)

    def image(self, head: Head) -> Array:
        """The signal of each voxel, with no shading or noise."""
        return np.asarray(sum(self.signal(tissue) * share for tissue, share in head.fractions.items()))


PROTOCOLS = {
    "ir": Protocol("IR", 1.5, 0.012, 0.76, fat_share=0.8),
    "pd": Protocol("PD", 5.5, 0.02),
    "t2": Protocol("T2", 5.5, 0.1),
    "flair": Protocol("FLAIR", 9.0, 0.11, 2.46),
    "t1": Protocol("T1", 0.5, 0.012),
}


@dataclass(frozen=True)
class Scanner:
    """`noise` is the sd of each channel, as a share of the mean signal of grey and white matter.

    `shading` is the range of the gain inside the skull: 0.2 is about 0.9 to 1.1.
    """

    noise: float = 0.04
    shading: float = 0.2

    def scan(
        self, head: Head, contrast: str, *, echo_time: float | None = None, task: Task | None = None
    ) -> Volume:
        """An image of one of `PROTOCOLS`, with its own echo time unless another is given."""
        protocol = PROTOCOLS[contrast]
        if echo_time is not None:
            protocol = replace(protocol, echo_time=echo_time)
        signal = protocol.image(head) * self.gain(head, protocol.name)
        return self.record(head, protocol, signal, self.noise_sd(protocol), task or Task())

    def noise_sd(self, protocol: Protocol) -> float:
        return self.noise * (protocol.signal("gm") + protocol.signal("wm")) / 2

    def gain(self, head: Head, scan_name: str) -> Array:
        """The smooth shading of the scan with this name: the exponential of a few long waves."""
        random = random_stream(head.seed, f"shading of {scan_name}")
        x, y, z = axes_of(head.grid)
        waves = np.zeros(head.grid.shape, np.float32)
        for _ in range(4):
            # Wavelengths of about 400 mm. Not being a polynomial, it flatters no correction.
            kx, ky, kz = random.normal(0, 0.009, 3).tolist()
            waves += np.cos(kx * x + ky * y + (kz * z + random.uniform(0, 2 * np.pi)))
        inside = waves[head.intracranial]
        return np.exp((waves - inside.mean()) * (self.shading / np.ptp(inside)))

    def record(self, head: Head, protocol: Protocol, signal: Array, sd: float, task: Task) -> Volume:
        """The magnitude of `signal` plus complex noise, which is seeded by the protocol's name."""
        clean = signal.ravel()
        magnitude = np.empty(clean.size, np.float32)

        def add_noise(chunk: slice) -> None:
            random = random_stream(head.seed, f"noise of {protocol.name} from {chunk.start}")
            real, imaginary = sd * random.standard_normal((2, chunk.stop - chunk.start), np.float32)
            magnitude[chunk] = np.sqrt((clean[chunk] + real) ** 2 + imaginary**2)

        task.map_chunks(add_noise, clean.size, _VALUES_PER_CHUNK)
        timing = Timing(echo_time=protocol.echo_time, echo_time_source=TIMING_SOURCE)
        return Volume(magnitude.reshape(signal.shape), head.grid, protocol.name, timing=timing)
