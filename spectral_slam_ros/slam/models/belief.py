"""A Gaussian over the present state and the parameters: what the solver hands to the filter."""

import math
from dataclasses import dataclass, field, fields

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.slam.data.beacon_map import Beacon, BeaconMap, Calibration
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, LEVER_ARM, OFFSETS, SQUARED_HEIGHTS


@dataclass
class Belief:
    state: Array
    parameters: Parameters
    covariance: Array  # of the state, then the parameters
    noise: Noise
    prior: Prior
    placed: Array  # which beacons have a position, held back or not
    held_back: dict[str, str] = field(default_factory=dict)
    moved: dict[str, float] = field(default_factory=dict)
    learned_motion: Array | None = None  # for the lifted filter

    @property
    def dimension(self) -> int:
        return self.parameters.layout.dimension

    @property
    def position(self) -> Array:
        return self.state[: self.dimension]

    @property
    def xy(self) -> complex:
        return complex(self.state.item(0), self.state.item(1))

    @property
    def yaw(self) -> float:
        return float(self.state.item(self.dimension))

    @property
    def pose_covariance(self) -> Array:
        """Of x, y and yaw."""
        planar = [0, 1, self.dimension]
        return self.covariance.take(planar, axis=0).take(planar, axis=1)

    def pose(self, time: float) -> Trajectory:
        return Trajectory.of(np.array([time]), self.state[None, : self.dimension + 1])

    def is_placed(self, beacon: int) -> bool:
        return beacon < len(self.placed) and bool(self.placed[beacon])

    def is_mapped(self, beacon: int) -> bool:
        return self.is_placed(beacon) and self.parameters.ids[beacon] not in self.held_back

    def move(self, transform: Transform) -> None:
        """Express the same belief in another frame."""
        self.position[:] = transform(self.position)
        self.state[self.dimension] += transform.yaw
        self.parameters[BEACONS] = transform(self.parameters[BEACONS])
        beacons = self._beacon_rows(np.arange(len(self.placed)))
        points = np.column_stack([np.arange(self.dimension), beacons])
        for side in (self.covariance, self.covariance.T):
            side[points] = np.tensordot(transform.rotation, side[points], 1)

    def beacon_covariances(self) -> Array:
        """(N, d, d)"""
        rows = self._beacon_rows(np.arange(len(self.placed))).T
        return self.covariance[rows[:, :, None], rows[:, None]]

    def beacon_map(self) -> BeaconMap:
        parameters, prior, beacons = self.parameters, self.prior, {}
        covariances = self.beacon_covariances().tolist()
        for index, name in enumerate(parameters.ids):
            if self.is_mapped(index):
                (xx, xy), (_, yy) = covariances[index]
                above = math.sqrt(parameters.scalar(SQUARED_HEIGHTS, index))
                z = prior.heights.get(name, prior.tag_height + above if above else None)
                x, y = parameters.vector(BEACONS, index)
                beacons[name] = Beacon(x, y, z, parameters.scalar(OFFSETS, index), (xx, xy, yy))
        return BeaconMap(
            beacons, self.calibration(), self.noise, dict(self.held_back), dict(self.moved)
        )

    def calibration(self) -> Calibration:
        parameters, saved = self.parameters, {entry.name for entry in fields(Calibration)}
        scalars = {t.name: parameters.scalar(t) for t in parameters.layout.terms if t.name in saved}
        x, y = parameters.vector(LEVER_ARM)
        return Calibration(tag_x=x, tag_y=y, tag_z=self.prior.tag_height, **scalars)

    def _beacon_rows(self, beacons: Array) -> Array:
        return len(self.state) + np.array(self.parameters.layout.columns(BEACONS, beacons))
