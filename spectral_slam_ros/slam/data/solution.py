"""What `solve` and `track` return."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import RANGE_DELAY, linearize_ranges


@dataclass(frozen=True)
class Solution:
    times: Array  # (T,)
    poses: Array  # (T, 3) x, y, yaw in the map frame
    map: BeaconMap
    method: str
    covariances: Array | None = None  # (T, 3, 3) of the poses; from `track` alone
    dropped: Mapping[str, int] = field(default_factory=dict)  # how many readings, by cause

    @property
    def positions(self) -> Array:
        """(T, 3)"""
        return np.column_stack([self.poses[:, :2], np.zeros(len(self.times))])

    @property
    def beacons(self) -> dict[str, Array]:
        """Each mapped beacon's x and y."""
        return {name: beacon.position for name, beacon in self.map.beacons.items()}

    def residuals(self, log: RangeLog) -> dict[str, tuple[Array, Array]]:
        """For each mapped beacon, the times of its ranges and each reading less its prediction."""
        prior = Prior.of(log.ids, self.map, SlamSettings())
        # The delay may be too long for the model's first order, so it is taken off the stamps.
        parameters, times = prior.mean, log.range_times - self.map.calibration.range_delay
        parameters[RANGE_DELAY] = 0
        spanned = (times >= self.times[0]) & (times <= self.times[-1])
        ranges = Ranges(times[spanned], log.beacons[spanned], log.ranges[spanned], 0.0)
        path = Trajectory(self.times, self.poses.T[:2], np.unwrap(self.poses[:, 2]))
        states, here = (
            prior.motion.states(path.at(ranges.time)),
            Increment.step([0.0] * 2, 0.0, 0.0, [0.0] * 2),
        )
        residuals = -linearize_ranges(prior.motion, states, here, parameters, ranges).residual
        return {
            name: (ranges.time[ranges.beacon == index], residuals[ranges.beacon == index])
            for index, name in enumerate(log.ids)
            if name in self.map.beacons
        }
