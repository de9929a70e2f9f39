"""What is believed before a log is read: the terms' own priors, the settings, and a known map."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.models.motion import MotionModel
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS, ODOMETRY, WHEEL_SCALE
from spectral_slam_ros.slam.models.parameters import Layout, Parameters, Term
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    LEVER_ARM,
    OFFSETS,
    RANGE_SCALE,
    RANGE_TERMS,
    SQUARED_HEIGHTS,
)

RECALIBRATION = 0.03  # by which the scales may differ from those that a map was made with


@dataclass
class Prior:
    """Independent Gaussians. A variance of zero fixes a parameter, and infinity leaves it open."""

    motion: MotionModel
    mean: Parameters
    variance: Parameters
    optional: Parameters  # true for the fixed parameters that the evidence may free
    heights: dict[str, float]  # above the floor, where they are known
    tag_height: float

    @staticmethod
    def of(ids: tuple[str, ...], known: BeaconMap, settings: SlamSettings) -> "Prior":
        motion = ODOMETRY
        layout = Layout([*motion.terms, *RANGE_TERMS], ids, dimension=2)
        mean, variance = layout.filled("default"), layout.filled("deviation")
        variance.values **= 2
        optional = Parameters(layout, variance.values == 0)

        saved = asdict(known.calibration)
        for term in layout.terms:
            if term.name in saved and term is not GYRO_BIAS:  # that changes at every power-up
                mean[term] = saved[term.name]
        mean[LEVER_ARM][:, 0] = settings.tag_offset or (saved["tag_x"], saved["tag_y"])
        optional[LEVER_ARM] = not settings.tag_offset

        heights = {name: b.z for name, b in known.beacons.items() if b.z is not None}
        heights |= settings.heights()
        tag_height = settings.tag_height or saved["tag_z"]
        mean[SQUARED_HEIGHTS] = [(heights.get(name, tag_height) - tag_height) ** 2 for name in ids]
        optional[SQUARED_HEIGHTS] = [name not in heights for name in ids]
        for index, name in enumerate(ids):
            if beacon := known.beacons.get(name):
                mean[BEACONS][:, index], mean[OFFSETS][index] = beacon.position, beacon.offset
                variance[BEACONS][:, index] = beacon.deviation**2

        prior = Prior(motion, mean, variance, optional, heights, tag_height)
        if known.noise:
            variance[RANGE_SCALE] = variance[WHEEL_SCALE] = RECALIBRATION**2
        if prior.known.sum() < 2:  # otherwise their distance sets the metre
            variance[WHEEL_SCALE if settings.scale_from == "wheels" else RANGE_SCALE] = 0
        return prior

    @property
    def known(self) -> Array:
        """Which beacons come with a position."""
        return np.isfinite(self.variance[BEACONS][0])

    @property
    def positions(self) -> Array:
        """(d, N) of the known beacons, and NaN for the rest."""
        return np.where(self.known, self.mean[BEACONS], np.nan)

    def with_variance(self, term: Term, variance: Numbers, where: Numbers = True) -> "Prior":
        changed = self.variance.copy()
        np.copyto(changed[term], variance, where=where)
        return replace(self, variance=changed)

    def knowing(self, beacon_map: BeaconMap) -> "Prior":
        """The same prior, with a map's beacons loosely in place."""
        mean, variance = self.mean.copy(), self.variance.copy()
        for index, name in enumerate(mean.ids):
            if (beacon := beacon_map.beacons.get(name)) and beacon.deviation:
                mean[BEACONS][:, index] = beacon.position
                variance[BEACONS][:, index] = 2 * beacon.deviation**2
        return replace(self, mean=mean, variance=variance)
