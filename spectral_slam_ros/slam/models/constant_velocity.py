"""Motion without odometry: white noise on the acceleration, whose strength is learned.

The state is a position, a yaw, and their rates. A lone tag shows no yaw, which then has no rate.
Over a time t, a level q gives the change of rate the variance q^2 t. Independently of that, the
change of the coordinate misses t times the mean rate with the variance q^2 t^3 / 12.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import Vector
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.models.losses import MOTION_LOSS_SCALE, Loss, PseudoHuber
from spectral_slam_ros.slam.models.motion import Linearized
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Jacobian, Parameters

KEYFRAME_PERIOD = 0.2  # seconds
UNSEEN_YAW = 1e-6  # the variance that each step gives a yaw with no rate, to keep it finite


def ready_to_move(noise: Noise) -> Noise:
    """For a filter: a tag that has lain still so far may be picked up at any time."""
    least = {"acceleration": 0.3, "vertical_acceleration": 0.15, "angular_acceleration": 0.3}
    return replace(noise, **{name: max(getattr(noise, name), q) for name, q in least.items()})


class Coasting(NamedTuple):
    state: list[Numbers]
    rate: list[Numbers]
    duration: Numbers

    def pullback(self, gradient: Vector) -> Jacobian:
        by_state = [*gradient, *[0.0] * (len(self.state) - len(gradient))]
        first_rate = len(self.state) - len(self.rate)
        for axis in range(len(self.rate)):
            by_state[first_rate + axis] = (
                by_state[first_rate + axis] + self.duration * gradient[axis]
            )
        return Jacobian(by_state, [])

    def noise_axes(self) -> list[list[Numbers]]:
        """Each coordinate, then each rate, which changes in the middle of the step."""
        axes: list[list[Numbers]] = np.eye(len(self.state)).tolist()
        for coordinate, axis in enumerate(axes[-len(self.rate) :]):
            axis[coordinate] = self.duration / 2
        return axes


@dataclass(frozen=True)
class ConstantVelocity:
    dimension: int
    turning: bool  # whether the yaw has a rate

    @property
    def rate_levels(self) -> list[str]:
        """The field of `Noise` that drives each rate."""
        vertical, angular = ["vertical_acceleration"], ["angular_acceleration"]
        return ["acceleration"] * 2 + vertical * (self.dimension - 2) + angular * self.turning

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self.rate_levels[1:])

    @property
    def loss(self) -> Loss:
        """A tag may be jerked, but it never jumps."""
        return PseudoHuber(MOTION_LOSS_SCALE)

    def keyframe_times(self, odometry: Trajectory, heard: Array, worth: Array) -> Array:
        times = odometry.times
        slots = np.floor((times - times[0]) / KEYFRAME_PERIOD + 0.01)
        picks = times[np.diff(slots, prepend=-1) > 0]
        return np.append(picks[picks < times[-1] - KEYFRAME_PERIOD / 2], times[-1])

    def states(self, trajectory: Trajectory) -> Array:
        pose = np.vstack([trajectory.positions, trajectory.yaw])
        rates = np.gradient(pose[: self.dimension + self.turning], trajectory.times, axis=1)
        return np.vstack([pose, rates])

    def trajectory(self, odometry: Trajectory, keyframes: Trajectory) -> Trajectory:
        return keyframes.at(odometry.times)

    def predict(self, state: Vector, increment: Increment, parameters: Parameters) -> Coasting:
        state, rates, duration = [*state], [*state[self.dimension + 1 :]], increment.duration
        state[: len(rates)] = [x + duration * v for x, v in zip(state, rates, strict=False)]
        return Coasting(state, rates, duration)

    def linearize(
        self, state: Vector, following: Vector, increment: Increment, parameters: Parameters
    ) -> list[Linearized]:
        size, first_rate, half = len(state), self.dimension + 1, increment.duration / 2
        rows = []
        for axis in range(size):
            by_states: list[Numbers] = [0.0] * 2 * size
            by_states[axis], by_states[size + axis] = -1.0, 1.0
            residual = following[axis] - state[axis]
            if axis < first_rate and (rate := first_rate + axis) < size:
                by_states[rate] = by_states[size + rate] = -half
                residual = residual - half * (state[rate] + following[rate])
            rows.append(Linearized(residual, Jacobian(by_states, [])))
        return rows

    def variances(self, increment: Increment, noise: Noise) -> list[list[Numbers]]:
        duration, unseen = abs(increment.duration), [UNSEEN_YAW] * (not self.turning)
        found = []
        for level in self.levels:
            power = getattr(noise, level) ** 2 * duration
            rates = [power if name == level else 0.0 for name in self.rate_levels]
            found.append([*(rate * duration**2 / 12 for rate in rates), *unseen, *rates])
        return found

    def position_variance(self, increment: Increment, noise: Noise) -> Numbers:
        return noise.acceleration**2 * abs(increment.duration) ** 3 / 3

    def vagueness(self, typical_range: float) -> Array:
        """The ranges may show nothing of the yaw, or of z in the plane of the beacons."""
        lengths = [typical_range] * self.dimension
        return np.array([*lengths, np.pi / 3**0.5, *lengths, *[10.0] * self.turning])

    def level_bounds(self, range_noise: float, typical_range: float) -> tuple[Array, Array]:
        units = self._units(typical_range)
        return 1e-2 * range_noise / typical_range * units, 10 * units

    def worst_levels(self, odometry: Trajectory, typical_range: float) -> Array:
        return 0.5 * self._units(typical_range)

    def _units(self, typical_range: float) -> Array:
        return np.array([5.0 if "angular" in name else typical_range for name in self.levels])
