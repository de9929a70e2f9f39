"""A Gaussian over the present pose and the map: what the solver hands to the filter."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import Motion
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.data.beacon_map import Beacon, BeaconMap
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import FIRST_BEACON, Parameters

POSE = 3  # the covariance's rows are x, y, yaw, then the leading parameters


@dataclass
class Belief:
    xy: complex
    yaw: float
    parameters: Parameters
    covariance: Array
    noise: Noise
    placed: Array  # which beacons have a position, held back or not
    heights: dict[str, float]  # above the floor, where given
    tag_height: float
    held_back: dict[str, str] = field(default_factory=dict)
    moved: dict[str, float] = field(default_factory=dict)
    motion: Array | None = None  # a learned motion model, for the filter that uses one

    def pose(self, time: float) -> Path:
        return Path(np.array([time]), np.array([self.xy]), np.array([self.yaw]))

    def is_mapped(self, beacon: int) -> bool:
        placed = beacon < len(self.placed) and self.placed[beacon]
        return bool(placed) and self.parameters.ids[beacon] not in self.held_back

    def move(self, motion: Motion) -> None:
        """Express the same belief in another frame."""
        self.xy, self.yaw = motion(self.xy), self.yaw + motion.turn
        self.parameters.move(motion)
        x = np.append(0, POSE + np.arange(FIRST_BEACON, self.parameters.first_height, 2))
        cos, sin = np.cos(motion.turn), np.sin(motion.turn)
        for side in (self.covariance, self.covariance.T):
            east, north = side[x], side[x + 1]
            side[x], side[x + 1] = cos * east - sin * north, sin * east + cos * north

    def centred_on(self, other: Estimate) -> "Belief":
        """A rougher estimate's map, as uncertain as this one and as its distance from it."""
        size = self.parameters.first_height
        apart = np.append(np.zeros(POSE), (other.parameters.values - self.parameters.values)[:size])
        covariance = self.covariance[: POSE + size, : POSE + size] + np.outer(apart, apart)
        placed = self.placed & (other.heard | other.prior.known)
        return replace(self, parameters=other.parameters, covariance=covariance, placed=placed)

    def beacon_map(self) -> BeaconMap:
        mapped = filter(self.is_mapped, range(len(self.parameters.ids)))
        beacons = {self.parameters.ids[index]: self.beacon(index) for index in mapped}
        calibration = self.parameters.calibration(self.tag_height)
        return BeaconMap(beacons, calibration, self.noise, dict(self.held_back), dict(self.moved))

    def beacon(self, index: int) -> Beacon:
        parameters, x = self.parameters, POSE + FIRST_BEACON + 2 * index
        (xx, xy), (_, yy) = self.covariance[x : x + 2, x : x + 2].tolist()
        above = math.sqrt(max(parameters.squared_heights.item(index), 0))
        z = self.heights.get(parameters.ids[index], self.tag_height + above if above else None)
        place = parameters.xy.item(index)
        return Beacon(place.real, place.imag, z, parameters.offsets.item(index), (xx, xy, yy))
