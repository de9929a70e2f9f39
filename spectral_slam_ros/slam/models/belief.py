"""A Gaussian over the present state and the parameters: what the solver hands to the filter."""

import math
from dataclasses import dataclass, field, fields, replace
from functools import cache

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.rotations import padded
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.geometry.vectors import principal_axes
from spectral_slam_ros.slam.data.beacon_map import Beacon, BeaconMap, Calibration, Tag
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.odometry import WHEEL_SCALE
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import RADIO_SCALE, Prior
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    COMMON_OFFSET,
    LEVER_ARM,
    OFFSETS,
    RANGE_SCALE,
    SQUARED_HEIGHTS,
    TAG_HEIGHT,
    TAG_OFFSETS,
)

MOST_METRE_DEVIATION = 0.02  # the standard deviation of wheels that nobody has calibrated
FROM_PLANAR, DIAGONAL = np.diag([0, 4, 0, 8]), np.eye(4)  # z is as doubtful as x


@cache
def _spatial_cells(size: int, dimension: int) -> tuple[Array, Array]:
    """Where x, y, z and yaw are in a flat covariance, and whether they are."""
    axes, present = np.array([0, 1, 2, dimension]), np.array([1, 1, dimension - 2, 1.0])
    return axes[:, None] * size + axes, np.outer(present, present)


