"""Everything but the poses, as one vector that the solver and the filter share.

Its order is: the calibration, each beacon's x and y, each beacon's squared height above the
tag, each beacon's range offset. A range reads  scale * sqrt(flat distance^2 + height^2) + offset.
"""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import Motion
from spectral_slam_ros.slam.data.beacon_map import BeaconMap, Calibration
from spectral_slam_ros.slam.data.settings import SlamSettings

RANGE_SCALE, WHEEL_GAIN, GYRO_BIAS, TAG_X, TAG_Y, FIRST_BEACON = range(6)
SCALE_DEVIATION = 0.1
RECALIBRATION = 0.03  # by which the scales may differ from those that a map was made with
GYRO_BIAS_DEVIATION = 0.015  # rad/s


@dataclass
class Parameters:
    ids: tuple[str, ...]
    values: Array

    @staticmethod
    def zeros(ids: tuple[str, ...]) -> "Parameters":
        return Parameters(ids, np.zeros(FIRST_BEACON + 4 * len(ids)))

    def copy(self) -> "Parameters":
        return Parameters(self.ids, self.values.copy())

    @property
    def first_height(self) -> int:
        return FIRST_BEACON + 2 * len(self.ids)

    @property
    def first_offset(self) -> int:
        return FIRST_BEACON + 3 * len(self.ids)

    # These three are views: writing to them changes `values`.
    @property
    def xy(self) -> Array:
        return self.values[FIRST_BEACON : self.first_height].view(complex)

    @property
    def squared_heights(self) -> Array:
        return self.values[self.first_height : self.first_offset]

    @property
    def offsets(self) -> Array:
        return self.values[self.first_offset :]

    @property
    def tag(self) -> complex:
        return complex(self.values[TAG_X], self.values[TAG_Y])

    def leading(self, free: Array) -> int:
        """How much of the vector holds all the free parameters, in whole kinds."""
        last = np.flatnonzero(free).max(initial=0)
        return next(end for end in (self.first_height, self.first_offset, len(free)) if last < end)

    def extended(self, ids: tuple[str, ...]) -> "Parameters":
        """The same values, with room for beacons that have joined the end of the list."""
        longer, count = Parameters.zeros(ids), len(self.ids)
        longer.values[: self.first_height] = self.values[: self.first_height]
        longer.squared_heights[:count], longer.offsets[:count] = self.squared_heights, self.offsets
        return longer

    def move(self, motion: Motion) -> None:
        self.xy[:] = motion(self.xy)

    def flat_ranges(self, beacons: Array, ranges: Array) -> Array:
        """Readings as distances along the floor."""
        slant = (ranges - self.offsets[beacons]) / self.values[RANGE_SCALE]
        return np.sqrt(np.maximum(slant**2 - self.squared_heights[beacons], 1e-4 * slant**2))

    def calibration(self, tag_height: float) -> Calibration:
        scale, gain, bias, tag_x, tag_y = self.values[:FIRST_BEACON].tolist()
        return Calibration(scale, 1 / gain, bias, tag_x, tag_y, tag_height)


@dataclass
class Prior:
    """What is believed before the log is read. A variance of zero fixes a parameter."""

    mean: Parameters
    variance: Parameters  # infinite for a beacon that nobody has placed
    heights: dict[str, float]  # above the floor, where they are known
    tag_height: float
    tag_given: bool

    @staticmethod
    def of(ids: tuple[str, ...], known: BeaconMap, settings: SlamSettings) -> "Prior":
        mean, variance = Parameters.zeros(ids), Parameters.zeros(ids)
        saved = known.calibration
        tag = settings.tag_offset or (saved.tag_x, saved.tag_y)
        mean.values[:FIRST_BEACON] = saved.range_scale, 1 / saved.wheel_scale, 0.0, *tag
        variance.values[GYRO_BIAS] = GYRO_BIAS_DEVIATION**2
        variance.values[FIRST_BEACON : variance.first_height] = np.inf

        heights = {name: b.z for name, b in known.beacons.items() if b.z is not None}
        heights |= settings.heights()
        tag_height = settings.tag_height or saved.tag_z
        for index, name in enumerate(ids):
            mean.squared_heights[index] = (heights.get(name, tag_height) - tag_height) ** 2
            if beacon := known.beacons.get(name):
                mean.xy[index], mean.offsets[index] = beacon.xy, beacon.offset
                variance.xy[index] = complex(beacon.deviation**2, beacon.deviation**2)

        prior = Prior(mean, variance, heights, tag_height, bool(settings.tag_offset))
        scales = [RANGE_SCALE if settings.scale_from == "wheels" else WHEEL_GAIN]
        if prior.known.sum() >= 2:  # their distance sets the metre
            scales = [RANGE_SCALE, WHEEL_GAIN]
        variance.values[scales] = (RECALIBRATION if known.noise else SCALE_DEVIATION) ** 2
        return prior

    def copy(self) -> "Prior":
        return replace(self, mean=self.mean.copy(), variance=self.variance.copy())

    def knowing(self, beacon_map: BeaconMap) -> "Prior":
        """The same prior, with a map's beacons loosely in place."""
        prior = self.copy()
        for index, name in enumerate(self.mean.ids):
            if (beacon := beacon_map.beacons.get(name)) and beacon.deviation:
                prior.mean.xy[index] = beacon.xy
                prior.variance.xy[index] = 2 * beacon.deviation**2 * (1 + 1j)
        return prior

    @property
    def known(self) -> Array:
        """Which beacons come with a position."""
        return np.isfinite(self.variance.xy.real)

    @property
    def positions(self) -> Array:
        """Of the known beacons, and NaN for the rest."""
        return np.where(self.known, self.mean.xy, np.nan)
