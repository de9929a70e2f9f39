"""A first look at the ranges that needs no map: their noise, and their gross outliers."""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.log import is_quantized
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.losses import robust_deviation
from spectral_slam_ros.slam.models.noise import FINEST_NOISE


def screen(ranges: Ranges, odometry: Trajectory) -> tuple[Ranges, float]:
    """The ranges with the implausible ones marked, and a rough range noise.

    By the triangle inequality, a range cannot change by more than the robot has driven. A reading
    that breaks this against most of its neighbours is left out of the initial guess.
    """
    order = ranges.link_order()
    everything = kept = ranges[order]
    travel = odometry.travel_at(everything.time)
    plausible = np.ones(len(ranges), bool)
    for _ in range(2):  # the first pass's noise is inflated by the outliers
        noise = roughness(kept)
        votes = np.zeros(len(everything))
        for lag in (1, 2, 3):
            change = abs(everything.range[lag:] - everything.range[:-lag])
            possible = change < 1.2 * (travel[lag:] - travel[:-lag]) + 4 * noise
            same = everything.link[lag:] == everything.link[:-lag]
            vote = np.where(possible, 1, -1.5) * same / lag
            votes[lag:] += vote
            votes[:-lag] += vote
        plausible[order] = passed = votes > min(-1, np.median(votes) - 1e-9)
        if passed.all():
            return ranges, noise
        kept = everything[passed]
    return replace(ranges, plausible=plausible), roughness(kept)


def roughness(ranges: Ranges) -> float:
    """White noise, from how far each range lies off the line through its two neighbours.

    Needs `link_order`.
    """
    time, value, link = ranges.time, ranges.range, ranges.link
    share = (time[1:-1] - time[:-2]) / np.maximum(time[2:] - time[:-2], 1e-9)
    off = value[1:-1] - (1 - share) * value[:-2] - share * value[2:]
    off /= np.sqrt(1 + share**2 + (1 - share) ** 2)
    off = off[link[2:] == link[:-2]]
    if len(off) < 8:  # too few to tell
        return 0.02 * float(value.mean())
    # Where ranges are rounded, most may lie exactly on the line.
    changes = np.diff(value)[link[1:] == link[:-1]]
    rounding = abs(changes[changes != 0]).min() / 12**0.5 if is_quantized(changes) else 0.0
    return float(max(robust_deviation(off), rounding, FINEST_NOISE * value.mean()))
