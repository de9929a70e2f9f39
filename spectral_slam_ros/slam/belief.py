"""A Gaussian over the present pose and the map: what the solver hands to the filter."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.beacon_map import BeaconMap
from spectral_slam_ros.slam.estimate import Estimate
from spectral_slam_ros.slam.geometry import Motion
from spectral_slam_ros.slam.noise import Noise
from spectral_slam_ros.slam.parameters import FIRST_BEACON, Parameters
from spectral_slam_ros.slam.path import Path

POSE = 3  # the covariance's rows are x, y, yaw, then the leading parameters


@dataclass
class Belief:
    xy: complex
    yaw: float
    parameters: Parameters
    covariance: Array
    noise: Noise
    placed: Array  # which beacons have a position, held back or not
    held_back: dict[str, str]
    moved: dict[str, float]
    heights: dict[str, float]  # above the floor, where given
    tag_height: float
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
            side[x], side[x + 1] = (
                cos * side[x] - sin * side[x + 1],
                sin * side[x] + cos * side[x + 1],
            )

    def centred_on(self, other: Estimate) -> "Belief":
        """A rougher estimate's map, as uncertain as this one and as its distance from it."""
        size = self.parameters.first_height
        apart = np.append(np.zeros(POSE), (other.parameters.values - self.parameters.values)[:size])
        covariance = self.covariance[: POSE + size, : POSE + size] + np.outer(apart, apart)
        return replace(
            self,
            parameters=other.parameters,
            covariance=covariance,
            placed=self.placed & (other.heard | other.prior.known),
        )

    def beacon_map(self) -> BeaconMap:
        parameters, covariance = self.parameters, self.covariance[POSE:, POSE:]
        above = np.sqrt(np.maximum(parameters.squared_heights, 0)).tolist()
        beacons = {
            name: parameters.beacon(
                index,
                covariance,
                self.heights.get(name, self.tag_height + above[index] if above[index] else None),
            )
            for index, name in enumerate(parameters.ids)
            if self.is_mapped(index)
        }
        return BeaconMap(
            beacons,
            parameters.calibration(self.tag_height),
            self.noise,
            dict(self.held_back),
            dict(self.moved),
        )
