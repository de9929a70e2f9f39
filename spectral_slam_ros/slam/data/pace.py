"""How far a tag without odometry has come, from how fast its ranges change.

That is no measurement for the estimator. It says which ranges share their multipath, which are
implausible, and when the tag was at rest. So it has the form of odometry: a straight drive.
"""

import numpy as np

from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.screening import roughness

SPAN = 1.0  # seconds over which a change of range is taken
SPEED_OVER_RATE = 1.8  # one over the median cosine: 1.4 in the plane and 2 in space


def pace(ranges: Ranges, until: float = -np.inf) -> Trajectory:
    """At each range's stamp, and `until` a later time."""
    times = np.unique(np.append(ranges.time, max(until, ranges.time[-1])))
    linked = ranges[ranges.link_order()]
    clock = linked.time - times[0] + linked.link * (np.ptp(times) + 2 * SPAN)
    later = np.searchsorted(clock, clock + 0.99 * SPAN).clip(max=len(clock) - 1)
    first = np.flatnonzero((linked.link[later] == linked.link) & (clock[later] > clock + SPAN / 2))
    speed = np.zeros(len(times))
    if len(first):
        start, end = linked[first], linked[later[first]]
        span = float(np.median(end.time - start.time))
        middles = (start.time + end.time) / 2
        order = np.argsort(middles)
        runs = Runs((middles[order] - times[0]) // span)
        change = runs.median((abs(end.range - start.range) / (end.time - start.time))[order])
        # Noise alone gives a median change of one deviation. It never explains most of a brisk one.
        floor = min(1.5 * roughness(linked) / span, np.quantile(change, 0.9) / 2)
        rates = np.sqrt(np.maximum(change**2 - floor**2, 0))
        speed = SPEED_OVER_RATE * np.interp(times, runs.mean(middles[order]), rates)
    travel = accumulate(speed[1:] * np.diff(times))
    return Trajectory(times, np.array([travel, 0 * times]), 0 * times)
