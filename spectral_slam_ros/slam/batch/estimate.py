"""One value of all the unknowns of a problem, and its cost."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import rigid_motions
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.losses import COARSE_LOSS, Loss, skewed
from spectral_slam_ros.slam.models.motion import Linearized
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, linearize_ranges, tag_positions


@dataclass(frozen=True)
class Estimate:
    problem: Problem
    states: Array  # (n, K) at the keyframes
    parameters: Parameters
    prior: Prior
    revisits: float = 1.0  # as `Problem.revisits` counts them

    @property
    def keyframes(self) -> Trajectory:
        dimension = self.parameters.layout.dimension
        return Trajectory(self.problem.times, self.states[:dimension], self.states[dimension])

    @property
    def trajectory(self) -> Trajectory:
        """At every odometry stamp."""
        return self.prior.motion.trajectory(self.problem.odometry, self.keyframes)

    @property
    def anchors(self) -> Array:
        """(d, A): the known beacons that hold the frame."""
        return self.parameters[BEACONS][:, self.prior.known & self.problem.heard]

    @cached_property
    def free(self) -> Array:
        """Which parameters may change."""
        unplaced = ~self.problem.heard & ~self.prior.known
        return self.prior.with_variance(BEACONS, 0, unplaced).variance.values > 0

    @cached_property
    def ranges(self) -> Linearized:
        keyframes, increments = self.problem.attachments
        states, motion = self.states.take(keyframes, axis=1), self.prior.motion
        return linearize_ranges(motion, states, increments, self.parameters, self.problem.ranges)

    @cached_property
    def motion(self) -> list[Linearized]:
        states, increments = self.states, self.problem.increments
        return self.prior.motion.linearize(
            states[:, :-1], states[:, 1:], increments, self.parameters
        )

    def tags(self, ranges: Ranges, keyframes: Array, increments: Increment) -> Array:
        """(d, R): where the tag was for some attached ranges."""
        states = self.states.take(keyframes, axis=1)
        return tag_positions(self.prior.motion, states, increments, self.parameters, ranges)

    @memoized
    def range_errors(self, noise: Noise) -> Array:
        """(R,) squared, whitened residuals."""
        return self.ranges.residual**2 / noise.variance(self.problem.ranges)

    @memoized
    def range_loss(self, coarse: bool) -> Loss:
        if coarse:
            return COARSE_LOSS
        return skewed(self.ranges.residual, self.problem.ranges.plausible)

    @memoized
    def redundancy(self, noise: Noise) -> float:
        """By what factor revisits overstate what the ranges say of the map.

        Multipath comes back when the robot does. That hardly matters to the path, so the ranges
        keep their weights and the parameters' prior gains this factor instead.
        """
        if not noise.multipath:
            return 1.0
        variances = noise.range**2 + noise.multipath**2 * self.problem.ranges.neighbours
        revisited = 1 + (self.revisits - 1) * float(np.mean(1 - noise.range**2 / variances))
        return revisited / (1 if self.problem.lumped else noise.share(self.problem.ranges).mean())

    @memoized
    def motion_errors(self, noise: Noise) -> Array:
        """(K - 1, n) squared, whitened residuals of the increments."""
        residuals = np.column_stack([axis.residual for axis in self.motion])
        return residuals**2 / self.motion_variances(noise).sum(axis=0)

    def motion_variances(self, noise: Noise) -> Array:
        """(levels, K - 1, n): what each noise level adds to each residual."""
        return self.problem.motion_variances(self.prior.motion, noise)

    @cached_property
    def prior_cost(self) -> float:
        change = (self.parameters.values - self.prior.mean.values)[self.free]
        return float((change**2 / self.prior.variance.values[self.free]).sum())

    @memoized
    def cost(self, noise: Noise, coarse: bool = False) -> float:
        """Twice the negative log posterior, less the terms that depend on the noise alone."""
        return float(
            self.range_loss(coarse).cost(self.range_errors(noise)) @ self.problem.shares(noise)
            + self.prior.motion.loss.cost(self.motion_errors(noise)).sum()
            + self.prior_cost * self.redundancy(noise)
        )

    def stepped(self, states: Array, parameters: Array) -> "Estimate":
        """By a change of the states, keyframe by keyframe, and of all the parameters."""
        layout = self.parameters.layout
        values = np.maximum(self.parameters.values + parameters, layout.lowest)
        moved = self.states + states.reshape(-1, len(self.states)).T
        return replace(self, states=moved, parameters=Parameters(layout, values))

    def under(self, prior: Prior) -> "Estimate":
        """The same point with another prior, which changes no residual."""
        other = replace(self, prior=prior)
        vars(other).update(ranges=self.ranges, motion=self.motion)
        return other

    def gauge(self) -> Array:
        """(G, d, K + N): the rigid motions that no anchor resists, at keyframes, then beacons.

        It takes odometry to know which way is up.
        """
        path, anchors = self.keyframes.positions, self.anchors
        centre, upright = path.mean(axis=1, keepdims=True), self.prior.vehicle.has_odometry
        motions = rigid_motions(np.hstack([path, self.parameters[BEACONS]]) - centre, upright)
        motions[..., path.shape[1] :] *= self.problem.heard
        if not anchors.size:
            return motions
        resisted = rigid_motions(anchors - centre, upright).reshape(len(motions), -1)
        mixtures = np.linalg.svd(resisted)[0][:, np.linalg.matrix_rank(resisted) :]
        return np.tensordot(mixtures.T, motions, 1)
