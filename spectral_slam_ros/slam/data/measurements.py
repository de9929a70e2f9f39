"""A log as the estimator takes it."""

from collections import Counter

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.pace import pace
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.tags import several_bodies, strangers


def measurements(
    log: RangeLog,
    odometry: Trajectory | None,
    dropped: Counter[str] | None = None,
    until: float = -np.inf,
) -> tuple[Trajectory, Ranges]:
    """The odometry, or else the tag's pace `until` some time, and the ranges along it."""
    if odometry is not None:
        ranges = Ranges.along(odometry, log, dropped)
    elif len(ranges := Ranges.of(log, dropped)) and np.ptp(ranges.time):
        odometry = pace(ranges, until)
        ranges = ranges.with_neighbours(odometry)
    else:
        raise NotObservable("there are hardly any ranges")
    if strangers(ranges, log.vehicle):
        raise several_bodies(log.vehicle)
    return odometry, ranges
