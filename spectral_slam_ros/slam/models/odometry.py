"""Motion by odometry. The state is a position, in two dimensions or three, and a yaw.

    p' = p + R(course) displacement / wheel_scale
    yaw' = yaw + turn / turn_scale - gyro_bias * moving

The course is the yaw, corrected in the same way up to the middle of the increment. It also allows
for a heading that lags the translation, as when a base integrates with the step's first heading.
"""

from dataclasses import dataclass
from operator import add
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate
from spectral_slam_ros.geometry.vectors import Vector, cos_sin, cross, dot, rotate
from spectral_slam_ros.slam.data.odometry import Increment, heading_jitter, moving_durations
from spectral_slam_ros.slam.models.losses import MOTION_LOSS_SCALE, Arctan, Blend, Cauchy, Loss
from spectral_slam_ros.slam.models.motion import Linearized, process_variances
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Jacobian, Parameters, Term

WHEEL_SCALE = Term("wheel_scale", default=1.0, deviation=0.1)  # reading over true distance
TURN_SCALE = Term("turn_scale", default=1.0, deviation=0.2)  # likewise
HEADING_LAG = Term("heading_lag", deviation=0.03)  # s
GYRO_BIAS = Term("gyro_bias", deviation=0.015)  # rad/s
ODOMETRY_TERMS = WHEEL_SCALE, TURN_SCALE, GYRO_BIAS, HEADING_LAG  # they lead every layout

RANGES_PER_KEYFRAME = 10


class OdometryPrediction(NamedTuple):
    state: list[Numbers]
    step: list[Numbers]  # from the old position to the new
    increment: Increment
    course: tuple[Numbers, Numbers]  # its cosine and sine, over the wheel scale
    wheel_scale: float
    turn_scale: float

    @property
    def rate(self) -> list[Numbers]:
        x, y, *z = rotate(self.increment.velocity[: len(self.step)], *self.course)
        return [x, y, *(part / self.wheel_scale for part in z)]

    def pullback(self, gradient: Vector) -> Jacobian:
        *by_position, by_yaw = gradient
        by_course, increment = cross(self.step, by_position), self.increment
        by_turns = by_course * increment.mean_turn + by_yaw * increment.turn
        terms: list[tuple[Term, Vector]] = [
            (WHEEL_SCALE, [dot(by_position, self.step) * (-1 / self.wheel_scale)]),
            (TURN_SCALE, [by_turns * (-1 / self.turn_scale**2)]),
            (GYRO_BIAS, [-by_course * increment.mean_duration - by_yaw * increment.moving]),
            (HEADING_LAG, [by_course * increment.mean_turn_rate]),
        ]
        return Jacobian([*by_position, by_yaw + by_course], terms)

    def noise_axes(self) -> list[list[Numbers]]:
        """Along the way, across it, up, and a turn about the middle of the step."""
        x, y, *z = self.step
        turn = [-y / 2, x / 2, *(0.0 for _ in z), 1.0]
        return [*([*axis, 0.0] for axis in self.directions(1 / self.wheel_scale)), turn]

    def directions(self, length: float) -> list[list[Numbers]]:
        """Along the way, across it, and up."""
        x, y, *z = self.step
        x = x + 1e-100  # at rest, any direction will do
        scale = length / (x * x + y * y) ** 0.5
        x, y = x * scale, y * scale
        return [[x, y, 0.0], [-y, x, 0.0], [0.0, 0.0, length]] if z else [[x, y], [-y, x]]


