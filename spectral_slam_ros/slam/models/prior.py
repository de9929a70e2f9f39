"""What is believed before a log is read: the terms' own priors, the settings, and a known map."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.models.motion import MotionModel
from spectral_slam_ros.slam.models.odometry import (
    GYRO_BIAS,
    HEADING_LAG,
    ODOMETRY,
    TURN_SCALE,
    WHEEL_SCALE,
)
from spectral_slam_ros.slam.models.parameters import Layout, Parameters, Term
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    LEVER_ARM,
    OFFSETS,
    RANGE_DELAY,
    RANGE_SCALE,
    RANGE_TERMS,
    SQUARED_HEIGHTS,
    TAG_HEIGHT,
)

RECALIBRATION = 0.03  # by which the scales may differ from those that a map was made with
# Mean and deviation. The mean is not 0, as the derivative vanishes at a beacon's own height.
USUAL_TAG_HEIGHT = 0.4, 0.7


@dataclass
class Prior:
    """Independent Gaussians. A variance of zero fixes a parameter, and infinity leaves it open."""

    motion: MotionModel
    mean: Parameters
    variance: Parameters
    optional: Parameters  # true for the parameters that the evidence may free
    given_noise: dict[str, float]  # the levels that the user has set
    given_delay: float  # has already been taken off the ranges' stamps
    metre_deviation: float  # of a known map

    @staticmethod
    def of(
        ids: tuple[str, ...], known: BeaconMap, settings: SlamSettings, epoch: float = 0.0
    ) -> "Prior":
        """`epoch` is the time at which the range delay holds, if the clocks drift."""
        motion = ODOMETRY
        heights = {name: b.z for name, b in known.beacons.items() if b.z is not None}
        layout = Layout([*motion.terms, *RANGE_TERMS], ids, 2, heights | settings.heights(), epoch)
        mean, variance = layout.filled("default"), layout.filled("deviation")
        variance.values **= 2
        optional = Parameters(layout, layout.filled("largest").values > 0)

        saved = asdict(known.calibration)
        for term in layout.terms:
            if term.name in saved and term != GYRO_BIAS:  # that changes at every power-up
                mean[term] = saved[term.name]
        if settings.range_delay or abs(saved["range_delay"]) > 3 * RANGE_DELAY.largest:
            mean[RANGE_DELAY] = 0
        mean[LEVER_ARM][:, 0] = settings.tag_offset or (saved["tag_x"], saved["tag_y"])
        optional[LEVER_ARM] = not settings.tag_offset
        optional[SQUARED_HEIGHTS] = [name not in layout.given_heights for name in ids]
        mean[TAG_HEIGHT] = settings.tag_height or saved["tag_z"]
        if not optional[SQUARED_HEIGHTS].all() and not settings.tag_height and not known.noise:
            mean[TAG_HEIGHT], variance[TAG_HEIGHT] = USUAL_TAG_HEIGHT[0], USUAL_TAG_HEIGHT[1] ** 2

        mean[OFFSETS] = np.median([beacon.offset for beacon in known.beacons.values()] or [0])
        for index, name in enumerate(ids):
            if beacon := known.beacons.get(name):
                mean[BEACONS][:, index], mean[OFFSETS][index] = beacon.position, beacon.offset
                variance[BEACONS][:, index] = beacon.local_deviation**2

        prior = Prior(
            motion,
            mean,
            variance,
            optional,
            settings.noise_levels(),
            settings.range_delay,
            known.metre_deviation,
        )
        if known.noise:
            variance[RANGE_SCALE] = variance[WHEEL_SCALE] = variance[TURN_SCALE] = RECALIBRATION**2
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

    def is_dormant(self, term: Term) -> bool:
        """Whether the evidence may free a term, and has not."""
        return bool((self.optional[term] & (self.variance[term] == 0)).any())

    def freeing(self, term: Term, deviation: float) -> "Prior":
        return self.with_variance(term, deviation**2, self.optional[term])

    def fixing(self, term: Term, value: float) -> "Prior":
        prior = replace(self.with_variance(term, 0), mean=self.mean.copy())
        prior.mean[term] = value
        return prior

    def same_as(self, other: "Prior") -> bool:
        pairs = (self.mean, other.mean), (self.variance, other.variance)
        return all(np.array_equal(own.values, theirs.values) for own, theirs in pairs)

    def imposed_on(self, parameters: Parameters) -> Parameters:
        """With the fixed ones at their values."""
        fixed = self.variance.values == 0
        return Parameters(parameters.layout, np.where(fixed, self.mean.values, parameters.values))

    def with_variance(self, term: Term, variance: Numbers, where: Numbers = True) -> "Prior":
        changed = self.variance.copy()
        np.copyto(changed[term], variance, where=where)
        return replace(self, variance=changed)

    def with_terms_of(self, earlier: "Prior") -> "Prior":
        """The same prior, with the terms freed that an earlier solve of the same run has freed."""
        prior = self
        for term in self.mean.layout.terms:
            variance = earlier.variance[term].max(initial=0, where=earlier.optional[term])
            prior = prior.freeing(term, variance**0.5) if variance else prior
        return prior if earlier.variance.scalar(HEADING_LAG) else prior.fixing(HEADING_LAG, 0)

    def with_beacons_of(self, beacon_map: BeaconMap) -> "Prior":
        """The same prior, with a map's beacons loosely in place."""
        mean, variance = self.mean.copy(), self.variance.copy()
        for index, name in enumerate(mean.ids):
            if (beacon := beacon_map.beacons.get(name)) and beacon.local_deviation:
                mean[BEACONS][:, index] = beacon.position
                variance[BEACONS][:, index] = 2 * beacon.local_deviation**2
        return replace(self, mean=mean, variance=variance)
