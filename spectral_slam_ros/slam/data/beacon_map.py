"""The map: what a run saves, and what a later run may start from."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.models.noise import Noise

CONFIDENCE_RADIUS = math.sqrt(-2 * math.log(0.05))  # standard deviations that hold 95% in a plane
SIDE_OPEN = {  # by dimension
    2: "it may leave its plane, which beacons at one height cannot show; mount one higher or lower",
    3: "the ranges cannot tell above from below, so z may be mirrored; vary the heights",
}


@dataclass(frozen=True)
class Beacon:
    x: float
    y: float
    z: float | None = None  # above the floor; None if nobody has said and the data does not show
    offset: float = 0.0  # how much too long its ranges read
    covariance: tuple[float, float, float] = (0.0, 0.0, 0.0)  # xx, xy, yy; zero if surveyed
    local_covariance: tuple[float, float, float] | None = None  # without the scale's uncertainty
    vertical_covariance: tuple[float, float, float] | None = None  # xz, yz, zz, in a spatial map

    @property
    def xy(self) -> complex:
        return complex(self.x, self.y)

    @property
    def position(self) -> Array:
        return np.array([self.x, self.y])

    @property
    def xyz(self) -> Array:
        return np.array([self.x, self.y, self.z or 0.0])

    @property
    def spatial_covariance(self) -> Array:
        (xx, xy, yy), (xz, yz, zz) = self.covariance, self.vertical_covariance or (0, 0, 0)
        return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])

    @property
    def vertical_deviation(self) -> float:
        return math.sqrt(self.vertical_covariance[2]) if self.vertical_covariance else 0.0

    @property
    def deviation(self) -> float:
        """Standard deviation along the worst level axis."""
        return self.ellipse()[0] / (2 * CONFIDENCE_RADIUS)

    @property
    def local_deviation(self) -> float:
        """The same in the map's own metres, which is what counts for finding the robot in it."""
        return replace(self, covariance=self.local_covariance or self.covariance).deviation

    def ellipse(self) -> tuple[float, float, float]:
        """The 95% region: its length, its width and the angle of its length."""
        xx, xy, yy = self.covariance
        mean, half_gap = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
        length, width = (
            2 * CONFIDENCE_RADIUS * math.sqrt(max(mean + gap, 0)) for gap in (half_gap, -half_gap)
        )
        return length, width, math.atan2(2 * xy, xx - yy) / 2

    def widened(self, factor: float) -> "Beacon":
        xx, xy, yy = self.local_covariance or self.covariance
        return replace(self, local_covariance=(factor * xx, factor * xy, factor * yy))


@dataclass(frozen=True)
class Tag:
    """One of several on a robot: its lever arm, and how much too long its ranges read."""

    x: float
    y: float
    z: float = 0.0
    offset: float = 0.0


@dataclass(frozen=True)
class Calibration:
    range_scale: float = 1.0  # reading over true distance
    wheel_scale: float = 1.0  # likewise
    gyro_bias: float = 0.0  # rad/s
    tag_x: float = 0.0
    tag_y: float = 0.0
    tag_z: float = 0.0
    turn_scale: float = 1.0  # reading over true turn
    heading_lag: float = 0.0  # s by which the odometry's heading trails its translation
    range_delay: float = 0.0  # s by which a range's stamp is late

    @property
    def scale_ratio(self) -> float:
        """Range scale over wheel scale: all that a log without a survey shows of either."""
        return self.range_scale / self.wheel_scale


@dataclass(frozen=True)
class BeaconMap:
    beacons: Mapping[str, Beacon] = field(default_factory=dict)
    calibration: Calibration = field(default_factory=Calibration)
    noise: Noise | None = None
    held_back: Mapping[str, str] = field(default_factory=dict)  # id: why it is not in the map
    moved: Mapping[str, float] = field(default_factory=dict)  # id: when it was found moved
    mirror_known: bool = True
    metre_deviation: float = 0.0  # the share by which the map's size may be off
    tags: Mapping[str, Tag] = field(default_factory=dict)  # if the robot has several
    dimension: int = 2  # in which the robot moved
    side_known: bool = True  # whether the data tell above from below, wherever that matters
    own_calibration: bool = True  # whether that is of the robot which now uses the map

    def for_robot(self, calibration: Calibration | None = None) -> "BeaconMap":
        """For a robot that may not be the one that made it, with its own calibration if it has one.

        The range scale and the tag's height stay: they say in which metre, and above what, the
        beacons are given.
        """
        site = {"range_scale": self.calibration.range_scale, "tag_z": self.calibration.tag_z}
        own = replace(calibration or Calibration(), **site)
        return replace(self, calibration=own, own_calibration=calibration is not None)

    def without(self, names: Iterable[str]) -> "BeaconMap":
        gone = set(names)
        return replace(self, beacons={n: b for n, b in self.beacons.items() if n not in gone})