@dataclass(frozen=True)
class OdometryModel:
    dimension: int

    @property
    def levels(self) -> tuple[str, ...]:
        level = "step_per_metre", "step_per_radian", "turn_per_second", "turn_per_radian"
        return (*level, "climb_per_metre")[: self.dimension + 2]

    @property
    def loss(self) -> Loss:
        """Wheels that slip miss a distance far more than a turn."""
        shares = np.array([*[0.15] * self.dimension, 1.0])
        return Blend(Arctan(MOTION_LOSS_SCALE), Cauchy(MOTION_LOSS_SCALE), shares)

    def keyframe_times(self, odometry: Trajectory, heard: Array, worth: Array) -> Array:
        """Spread half by the count of ranges and half by distance, to cover gaps."""
        tally = accumulate(worth)[np.searchsorted(heard, odometry.times)]
        count = min(max(int(tally[-1]) // RANGES_PER_KEYFRAME, 30), len(odometry))
        progress = tally / max(tally[-1], 1) + odometry.travel / max(odometry.travel[-1], 1e-300)
        picks = np.searchsorted(progress, np.linspace(0, progress[-1], count)[1:-1])
        return odometry.times[np.unique(np.concatenate([[0], picks, [len(progress) - 1]]))]

    def trajectory(self, odometry: Trajectory, keyframes: Trajectory) -> Trajectory:
        return odometry.within(self.dimension).through(keyframes)

    def states(self, trajectory: Trajectory) -> Array:
        return np.vstack([trajectory.positions, trajectory.yaw])

    def predict(
        self, state: Vector, increment: Increment, parameters: Parameters
    ) -> OdometryPrediction:
        *position, yaw = state
        wheel_scale, turn_scale, bias, lag = parameters.values[: len(ODOMETRY_TERMS)].tolist()
        course = yaw + (1 / turn_scale - 1) * increment.mean_turn - bias * increment.mean_duration
        cos, sin = cos_sin(course + lag * increment.mean_turn_rate)
        cos, sin = cos / wheel_scale, sin / wheel_scale
        step = rotate(increment.displacement[: self.dimension], cos, sin)
        if len(step) == 3:
            step[2] = step[2] / wheel_scale
        yaw = yaw + increment.turn / turn_scale - bias * increment.moving
        state = [*map(add, position, step), yaw]
        return OdometryPrediction(state, step, increment, (cos, sin), wheel_scale, turn_scale)

    def linearize(
        self, state: Vector, following: Vector, increment: Increment, parameters: Parameters
    ) -> list[Linearized]:
        """Residuals are in the odometry's metres; in the map's, a smaller map would cost less."""
        prediction = self.predict(state, increment, parameters)
        error = [actual - p for actual, p in zip(following, prediction.state, strict=True)]
        axes = [[*axis, 0.0] for axis in prediction.directions(prediction.wheel_scale)]
        axes[1][-1] = -(dot(increment.displacement[:2], increment.displacement) ** 0.5) / 2
        axes.append([*(0.0 for _ in prediction.step), 1.0])
        # The axes turn and scale with the prediction. Differentiating the actual step, in place
        # of the predicted one, accounts for that exactly.
        step = [part + miss for part, miss in zip(prediction.step, error, strict=False)]
        actual = prediction._replace(step=step)
        rows = []
        for axis in axes:
            by_state, by_terms = actual.pullback([-part for part in axis])
            rows.append(Linearized(dot(axis, error), Jacobian(by_state + axis, by_terms)))
        return rows

    def variances(self, increment: Increment, noise: Noise) -> list[list[Numbers]]:
        turned, duration = abs(increment.turn), abs(increment.duration)
        # The small share by time lets a standing robot be nudged, and keeps the variance positive.
        driven = increment.distance + 0.1 * noise.range * duration
        shifts = noise.step_per_metre**2 * driven, noise.step_per_radian**2 * turned
        drifting = abs(increment.moving) + 1e-3 * duration  # a parked robot's heading holds
        turns = noise.turn_per_second**2 * drifting, noise.turn_per_radian**2 * turned
        # A random walk in heading also bows the path sideways, by a twelfth of its variance.
        bow, up = dot(increment.displacement[:2], increment.displacement) / 12, self.dimension - 2
        return [
            *([shift, shift, *[0.0] * up, 0.0] for shift in shifts),
            *([0.0, turn * bow, *[0.0] * up, turn] for turn in turns),
            *[[0.0, 0.0, noise.climb_per_metre**2 * driven, 0.0]] * up,
        ]

    def position_variance(self, increment: Increment, noise: Noise) -> Numbers:
        _, across, *_, turn = process_variances(self, increment, noise)
        return across + turn * dot(increment.displacement, increment.displacement) / 4

    def vagueness(self, typical_range: float) -> Array:
        return np.full(self.dimension + 1, np.inf)

    def level_bounds(self, range_noise: float, typical_range: float) -> tuple[Array, Array]:
        units = np.array([typical_range**0.5, typical_range, 1, 1, typical_range**0.5])
        units = units[: len(self.levels)]
        return 1e-3 * range_noise / typical_range * units, 0.5 * units

    def worst_levels(self, odometry: Trajectory, typical_range: float) -> Array:
        drift, root = max(0.02, 2 * heading_jitter(odometry)), typical_range**0.5
        worst = [0.03 * root, 0.03 * typical_range, drift, 0.15, 0.1 * root]  # wheels miss a ramp
        return np.array(worst[: len(self.levels)])


def debiased(odometry: Trajectory, gyro_bias: float) -> Trajectory:
    turns = np.diff(odometry.yaw) - gyro_bias * moving_durations(odometry)
    return odometry.integrated(odometry.steps(), turns)


def shows_turn_scale(odometry: Trajectory, increments: Increment) -> bool:
    """Whether the turns vary by far more than their noise, which would else dilute the estimate."""
    return bool(
        increments.turn.var() > 100 * heading_jitter(odometry) ** 2 * increments.moving.mean()
    )
