"""QA on simulated phantoms of many designs: errors against the truth, faults flagged, and false alarms."""

import math
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime

import numpy as np

import mrviewer
from mrviewer.algorithms.simulate.phantom import Phantom
from mrviewer.analyses.qa import entry_of
from mrviewer.core.qa_entry import as_table
from mrviewer.core.volume import Acquisition

DRAWS = 100
FAULTS = {
    "10% less gain": {"gain": 0.9},
    "30% more noise": {"noise": 1.3},
    "a 3% ghost": {"ghost": 0.03},
    "a dead element": {"dead": (1,)},
}


def design(random):
    across, slices = random.choice([64, 96, 128, 256]), random.choice([1, 7, 11])
    form = random.choice(["sphere", "cylinder", "inserts"][: 2 + (slices > 1)])
    return Phantom(
        form=form,
        shape=(across, across, slices if across < 256 else min(slices, 7)),
        spacing=(250 / across, 250 / across, random.choice([3.0, 5.0, 10.0])),
        radius=random.uniform(65, 95),
        centre=(*random.uniform(-10, 10, 2), 0),
        bubble=random.choice([0, 8, 12]),
        snr=np.exp(random.uniform(np.log(25), np.log(250))),
        shading=random.uniform(0, 0.4),
        channels=random.choice([1, 4, 8]),
        ghost_shift=random.choice([0.5, 0.5, 0.25, 0.3]),
        phase_axis=random.integers(2),
    )


def dated(scan, day):
    return replace(scan, acquisition=Acquisition(time=datetime(2024, 1, day)))


def errors(phantom, result):
    """SNR's in %, and uniformity's and ghosting's in points. The truth is over the whole automatic ROI."""
    inside = result.details.signal_roi.mask(phantom.grid)
    field, found = phantom.field[inside], {key: each.value for key, each in result.measures.items()}
    snr = field.mean() / phantom.noise_sd
    return {
        "SNR by difference": 100 * (found["snr_difference"] / snr - 1),
        "SNR from air": 100 * (found["snr_air"] / snr - 1),
        "uniformity": found["uniformity"] - 200 * field.min() / (field.min() + field.max()),
        "ghosting": found["ghosting"] - 100 * phantom.ghost,
    }


def main():
    found, counts, seconds, by_chance = [], Counter(), [], 0.0
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        phantom = design(random)
        scan, rescan, start = dated(phantom.scan(random), 1), phantom.scan(random), time.perf_counter()
        unchanged = mrviewer.qa([scan, rescan], scanner="A")
        seconds.append(time.perf_counter() - start)
        found.append(errors(phantom, unchanged))
        # The sd of n values is uncertain by 1/√(2n), whatever the estimator.
        by_chance += math.erfc(0.03 * math.sqrt((unchanged.maps["rois"].data == 1).sum()))
        counts["unchanged", "pair"] += unchanged.notes[0].startswith("Pass")
        for name, fault in ({"unchanged": {}} | FAULTS).items():
            sound = replace(phantom, channels=max(phantom.channels, 4)) if "dead" in fault else phantom
            first = scan if sound == phantom else dated(sound.scan(random), 1)
            past = as_table([entry_of(unchanged if first is scan else mrviewer.qa(first, scanner="A"))])
            # A week later the phantom never lies in quite the same place.
            faulty = replace(sound, **fault)
            later = replace(faulty, centre=np.add(faulty.centre, [*random.uniform(-2, 2, 2), 0]))
            against = mrviewer.qa(dated(later.scan(random), 8), scanner="A", past=past)
            counts[name, "baseline"] += against.failed if fault else against.notes[0].startswith("Pass")
            if fault:
                second = faulty.scan(random)
                counts[name, "pair"] += mrviewer.qa([first, second]).failed
            if "ghost" in fault:
                found[-1]["a 3% ghost"] = mrviewer.qa(second).measures["ghosting"].value - 3
    for key in found[0]:
        sizes, target = np.abs([each[key] for each in found]), 3 if "SNR" in key else 1
        print(
            f"{key}: median error {np.median(sizes):.2f}, worst {sizes.max():.2f};"
            f" {np.mean(sizes <= target):.0%} within the target of {target}"
        )
    print(f"Sampling alone should put {by_chance:.1f} of the SNRs by difference over 3% out")
    for name in ("unchanged", *FAULTS):
        outcome = "pass with no warning (target 95)" if name == "unchanged" else "fail"
        print(
            f"{name}: {counts[name, 'pair']} pairs and {counts[name, 'baseline']} scans"
            f" against a baseline, of {DRAWS}, {outcome}"
        )
    print(f"Checking a pair: median {np.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
