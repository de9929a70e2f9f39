"""What `solve` and `track` return."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, points
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog


@dataclass(frozen=True)
class Solution:
    times: Array  # (T,)
    poses: Array  # (T, 3) x, y, yaw in the map frame
    map: BeaconMap
    method: str
    covariances: Array | None = None  # (T, 3, 3) of the poses; from `track` alone

    @property
    def beacons(self) -> dict[str, Array]:
        """Each mapped beacon's x and y."""
        return {name: beacon.position for name, beacon in self.map.beacons.items()}

    def residuals(self, log: RangeLog) -> dict[str, tuple[Array, Array]]:
        """For each mapped beacon, the times of its ranges and each reading less its prediction."""
        calibration, residuals = self.map.calibration, {}
        arm = complex(calibration.tag_x, calibration.tag_y)
        tags = points(self.poses) + heading(self.poses[:, 2]) * arm
        spanned = (log.range_times >= self.times[0]) & (log.range_times <= self.times[-1])
        for index, name in enumerate(log.ids):
            if beacon := self.map.beacons.get(name):
                own = spanned & (log.beacons == index)
                flat = abs(np.interp(log.range_times[own], self.times, tags) - beacon.xy)
                slant = np.hypot(flat, 0 if beacon.z is None else beacon.z - calibration.tag_z)
                predicted = calibration.range_scale * slant + beacon.offset
                residuals[name] = log.range_times[own], log.ranges[own] - predicted
        return residuals
