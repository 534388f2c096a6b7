"""A phantom scanned twice, after ten weeks of history."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from mrviewer.analyses.qa import Qa, entry_of
from mrviewer.analyses.simulate import Simulate
from mrviewer.core.qa_entry import as_table
from mrviewer.core.result import Measure, Result
from mrviewer.core.step import Step
from mrviewer.core.task import Task
from mrviewer.core.volume import Acquisition, Volume

STEPS = (Step("qa", "qa", {"scans": ("scan", "rescan"), "past": "history"}),)

_WEEKS = 10
_FIRST_DAY = datetime(2024, 1, 8, 7, 30)
_FIELD_MM = 240
_SNR_OVER_A_BRAINS = 4
_PROTOCOL = {
    "Manufacturer": "Simulated",
    "StationName": "scanner",
    "ReceiveCoilName": "Head 4",
    "ProtocolName": "Weekly QA",
    "RepetitionTime": 0.5,
    "EchoTime": 0.02,
}


def simulate(request: Simulate, task: Task) -> Result:
    from mrviewer.algorithms.simulate.phantom import Phantom
    from mrviewer.algorithms.simulate.shapes import random_stream

    size, random = request.voxel_size, random_stream(request.seed, "phantom")
    across, snr = round(_FIELD_MM / size), _SNR_OVER_A_BRAINS / request.noise
    phantom = Phantom(
        shape=(across, across, 5),
        spacing=(size, size, 6.0),
        bubble=9,
        snr=snr,
        shading=request.shading,
        channels=4,
    )

    def scanned(phantom: Phantom, name: str, week: int, minute: int) -> Volume:
        time = _FIRST_DAY + timedelta(weeks=week, minutes=minute)
        return replace(phantom.scan(random, name), acquisition=Acquisition(time=time, protocol=_PROTOCOL))

    entries = []
    for week in range(_WEEKS):
        task.report(week / _WEEKS)
        then = replace(phantom, gain=random.normal(1, 0.01))
        pair = tuple(scanned(then, "Phantom", week, minute) for minute in (0, 3))
        entries.append(entry_of(Qa(scans=pair).compute(Task())))
    maps = {
        "scan": scanned(phantom, "Phantom scan", _WEEKS, 0),
        "rescan": scanned(phantom, "Phantom rescan", _WEEKS, 3),
        "truth_signal": Volume(
            (phantom.field * phantom.fluid).astype(np.float32), phantom.grid, "Signal (truth)", "parameter"
        ),
    }
    return Result(
        maps,
        {"noise_sd": Measure("Noise (truth)", phantom.noise_sd)},
        {"history": as_table(entries)},
        notes=("Simulated data: a sphere in a four-element coil, with an air bubble at its front.",),
    )
