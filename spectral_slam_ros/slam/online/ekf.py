"""An extended Kalman filter over the robot's state, the calibration and the beacons."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import Vector
from spectral_slam_ros.slam.data.odometry import Increment
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.constant_velocity import ready_to_move
from spectral_slam_ros.slam.models.losses import OUTLIER, RANGE_LOSS
from spectral_slam_ros.slam.models.motion import process_variances
from spectral_slam_ros.slam.models.parameters import Jacobian
from spectral_slam_ros.slam.models.range import BEACONS, linearize_ranges

BLOCKED = 10  # long outliers in a row


class Motion(NamedTuple):
    """From one odometry message to the next."""

    increment: Increment
    unseen: float = 0.0  # variance of a displacement that the odometry missed


class Measurement(NamedTuple):
    """A range, and the odometry from the present back to when it was taken."""

    reading: Ranges
    back: Increment
    sharing: int  # how many ranges hang from the same stretch of odometry


class Innovation(NamedTuple):
    value: float  # measured less predicted, in metres
    squared: float  # over its variance: the normalized innovation squared
    sight: Vector  # from the beacon to the tag, of about unit length
    blocked: bool = False  # whether its beacon has been reading long for some time


class Filter:
    """Advances a belief in place.

    Without odometry it weighs each range alone, as the solver does. Multipath would then pull the
    map about, so all parameters are only considered (Schmidt, 1966), like a frozen map's beacons.
    """

    def __init__(self, belief: Belief) -> None:
        self.belief, self._wheeled = belief, belief.prior.vehicle.has_odometry
        self._noise = belief.noise if self._wheeled else ready_to_move(belief.noise)
        considered = belief.parameters.copy()
        considered.values[:] = not self._wheeled
        considered[BEACONS] = belief.prior.frozen or not self._wheeled
        self._considered = (
            np.append(0 * belief.state, considered.values) if considered.values.any() else None
        )
        belief.covariance = np.ascontiguousarray(belief.covariance)
        self._axes = np.eye(len(belief.state)).tolist()
        self._columns: dict[int, tuple[Array, Array]] = {}  # by link
        self.blocked = dict.fromkeys(belief.blocked, BLOCKED)  # by beacon, long outliers in a row

    def predict(self, motion: Motion) -> None:
        belief, model, size = self.belief, self.belief.prior.motion, len(self._axes)
        prediction = model.predict(belief.state.tolist(), motion.increment, belief.parameters)
        belief.state[:] = prediction.state
        # The motion's terms lead the layout, so the Jacobian's columns are the leading ones.
        jacobian = np.array([_flat(prediction.pullback(axis)) for axis in self._axes])
        covariance, width = belief.covariance, jacobian.shape[1]
        axes: Array = np.array(prediction.noise_axes())
        variances = process_variances(model, motion.increment, self._noise)
        rows = jacobian.dot(covariance[:width])
        rows[:, :size] = rows[:, :width].dot(jacobian.T) + (axes.T * variances).dot(axes)
        covariance[:size], covariance[:, :size] = rows, rows.T
        if motion.unseen:
            # A velocity has changed by as much, within half a second.
            position = np.arange(belief.dimension)
            rates = np.arange(belief.dimension + 1, size)
            covariance[position, position] += motion.unseen
            covariance[rates, rates] += 4 * motion.unseen

    def update(self, measurement: Measurement) -> Innovation:
        """Take in a range to a placed beacon, down-weighted by the solver's loss."""
        belief, (reading, back, sharing) = self.belief, measurement
        parameters, covariance, model = belief.parameters, belief.covariance, belief.prior.motion
        state = belief.state.tolist()
        residual, jacobian = linearize_ranges(model, state, back, parameters, reading)
        columns, beacon = self._columns_of(reading, jacobian)
        row = np.array(_flat(jacobian))
        cross = row.dot(covariance.take(columns, axis=0))  # the cross covariance P H'
        predicted = max(float(cross.take(columns).dot(row)), 0.0)

        # A vague beacon lies on an arc, not on the tangent: the second-order filter's term.
        curvature = sum(covariance.take(beacon).tolist()) / (reading.range + residual)
        added = curvature**2 / 2 + model.position_variance(back, self._noise) * sharing
        variance = belief.noise.variance(reading) + added
        squared = residual**2 / (predicted + variance)
        if self._wheeled:
            variance = belief.noise.lumped_variance(reading) + added
        # A blocked beacon repeats one error, so a run of any length counts as under two ranges.
        # One that is not yet mapped may just be misplaced, and needs them all.
        # Once it is known to be blocked, a vague pose is no reason to believe it again.
        run = self.blocked.get(reading.beacon, 0)
        excess = residual**2 / belief.noise.variance(reading) if run >= BLOCKED else squared
        long = residual < 0 and excess > OUTLIER**2 and belief.is_mapped(reading.beacon)
        run = self.blocked[reading.beacon] = long * (run + 1)
        weight = RANGE_LOSS.weight(excess if long else squared) / max(run, 1) ** 2
        innovation_variance = predicted + variance / weight

        dger(-1 / innovation_variance, cross, cross, a=covariance.T, overwrite_a=True)
        if self._considered is not None:
            kept = cross * self._considered
            dger(1 / innovation_variance, kept, kept, a=covariance.T, overwrite_a=True)
            cross -= kept
        change, values = cross * (residual / innovation_variance), parameters.values
        belief.state -= change[: len(state)]
        np.maximum(values - change[len(state) :], parameters.layout.lowest, out=values)
        return Innovation(-residual, squared, jacobian.state[: belief.dimension], run >= BLOCKED)

    def _columns_of(self, reading: Ranges, jacobian: Jacobian) -> tuple[Array, Array]:
        """The covariance's columns for a range's Jacobian, and the beacon's diagonal cells."""
        if (link := reading.link) not in self._columns:
            layout, size = self.belief.parameters.layout, len(self.belief.state)
            ends = reading.beacon, reading.tag
            terms = [c for term, _ in jacobian.parameters for c in layout.columns(term, *ends)]
            own = size + np.array(layout.columns(BEACONS, reading.beacon))
            cells = own * (len(self.belief.covariance) + 1)
            self._columns[link] = np.append(np.arange(size), size + np.array(terms)), cells
        return self._columns[link]


def _flat(jacobian: Jacobian) -> list[float]:
    row = [*jacobian.state]
    for _, components in jacobian.parameters:
        row += components
    return row
