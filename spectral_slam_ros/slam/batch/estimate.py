"""One value of all the unknowns of a graph, and its cost."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.problem import Graph, Sights
from spectral_slam_ros.slam.models.noise import OUTLIER, SLIP, Noise, gentle_cost, range_cost
from spectral_slam_ros.slam.models.parameters import FIRST_BEACON, Parameters, Prior


@dataclass(frozen=True)
class Estimate:
    graph: Graph
    keys: Path
    parameters: Parameters
    prior: Prior

    @cached_property
    def sights(self) -> Sights:
        return self.graph.ranges.evaluate(self.keys, self.parameters)

    @cached_property
    def steps(self) -> tuple[Array, Array]:
        return self.graph.odometry.evaluate(self.keys, self.parameters)

    @property
    def heard(self) -> Array:
        """Which beacons have readings in the graph."""
        return self.graph.heard

    @property
    def anchors(self) -> Array:
        """The known beacons that hold the frame."""
        return self.parameters.xy[self.prior.known & self.heard]

    @cached_property
    def free(self) -> Array:
        """Which parameters may change."""
        variance = self.prior.variance.copy()
        variance.xy[~self.heard & ~self.prior.known] = 0
        return variance.values > 0

    def squared_errors(self, noise: Noise) -> tuple[Array, Array]:
        """Of the ranges and of the odometry, each in units of its variance."""
        ranges = self.sights.residuals**2 / (noise.range**2 + self.graph.readings.slack)
        return ranges, self.steps[0] ** 2 / self.graph.odometry.variances(noise).sum(axis=0)

    def misfits_in_a_row(self, noise: Noise) -> int:
        """How many outliers exceed chance in coming three in a row from one beacon.

        Those are a blocked line of sight, a moved beacon, or a stretch of path gone wrong.
        """
        misfit = self.squared_errors(noise)[0][self.graph.readings.beacon_order()] > OUTLIER**2
        by_chance = 2 * len(misfit) * misfit.mean() ** 3
        return max(int((misfit[:-2] & misfit[1:-1] & misfit[2:]).sum() - by_chance), 0)

    def cost(self, noise: Noise, gentle: bool = False) -> float:
        """Twice the negative log posterior, less the terms that depend on the noise alone."""
        ranges, odometry = self.squared_errors(noise)
        surprise = (self.parameters.values - self.prior.mean.values)[self.free]
        return float(
            (gentle_cost if gentle else range_cost)(ranges).sum()
            + SLIP * np.log1p(odometry / SLIP).sum()
            + (surprise**2 / self.prior.variance.values[self.free]).sum()
        )

    def stepped(self, poses: Array, border: Array) -> "Estimate":
        xy, yaw = self.keys.xy + poses[::3] + 1j * poses[1::3], self.keys.yaw + poses[2::3]
        parameters = self.parameters.copy()
        parameters.values[: len(border)] += border
        return replace(self, keys=Path(self.keys.times, xy, yaw), parameters=parameters)

    def beacon_motions(self, pivot: complex) -> Array:
        """How two shifts, a turn and a stretch about a pivot change the parameters: (P, 4)."""
        motions = np.zeros((4, len(self.parameters.values)))
        moves = similarity_motions(self.parameters.xy - pivot) * self.heard
        motions[:, FIRST_BEACON : self.parameters.first_height] = moves.view(float)
        return motions.T


def similarity_motions(arms: Array) -> Array:
    """How two shifts, a turn and a stretch move points at these arms from the pivot: (4, N)."""
    return np.array([[1], [1j], [0], [0]]) + np.array([[0], [0], [1j], [1]]) * arms
