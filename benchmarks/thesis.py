"""The thesis's synthetic study (10.4.1)"""

from argparse import Namespace

import numpy as np

from benchmarks.common import header, row
from spectral_slam_ros import factor_ranges
from spectral_slam_ros.sim.beacons import thesis_world

LENGTHS = (50, 500, 5000, 50000)
NOISES = {"Map error without noise, m": 0.0, "With a variance of 1% of the range, m": 0.01}


def run(options: Namespace) -> None:
    header("Time steps", *LENGTHS)
    for name, noise in NOISES.items():
        seeds = range(options.first_seed, options.first_seed + 5 * options.seeds)
        row(
            name,
            *(float(np.median([map_error(steps, noise, s) for s in seeds])) for steps in LENGTHS),
        )


def map_error(steps: int, noise: float, seed: int) -> float:
    """Of the two beacons that are not given."""
    ranges, beacons, _ = thesis_world(steps, noise, seed)
    found = factor_ranges(ranges, surveyed=np.where(np.arange(6) < 4, beacons, np.nan))
    return float(np.linalg.norm(found.beacons - beacons))
