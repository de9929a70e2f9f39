"""What `solve` and `track` return."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.rotations import quaternion
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.models.odometry import OdometryModel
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
    z: Array | None = None  # (T,)
    tilt: Array | None = None  # (2, T) roll and pitch, if the odometry gives them
    z_variances: Array | None = None  # (T,) from `track` alone

    @property
    def positions(self) -> Array:
        """(T, 3)"""
        return np.column_stack([self.poses[:, :2], 0 * self.times if self.z is None else self.z])

    @property
    def orientations(self) -> Array:
        """(T, 4) quaternions x, y, z, w."""
        roll, pitch = (0.0, 0.0) if self.tilt is None else self.tilt
        return np.column_stack(quaternion(roll, pitch, self.poses[:, 2]))

    @property
    def trajectory(self) -> Trajectory:
        """In the map's dimension."""
        positions = self.positions.T[: self.map.dimension]
        return Trajectory(self.times, positions, np.unwrap(self.poses[:, 2]))

    @property
    def beacons(self) -> dict[str, Array]:
        """Each mapped beacon's x and y."""
        return {name: beacon.position for name, beacon in self.map.beacons.items()}

    def residuals(self, log: RangeLog) -> dict[str, tuple[Array, Array]]:
        """For each mapped beacon, the times of its ranges and each reading less its prediction."""
        dimension, vehicle = self.map.dimension, replace(log.vehicle, lever_arms={})
        parameters = Prior.of(log.ids, self.map, SlamSettings(), 0.0, vehicle, dimension).mean
        # The delay may be too long for the model's first order, so it is taken off the stamps.
        parameters[RANGE_DELAY], times = 0, log.range_times - self.map.calibration.range_delay
        ranges = Ranges(
            times, log.beacons, log.ranges, 0.0, tag=0 if log.tags is None else log.tags
        )
        if (tilt := log.tilt_at(times)) is not None:
            ranges.roll, ranges.pitch = tilt
        ranges = ranges[(times >= self.times[0]) & (times <= self.times[-1])]
        motion, still = OdometryModel(dimension), [0.0] * dimension
        states, here = (
            motion.states(self.trajectory.at(ranges.time)),
            Increment.step(still, 0.0, 0.0, still),
        )
        residuals = -linearize_ranges(motion, states, here, parameters, ranges).residual
        return {
            name: (ranges.time[ranges.beacon == index], residuals[ranges.beacon == index])
            for index, name in enumerate(log.ids)
            if name in self.map.beacons
        }
