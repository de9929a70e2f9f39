"""The thesis's filter: an EKF in the seven-dimensional state, where a squared range is linear."""

import cmath

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.geometry.vectors import dot, spread, wrap
from spectral_slam_ros.slam.data.odometry import Increment, Preintegration
from spectral_slam_ros.slam.lifted.identification import (
    COS,
    SIN,
    X,
    Y,
    action,
    learn_motion,
    lift,
    nominal_motion,
)
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import RANGE_LOSS
from spectral_slam_ros.slam.models.motion import process_variances
from spectral_slam_ros.slam.models.range import (
    BEACONS,
    RANGE_SCALE,
    distances,
    slant_range,
    tag_positions,
)
from spectral_slam_ros.slam.online.ekf import Filter, Innovation, Measurement, Motion

RIDGE = 10.0  # towards the nominal model: the path so far says little of where the robot goes next


def is_liftable(belief: Belief) -> bool:
    return belief.dimension == 2 and belief.prior.vehicle.has_odometry


def site_frame(belief: Belief) -> tuple[Transform, float]:
    """A frame and a unit that the beacons define, so that a motion model holds in any map frame."""
    beacons = belief.parameters[BEACONS][:, belief.placed]
    baseline = cmath.phase(complex(*(beacons[:, 1] - beacons[:, 0])))
    return Transform.between(beacons.mean(axis=1), baseline, [0.0, 0.0], 0.0), spread(beacons)


def identify(belief: Belief, odometry: Trajectory, path: Trajectory) -> Array:
    """The motion model that takes the odometry's steps to those of a solved path."""
    frame, unit = site_frame(belief)
    path, times = path.moved(frame), odometry.times
    actions = _calibrated(belief, Preintegration(odometry)(times, slice(-1), times[1:]), unit)
    return learn_motion(lift(path.xy / unit, path.yaw), actions, nominal_motion(), RIDGE)


def _calibrated(belief: Belief, increment: Increment, unit: float) -> Array:
    """The action of an increment, or of an array of them."""
    forward, left, turn = belief.prior.motion.predict([0.0] * 3, increment, belief.parameters).state
    return action(np.asarray((forward + 1j * left) / unit), np.asarray(turn))


class LiftedFilter(Filter):
    """The map and the calibration stay as the last solve left them.

    Unlike the thesis, it puts the mean back on the surface of real poses after each step.
    """

    def __init__(self, belief: Belief) -> None:
        super().__init__(belief)
        motion = nominal_motion() if belief.learned_motion is None else belief.learned_motion
        self._motion = motion + motion.swapaxes(1, 2)
        self._frame, self._unit = site_frame(belief)
        xy, yaw = points(self._frame(belief.position)) / self._unit, belief.yaw + self._frame.yaw
        self._state = lift(np.array(xy), np.array(yaw))
        tangent = self._tangent()
        self._covariance = tangent @ belief.covariance[:3, :3] @ tangent.T

    def predict(self, motion: Motion) -> None:
        belief = self.belief
        done = _calibrated(belief, motion.increment, self._unit)
        jacobian = self._motion @ done @ done @ self._state  # Eq. 12.15
        self._state = jacobian @ self._state / 2
        along, _, turn = process_variances(belief.prior.motion, motion.increment, belief.noise)
        tangent = self._tangent()
        added = (tangent * [along + motion.unseen, along + motion.unseen, turn]) @ tangent.T
        jacobian[:, 0] = 0  # the constant has no variance
        self._covariance = jacobian @ self._covariance @ jacobian.T + added
        self._project()

    def update(self, measurement: Measurement) -> Innovation:
        belief, parameters, reading = self.belief, self.belief.parameters, measurement.reading
        state = [0.0, 0.0, belief.yaw]
        arm = tag_positions(belief.prior.motion, state, measurement.back, parameters, reading)
        beacon = parameters[BEACONS][:, reading.beacon] - arm
        beacon = self._frame(beacon) / self._unit
        distance = distances(parameters, reading) / self._unit
        row = np.array([dot(beacon, beacon) / 2, *beacon, 1, 0, 0, 0])  # Eq. 10.9
        scale = self._unit * parameters.scalar(RANGE_SCALE)
        own = (belief.noise.total**2 + reading.variance) / scale**2
        expected, cross_covariance = max(row @ self._state, 0), self._covariance @ row
        residual, variance = (distance**2 - own) / 2 - expected, own * (2 * expected + own)
        squared = residual**2 / (row @ cross_covariance + variance)
        innovation_variance = row @ cross_covariance + variance / RANGE_LOSS.weight(squared)
        self._state = self._state + cross_covariance * residual / innovation_variance
        self._covariance -= np.outer(cross_covariance, cross_covariance) / innovation_variance
        self._project()
        sight = belief.position - parameters[BEACONS][:, reading.beacon]
        value = float(distance - np.sqrt(2 * expected)) * self._unit
        return Innovation(value, float(squared), sight / slant_range(sight))

    def _pose(self) -> tuple[complex, float]:
        state = self._state
        return -complex(state[X], state[Y]), cmath.phase(-complex(state[COS], state[SIN]))

    def _tangent(self) -> Array:
        """The Jacobian (7, 3) of the state in x, y and yaw of the map's frame."""
        xy, yaw = self._pose()
        moves = np.array([1, 1j, 0]) * cmath.rect(1 / self._unit, self._frame.yaw)
        facing = cmath.rect(1, yaw)
        turns = np.array([0, 0, 1j]) * facing
        along = (moves * facing.conjugate() + xy * turns.conj()).real
        position = -moves.real, -moves.imag, (moves * xy.conjugate()).real
        return np.stack([np.zeros(3), *position, -turns.real, -turns.imag, along])

    def _project(self) -> None:
        """On to the surface of real poses, and into the belief."""
        belief = self.belief
        xy, yaw = self._pose()
        self._state = lift(np.array(xy), np.array(yaw))
        tangent = self._tangent()
        read = [X, Y, COS, SIN]
        back = np.linalg.solve(tangent[read].T @ tangent[read], tangent[read].T)
        pose = back @ self._covariance[np.ix_(read, read)] @ back.T
        belief.covariance[:3, :3] = pose
        self._covariance = tangent @ pose @ tangent.T
        belief.position[:] = self._frame.inverse()(np.array([xy.real, xy.imag]) * self._unit)
        belief.state[2] += wrap(yaw - self._frame.yaw - belief.yaw)
