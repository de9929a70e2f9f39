"""Relocalize the stretches of a path that a good map disagrees with.

A guess can go wrong locally, most often at the ends of a log, where no turn shows which side the
beacons are on. By then the rest has given a map, and the robot can be found in it.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.init.relocalization import relocalize
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS

STRETCH = 40  # ranges
MOST_TRIES = 40


def relocalized_stretches(fit: Fit) -> Trajectory | None:
    """None if there are no bad stretches, or too many."""
    estimate = fit.estimate
    odometry, ranges, keyframes = (
        estimate.problem.odometry,
        estimate.problem.ranges,
        estimate.keyframes,
    )
    if len(ranges) < 10 * STRETCH or not estimate.prior.vehicle.has_odometry:
        return None
    outliers = estimate.range_errors(fit.noise) > OUTLIER**2
    bad = np.convolve(outliers, np.ones(STRETCH) / STRETCH, "same") > 0.25 + 2 * outliers.mean()
    if not bad.any():
        return None
    bad = np.convolve(bad, np.ones(4 * STRETCH), "same") > 0  # it went wrong before it showed
    if bad.mean() > 0.3:
        return None

    mapped = replace(estimate.prior, mean=estimate.parameters)
    mapped = mapped.with_variance(BEACONS, fit.noise.total**2, estimate.problem.heard)
    poses = [keyframes[np.interp(keyframes.times, ranges.time, bad) == 0]]
    for last in np.flatnonzero(bad)[:: max(STRETCH // 2, bad.sum() // MOST_TRIES)]:
        heard = ranges[max(last - STRETCH, 0) : last + 1]
        stretch = odometry.spanning(heard.time)
        with suppress(NotObservable):
            poses.append(relocalize(stretch, heard, mapped, fit.noise).pose(stretch.times[-1]))
    return estimate.prior.motion.trajectory(odometry, Trajectory.joined(poses))
