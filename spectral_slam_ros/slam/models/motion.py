"""What the solver and the filter ask of a motion model.

A state is a sequence of components that begins with the position and the yaw. As everywhere in
the models, a component is a float or an array.
"""

from typing import NamedTuple, Protocol

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import Vector
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.models.losses import Loss
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Jacobian, Parameters


class Prediction(Protocol):
    @property
    def state(self) -> list[Numbers]: ...

    @property
    def rate(self) -> list[Numbers]:
        """How the predicted state changes as the increment lengthens."""

    def pullback(self, gradient: Vector) -> Jacobian:
        """The chain rule, from a gradient in the predicted state to the prediction's inputs."""

    def noise_axes(self) -> list[list[Numbers]]:
        """How each independent component of the process noise moves the predicted state."""


class Linearized(NamedTuple):
    residual: Numbers  # predicted less measured
    jacobian: Jacobian


class MotionModel(Protocol):
    @property
    def loss(self) -> Loss:
        """Along each noise axis."""

    @property
    def levels(self) -> tuple[str, ...]:
        """The fields of `Noise` that drive it."""

    def keyframe_times(self, odometry: Trajectory, heard: Array, worth: Array) -> Array:
        """Given the times of the ranges, and what each counts for."""

    def states(self, trajectory: Trajectory) -> Array:
        """(n, T)"""

    def trajectory(self, odometry: Trajectory, keyframes: Trajectory) -> Trajectory:
        """The poses at every stamp."""

    def predict(
        self, state: Vector, increment: Increment, parameters: Parameters
    ) -> Prediction: ...

    def linearize(
        self, state: Vector, following: Vector, increment: Increment, parameters: Parameters
    ) -> list[Linearized]:
        """The following state less the prediction, along each of the noise axes."""

    def variances(self, increment: Increment, noise: Noise) -> list[list[Numbers]]:
        """What each level adds along each noise axis."""

    def position_variance(self, increment: Increment, noise: Noise) -> Numbers:
        """What an increment's noise adds to a range, in the worst direction."""

    def vagueness(self, typical_range: float) -> Array:
        """(n,) deviations of a state that nothing measures; infinite where something does."""

    def level_bounds(self, range_noise: float, typical_range: float) -> tuple[Array, Array]:
        """Wide limits on the levels, within which double precision can factor the problem."""

    def worst_levels(self, odometry: Trajectory, typical_range: float) -> Array:
        """Those of a poor robot. It takes strong evidence to believe in more."""


def process_variances(motion: MotionModel, increment: Increment, noise: Noise) -> list[Numbers]:
    """Along each noise axis."""
    return [*map(sum, zip(*motion.variances(increment, noise), strict=True))]
