"""The Gauss-Newton system at an estimate: keyframes are its band, and parameters its border."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.bordered import BorderedSystem, Rows
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.motion import Linearized
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS


@dataclass(frozen=True)
class Marginal:
    """The posterior of the free parameters' step, with the keyframes marginalized out."""

    free: Array  # which of the border's unknowns
    information: Array
    gradient: Array
    lowest: Array  # bounds on the step
    log_prior_volume: float

    @cached_property
    def step(self) -> Array:
        """The mode, by an active set for the bounds."""
        information, gradient, lowest = self.information, self.gradient, self.lowest
        bound = np.zeros(len(gradient), bool)
        step = np.linalg.solve(information, gradient)
        while (step < lowest).any():
            bound |= step < lowest
            step[bound], rest = lowest[bound], ~bound
            remaining = gradient[rest] - information[rest][:, bound] @ step[bound]
            step[rest] = np.linalg.solve(information[rest][:, rest], remaining)
        return step

    @property
    def border_step(self) -> Array:
        border = np.zeros(len(self.free))
        border[self.free] = self.step
        return border

    @cached_property
    def log_occam(self) -> float:
        """The log of the posterior's volume over the prior's."""
        return float(-np.linalg.slogdet(self.information)[1] / 2 - self.log_prior_volume)

    @property
    def log_evidence(self) -> float:
        """Laplace's approximation, up to a constant that all priors of one linearization share."""
        gain = self.step @ (self.gradient - self.information @ self.step / 2)
        return float(gain) + self.log_occam


class Linearization:
    def __init__(self, estimate: Estimate, noise: Noise, coarse: bool = False) -> None:
        self.estimate, self.noise = estimate, noise
        self.columns = np.flatnonzero(estimate.free)  # of the border, among all parameters
        self.redundancy = estimate.redundancy(noise)
        problem, size = estimate.problem, len(estimate.states)

        weights = estimate.range_loss(coarse).weight(estimate.range_errors(noise))
        precision = weights * problem.shares(noise) / noise.variance(problem.ranges)
        self._range_precision = precision
        first = size * problem.attachments[0]
        self.range_rows = self._rows(first, [estimate.ranges], precision, problem.ranges)

        self.motion_variances = estimate.motion_variances(noise)
        weights = estimate.prior.motion.loss.weight(estimate.motion_errors(noise))
        precision = weights / self.motion_variances.sum(axis=0)
        self.motion_rows = self._rows(size * np.arange(len(weights)), estimate.motion, precision)

        self._motion_precision = precision

        groups, count = [self.motion_rows, self.range_rows], len(problem.times)
        ridge = 1 / estimate.prior.motion.vagueness(problem.typical_range) ** 2 / count
        self.system = BorderedSystem(groups, np.tile(ridge, count), len(self.columns))

    @property
    def log_occam_of_states(self) -> float:
        """The log of their posterior's volume over the prior's. Fits of one model share it."""
        return float(np.log(self._motion_precision).sum() - self.system.log_determinant) / 2

    @cached_property
    def marginal(self) -> Marginal:
        return self.marginal_under(self.estimate.prior)

    def marginal_under(self, prior: Prior) -> Marginal:
        """For a prior that may fix some of the parameters that the estimate's leaves free."""
        parameters = self.estimate.parameters
        free = prior.variance.values[self.columns] > 0
        columns = self.columns[free]
        variance, values = prior.variance.values[columns], parameters.values[columns]
        gradient = self.system.gradient[free] / self.redundancy
        gradient += (prior.mean.values[columns] - values) / variance
        # An unknown beacon is about one range from where it is now. That keeps it finite when
        # all of its ranges have lost their weight, and gives its Occam factor a scale.
        variance = np.where(np.isinf(variance), self.estimate.problem.typical_range**2, variance)
        information = self._gauge_fixed[free][:, free] + np.diag(1 / variance)
        lowest = parameters.layout.lowest[columns] - values
        return Marginal(free, information, gradient, lowest, float(np.log(variance).sum() / 2))

    def range_residuals(self, states: Array, border: Array) -> Array:
        """In metres, after a step."""
        return -self.range_rows.residuals(states, border) / np.sqrt(self._range_precision + 1e-300)

    def all_parameters(self, border: Array) -> Array:
        """A step of the border as one of all parameters."""
        step = np.zeros(len(self.estimate.free))
        step[self.columns] = border
        return step

    @cached_property
    def gauge(self) -> tuple[Array, Array]:
        """The gauge's motions of the keyframes' positions (G, d, K), and of the border (G, B)."""
        estimate, motions = self.estimate, self.estimate.gauge()
        count, layout = estimate.states.shape[1], estimate.parameters.layout
        moves = np.zeros((len(motions), layout.size))
        moves[:, layout[BEACONS].columns] = motions[..., count:].reshape(
            len(motions), estimate.parameters[BEACONS].size
        )
        return motions[..., :count], moves[:, self.columns]

    @cached_property
    def _gauge_fixed(self) -> Array:
        """The border's information, with the gauge made as stiff as one range."""
        motions = self.gauge[1]
        motions = motions / np.maximum(np.linalg.norm(motions, axis=1, keepdims=True), 1e-300)
        return self.system.information / self.redundancy + motions.T @ motions / self.noise.total**2

    def _rows(
        self, first: Array, axes: list[Linearized], precision: Array, ranges: Ranges | None = None
    ) -> Rows:
        """Whitened rows, with the axes interleaved. Terms that are fixed get no column."""
        layout, free = self.estimate.parameters.layout, self.estimate.free
        terms = axes[0].jacobian.parameters
        used = [k for k, (term, _) in enumerate(terms) if free[layout[term].columns].any()]
        link = (0, 0) if ranges is None else (ranges.beacon, ranges.tag)
        wanted = [column for k in used for column in layout.columns(terms[k][0], *link)]
        width = len(axes[0].jacobian.state)

        table: Array = np.empty((width + len(wanted) + 1, len(first), len(axes)))
        for axis, (residual, (by_state, by_terms)) in enumerate(axes):
            entries = [*by_state, *(part for k in used for part in by_terms[k][1]), -residual]
            for row, entry in zip(table, entries, strict=True):
                row[:, axis] = entry
        table = table.reshape(len(table), -1)
        table *= np.sqrt(precision).ravel()

        columns = np.empty((len(wanted), table.shape[1]), int)
        place, border = np.maximum(np.cumsum(free) - 1, 0), table[width:-1]
        for row, values, column in zip(columns, border, wanted, strict=True):
            row[:] = place[column]
            values *= free[column]
        return Rows(np.repeat(first, len(axes)), table[:width], columns, border, table[-1])
