"""What is believed before a log is read: the terms' own priors, the settings, and a known map."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.vectors import is_flat
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.settings import SlamSettings
from spectral_slam_ros.slam.data.vehicle import Vehicle
from spectral_slam_ros.slam.models.constant_velocity import ConstantVelocity
from spectral_slam_ros.slam.models.motion import MotionModel
from spectral_slam_ros.slam.models.odometry import (
    HEADING_LAG,
    ODOMETRY_TERMS,
    TURN_SCALE,
    WHEEL_SCALE,
    OdometryModel,
)
from spectral_slam_ros.slam.models.parameters import Layout, Parameters, Term
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    CLOCK_DRIFT,
    COMMON_OFFSET,
    LEVER_ARM,
    OFFSETS,
    RANGE_DELAY,
    RANGE_SCALE,
    RANGE_TERMS,
    SQUARED_HEIGHTS,
    TAG_HEIGHT,
    TAG_OFFSETS,
)

RECALIBRATION = 0.03  # by which the scales may differ from those that a map was made with
# Mean and deviation. The mean is not 0, as the derivative vanishes at a beacon's own height.
USUAL_TAG_HEIGHT = 0.4, 0.7
USUAL_BEACON_HEIGHT = 1.5, 3.0  # in space, of a known beacon that comes without a z
RADIO_SCALE = 0.01  # the deviation of the range scale, where no wheels help to find it
CLIMB = 0.2  # m; odometry that rises by more has left the plane
REMOUNTING = 0.05  # m; by which a named tag may be from where a map has it
TAG_OFFSET = 0.1  # m; the deviation between the tags of one robot


@dataclass
class Prior:
    """Independent Gaussians. A variance of zero fixes a parameter, and infinity leaves it open."""

    vehicle: Vehicle
    motion: MotionModel
    mean: Parameters
    variance: Parameters
    optional: Parameters  # true for the parameters that the evidence may free
    given_noise: dict[str, float]  # the levels that the user has set
    given_delay: float  # has already been taken off the ranges' stamps
    metre_deviation: float  # of a known map
    calibrated: bool  # whether the robot's terms have been estimated before
    mirror_known: bool  # of a known map
    frozen: bool = False  # whether the known beacons are taken not to move, as in localization

    @staticmethod
    def of(
        ids: tuple[str, ...],
        known: BeaconMap,
        settings: SlamSettings,
        epoch: float = 0.0,
        vehicle: Vehicle | None = None,
        dimension: int = 2,
    ) -> "Prior":
        """`epoch` is the time at which the range delay holds, if the clocks drift."""
        vehicle = vehicle or Vehicle()
        heights = {name: b.z for name, b in known.beacons.items() if b.z is not None}
        heights |= settings.heights()
        terms, level = [*ODOMETRY_TERMS, *RANGE_TERMS], heights if dimension == 2 else {}
        layout = Layout(terms, ids, dimension, level, epoch, vehicle.tags)
        motion: MotionModel = OdometryModel(dimension)
        if not vehicle.has_odometry:
            motion = ConstantVelocity(dimension, vehicle.has_heading)
        prior = Prior(
            vehicle,
            motion,
            mean=layout.filled("default"),
            variance=Parameters(layout, layout.filled("deviation").values ** 2),
            optional=Parameters(layout, layout.filled("largest").values > 0),
            given_noise=settings.noise_levels(),
            given_delay=settings.range_delay,
            metre_deviation=known.metre_deviation,
            mirror_known=known.mirror_known,
            calibrated=bool(known.noise and known.own_calibration),
        )
        prior._set_beacons(known, heights)
        prior._set_calibration(known, settings)
        prior._set_tags(known, settings)
        return prior

    @staticmethod
    def rivals(
        ids: tuple[str, ...],
        known: BeaconMap,
        settings: SlamSettings,
        epoch: float,
        vehicle: Vehicle,
    ) -> "list[Prior]":
        """One for each dimension that the data are left to choose between, the plane first."""
        dimensions = {"planar": [2], "spatial": [3], "auto": [2, 3]}[settings.motion]
        if settings.motion == "auto" and (vehicle.climb > CLIMB or known.dimension == 3):
            dimensions = [3]
        return [Prior.of(ids, known, settings, epoch, vehicle, d) for d in dimensions]

    def _set_beacons(self, known: BeaconMap, heights: dict[str, float]) -> None:
        mean, variance, ids = self.mean, self.variance, self.mean.ids
        self.optional[SQUARED_HEIGHTS] = [self.dimension == 2 and n not in heights for n in ids]
        mean[OFFSETS] = np.median([beacon.offset for beacon in known.beacons.values()] or [0])
        for index, name in enumerate(ids):
            if beacon := known.beacons.get(name):
                mean[BEACONS][:2, index], mean[OFFSETS][index] = beacon.position, beacon.offset
                variance[BEACONS][:2, index] = beacon.local_deviation**2
            if beacon and self.dimension == 3:
                z, deviation = USUAL_BEACON_HEIGHT
                if name in heights:
                    z, deviation = heights[name], beacon.vertical_deviation or beacon.deviation
                mean[BEACONS][2, index], variance[BEACONS][2, index] = z, deviation**2

    def _set_calibration(self, known: BeaconMap, settings: SlamSettings) -> None:
        mean, variance, saved = self.mean, self.variance, asdict(known.calibration)
        for term in (RANGE_SCALE, RANGE_DELAY, WHEEL_SCALE, TURN_SCALE, HEADING_LAG):
            mean[term] = saved[term.name]  # but not the gyro's bias, which changes at power-up
        if settings.range_delay or abs(saved["range_delay"]) > 3 * RANGE_DELAY.largest:
            mean[RANGE_DELAY] = 0
        if known.noise:
            variance[RANGE_SCALE] = RECALIBRATION**2
        if known.noise and known.own_calibration:
            variance[WHEEL_SCALE] = variance[TURN_SCALE] = RECALIBRATION**2
        by_wheels = settings.scale_from == "wheels" and self.vehicle.has_odometry
        if not self.vehicle.has_odometry:
            variance[RANGE_SCALE] = RADIO_SCALE**2
            for term in (*ODOMETRY_TERMS, RANGE_DELAY, CLOCK_DRIFT):
                mean[term], variance[term], self.optional[term] = term.default, 0, False
        # In the plane an antenna delay waits for evidence. In space it would bend z meanwhile.
        if self.dimension == 3 and self.vehicle.has_odometry and not known.noise:
            variance[COMMON_OFFSET] = (COMMON_OFFSET.largest / 2) ** 2
        if self.known.sum() < 2:  # otherwise their distance sets the metre
            variance[WHEEL_SCALE if by_wheels else RANGE_SCALE] = 0

    def _set_tags(self, known: BeaconMap, settings: SlamSettings) -> None:
        mean, variance, vehicle, saved = self.mean, self.variance, self.vehicle, known.calibration
        lone, given = len(vehicle.tags) == 1, dict(vehicle.lever_arms)
        if lone and len(given) == 1 and "" in (*given, *vehicle.tags):
            given = {vehicle.tags[0]: next(iter(given.values()))}
        arms = np.zeros((3, len(vehicle.tags)))
        for index, name in enumerate(vehicle.tags):
            tag = known.tags.get(name)
            usual = (saved.tag_x * lone, saved.tag_y * lone, saved.tag_z)
            arms[:, index] = given.get(name) or ((tag.x, tag.y, tag.z) if tag else usual)
            mean[TAG_OFFSETS][index] = tag.offset if tag else 0
            self.optional[LEVER_ARM][:, index] = lone and name not in given
            if not lone:  # their lever arms cannot all be zero, so none waits for evidence
                deviation = REMOUNTING if tag else LEVER_ARM.largest
                variance[LEVER_ARM][:, index] = (name not in given) * deviation**2
                variance[TAG_OFFSETS][index] = TAG_OFFSET**2
        if lone and settings.tag_offset:
            arms[:2, 0], self.optional[LEVER_ARM] = settings.tag_offset, False
        if lone and settings.tag_height:
            arms[2] = settings.tag_height
        if not vehicle.has_heading:  # then the path is the tag's own
            arms[: self.dimension], self.optional[LEVER_ARM] = 0, False
        mean[LEVER_ARM] = arms[: self.dimension]
        if self.dimension == 2:
            mean[TAG_HEIGHT] = settings.tag_height or arms[2].mean()
            unsaid = not (settings.tag_height or known.noise or (given and arms[2].any()))
            if unsaid and not self.optional[SQUARED_HEIGHTS].all():
                mean[TAG_HEIGHT] = USUAL_TAG_HEIGHT[0]
                variance[TAG_HEIGHT] = USUAL_TAG_HEIGHT[1] ** 2

    @property
    def dimension(self) -> int:
        return self.mean.layout.dimension

    @property
    def known(self) -> Array:
        """Which beacons come with a position."""
        return np.isfinite(self.variance[BEACONS][0])

    @property
    def firm(self) -> Array:
        """(d, N): which of their coordinates are given. A z may not be."""
        variance = self.variance[BEACONS]
        return np.isfinite(variance) & (variance != USUAL_BEACON_HEIGHT[1] ** 2)

    @property
    def positions(self) -> Array:
        """(d, N) of the beacons that are known in full, and NaN for the rest."""
        return np.where(self.firm.all(axis=0), self.mean[BEACONS], np.nan)

    @property
    def is_solid(self) -> bool:
        """Whether the known beacons fix a position with no mirror image."""
        given = self.mean[BEACONS][:, self.firm.all(axis=0)]
        return given.shape[1] > self.dimension and not is_flat(given)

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
                mean[BEACONS][:, index] = (beacon.x, beacon.y, beacon.z)[: self.dimension]
                variance[BEACONS][:, index] = 2 * beacon.local_deviation**2
        return replace(self, mean=mean, variance=variance)