@dataclass
class Belief:
    state: Array
    parameters: Parameters
    covariance: Array  # of the state, then the parameters
    noise: Noise
    prior: Prior
    placed: Array  # which beacons have a position, held back or not
    centre: Array  # of the path, about which an error in the metre stretches the map
    mirror_known: bool = True
    side_known: bool = True
    calibrated: bool = True  # whether the robot's own terms have been estimated
    held_back: dict[str, str] = field(default_factory=dict)
    moved: dict[str, float] = field(default_factory=dict)
    blocked: tuple[int, ...] = ()  # the beacons that read long when the robot was found
    # Consider covariances: what the terms that are left out may add to the errors of each beacon
    # (N, d, d), and of x, y and yaw. They are reported, but the filter's gain does not see them.
    beacon_consider: Numbers = 0.0
    pose_consider: Numbers = 0.0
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
        """A lone tag shows none, and is given its direction of travel."""
        if not self.prior.vehicle.has_heading:
            return math.atan2(self.velocity[1], self.velocity[0])
        return float(self.state.item(self.dimension))

    @property
    def pose_covariance(self) -> Array:
        """Of x, y and yaw."""
        planar = [0, 1, self.dimension]
        return self.covariance.take(planar, axis=0).take(planar, axis=1) + self.pose_consider

    @property
    def spatial_covariance(self) -> Array:
        """Of x, y, z and yaw."""
        cells, present = _spatial_cells(len(self.covariance), self.dimension)
        covariance = self.covariance.take(cells) * present
        vehicle = self.prior.vehicle
        if self.dimension == 2 and vehicle.has_odometry:
            covariance[2, 2] = vehicle.climb**2
        elif self.dimension == 2:  # a rise h adds h^2 / 2r to a level range, and may go unnoticed
            sights = self.parameters[BEACONS][:, self.placed] - self.position[:, None]
            covariance[2, 2] = 2 * self.noise.total * np.hypot(*sights).mean()
        elif not (self.side_known or vehicle.has_odometry):  # it may be at its mirror image
            beacons = self.parameters[BEACONS][:, self.placed]
            normal = principal_axes(beacons)[1][:, 0]
            across = normal * (normal @ (self.position - beacons.mean(axis=1)))
            covariance[:3, :3] += 2 * np.outer(across, across)
        if isinstance(self.pose_consider, np.ndarray):
            covariance += self.pose_consider.take(FROM_PLANAR) * present * DIAGONAL
        return covariance

    @property
    def velocity(self) -> Array:
        """(d,) without odometry; empty with it."""
        return self.state[self.dimension + 1 :][: self.dimension]

    @property
    def z(self) -> float:
        """In the plane, a bare tag is at its own height, and a robot's base on the floor."""
        if self.dimension == 3:
            return float(self.state.item(2))
        return 0.0 if self.prior.vehicle.has_odometry else self.parameters.scalar(TAG_HEIGHT)

    def multipath_covariance(self, beacons: list[int]) -> Array:
        """(d, d): what some beacons' multipath does to a position that no odometry steadies."""
        sights = self.position[:, None] - self.parameters[BEACONS][:, beacons]
        squares = (sights**2).sum(axis=0) + 1e-12
        floor = self.noise.total / np.sqrt(squares.sum() + 1)  # ranges are not quite linear
        information = (sights / squares) @ sights.T + floor * np.eye(self.dimension)
        return self.noise.multipath**2 * np.linalg.inv(information)

    def pose(self, time: float) -> Trajectory:
        return Trajectory.of(np.array([time]), self.state[None, : self.dimension + 1])

    def is_placed(self, beacon: int) -> bool:
        return beacon < len(self.placed) and bool(self.placed[beacon])

    def predicts(self, reading: Ranges) -> bool:
        return reading.tag < len(self.parameters.layout.tags) and self.is_placed(reading.beacon)

    def is_mapped(self, beacon: int) -> bool:
        return self.is_placed(beacon) and self.parameters.ids[beacon] not in self.held_back

    def move(self, transform: Transform) -> None:
        """Express the same belief in another frame."""
        self.position[:] = transform(self.position)
        self.state[self.dimension] = transform.heading(self.state[self.dimension])
        if transform.mirrors:
            self._mirror_body()
        if np.ndim(self.beacon_consider):
            self.beacon_consider = transform.rotation @ self.beacon_consider @ transform.rotation.T
        self.centre = transform(self.centre)
        self.parameters[BEACONS] = transform(self.parameters[BEACONS])
        beacons = self._beacon_rows(np.arange(len(self.placed)))
        points = np.column_stack([np.arange(self.dimension), beacons])
        if len(self.velocity):
            self.velocity[:] = transform.rotation @ self.velocity
            points = np.column_stack([points, points[:, 0] + self.dimension + 1])
        for side in (self.covariance, self.covariance.T):
            side[points] = np.tensordot(transform.rotation, side[points], 1)

    def copy(self) -> "Belief":
        copies = {
            name: getattr(self, name).copy() for name in ("state", "parameters", "covariance")
        }
        return replace(self, **copies)

    def relocated(self, other: "Belief") -> "Belief":
        """The same map and calibration, with another belief's state."""
        covariance, size = self.covariance.copy(), len(self.state)
        covariance[:size], covariance[:, :size] = 0, 0
        covariance[:size, :size] = other.covariance[:size, :size]
        return replace(self, state=other.state, covariance=covariance, blocked=other.blocked)

    def consider(self, wider: Array, beacon_variances: Array) -> None:
        """Sets the consider covariances from a wider model's, and further variances (N,)."""
        other = replace(
            self, covariance=wider - self.covariance, beacon_consider=0.0, pose_consider=0.0
        )
        sizes, axes = np.linalg.eigh(other.beacon_covariances())
        sizes = sizes.clip(0) + beacon_variances[:, None]
        self.beacon_consider = (axes * sizes[:, None]) @ axes.transpose(0, 2, 1)
        x, y, yaw = other.pose_covariance.diagonal().clip(0)
        self.pose_consider = np.diag([(x + y) / 2, (x + y) / 2, yaw])

    def beacon_covariances(self) -> Array:
        """(N, d, d)"""
        rows = self._beacon_rows(np.arange(len(self.placed))).T
        return self.covariance[rows[:, :, None], rows[:, None]] + self.beacon_consider

    def beacon_deviations(self) -> Array:
        """(N,) along each one's worst level axis."""
        return np.sqrt(np.linalg.eigvalsh(self.beacon_covariances()[:, :2, :2])[:, -1].clip(0))

    def beacon_map(self) -> BeaconMap:
        parameters, beacons = self.parameters, {}
        local, metre_deviation = self.beacon_covariances(), self.metre_deviation()
        stretch = metre_deviation * (parameters[BEACONS].T - self.centre)
        whole = local + stretch[:, :, None] * stretch[:, None]
        vertical = whole[:, -1].tolist()
        whole, local = (matrices[:, [0, 0, 1], [0, 1, 1]].tolist() for matrices in (whole, local))
        offsets = (parameters[OFFSETS] + parameters[COMMON_OFFSET]).tolist()
        for index in filter(self.is_mapped, range(len(parameters.ids))):
            x, y, *z = parameters.vector(BEACONS, index)
            height = z[0] if z else self._height(index)
            beacon = Beacon(x, y, height, offsets[index], tuple(local[index]))
            if z and vertical[index][2]:
                beacon = replace(beacon, vertical_covariance=tuple(vertical[index]))
            if metre_deviation and any(local[index]):  # a surveyed beacon stays exact
                beacon = replace(
                    beacon, covariance=tuple(whole[index]), local_covariance=beacon.covariance
                )
            beacons[parameters.ids[index]] = beacon
        return BeaconMap(
            beacons,
            self.calibration(),
            self.noise,
            held_back=dict(self.held_back),
            moved=dict(self.moved),
            mirror_known=self.mirror_known,
            metre_deviation=metre_deviation,
            tags=self.tags() if len(parameters.layout.tags) > 1 else {},
            dimension=self.dimension,
            side_known=self.side_known,
        )

    def metre_deviation(self) -> float:
        """Of the map's scale. The sensor that sets it may be at fault, if the two disagree."""
        variance, parameters = self.prior.variance, self.parameters
        both_free = variance.scalar(WHEEL_SCALE) and variance.scalar(RANGE_SCALE)
        if not self.prior.vehicle.has_odometry:  # nothing checks the radios' metre but a survey
            return self.prior.metre_deviation if variance.scalar(RANGE_SCALE) else RADIO_SCALE
        if both_free:
            return self.prior.metre_deviation
        scales = [len(self.state) + parameters.layout[t].start for t in (RANGE_SCALE, WHEEL_SCALE)]
        ratio = parameters.scalar(RANGE_SCALE) / parameters.scalar(WHEEL_SCALE)
        excess = math.log(ratio) ** 2 - 4 * self.covariance[scales, scales].sum()
        return min(math.sqrt(max(excess, 0)), MOST_METRE_DEVIATION)

    def calibration(self) -> Calibration:
        parameters, saved = self.parameters, {entry.name for entry in fields(Calibration)}
        scalars = {t.name: parameters.scalar(t) for t in parameters.layout.terms if t.name in saved}
        scalars["range_delay"] += self.prior.given_delay
        if len(parameters.layout.tags) == 1:
            (tag,) = self.tags().values()
            scalars |= {"tag_x": tag.x, "tag_y": tag.y, "tag_z": tag.z}
        return Calibration(**scalars)

    def tags(self) -> dict[str, Tag]:
        parameters, tags = self.parameters, {}
        for index, name in enumerate(parameters.layout.tags):
            x, y, z = padded(parameters.vector(LEVER_ARM, index))
            z += parameters.scalar(TAG_HEIGHT)
            tags[name] = Tag(x, y, z, parameters.scalar(TAG_OFFSETS, index))
        return tags

    def _mirror_body(self) -> None:
        """In a mirrored map it turns the other way, and has its tags on the other side."""
        size, layout = len(self.state), self.parameters.layout
        signs = np.ones(len(self.covariance))
        signs[size + layout.columns(LEVER_ARM, tag=np.arange(len(layout.tags)))[1]] = -1
        signs[2 * self.dimension + 1 : size] = -1
        self.state *= signs[:size]
        self.parameters.values *= signs[size:]
        signs[self.dimension] = -1
        self.covariance *= np.outer(signs, signs)

    def _height(self, beacon: int) -> float | None:
        """As given, or else above the tag; None if the ranges do not show it."""
        parameters, layout = self.parameters, self.parameters.layout
        if (given := layout.given_heights.get(parameters.ids[beacon])) is not None:
            return given
        squared = parameters.scalar(SQUARED_HEIGHTS, beacon)
        row = len(self.state) + layout.columns(SQUARED_HEIGHTS, beacon)[0]
        shown = squared**2 > self.covariance[row, row]
        return parameters.scalar(TAG_HEIGHT) + math.sqrt(squared) if shown else None

    def _beacon_rows(self, beacons: Array) -> Array:
        return len(self.state) + np.array(self.parameters.layout.columns(BEACONS, beacons))
