"""The thesis's filter: an EKF in the seven-dimensional state, where a squared range is linear."""

import cmath

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import Motion, heading, wrap
from spectral_slam_ros.geometry.trajectory import Path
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
from spectral_slam_ros.slam.models.belief import POSE, Belief
from spectral_slam_ros.slam.models.noise import OUTLIER, range_weight
from spectral_slam_ros.slam.models.parameters import GYRO_BIAS, RANGE_SCALE, WHEEL_GAIN
from spectral_slam_ros.slam.online.ekf import Filter, Sight, Step

RIDGE = 10.0  # towards the nominal model: the path so far says little of where the robot goes next


def site_frame(belief: Belief) -> tuple[Motion, float]:
    """A frame and a unit that the beacons define, so that a motion model holds in any map frame."""
    beacons = belief.parameters.xy[belief.placed]
    frame = Motion.between(beacons.mean(), cmath.phase(beacons[1] - beacons[0]), 0j, 0.0)
    return frame, float(beacons.std())


def identify(belief: Belief, drive: Path, path: Path) -> Array:
    """The motion model that takes the odometry's steps to those of a solved path."""
    frame, unit = site_frame(belief)
    values = belief.parameters.values
    turns = np.diff(drive.yaw) - values[GYRO_BIAS] * np.diff(drive.times)
    path = path.moved(frame)
    states = lift(path.xy / unit, path.yaw)
    actions = action(drive.steps() * values[WHEEL_GAIN] / unit, turns)
    return learn_motion(states, actions, nominal_motion(), RIDGE)


class LiftedFilter(Filter):
    """The map and the calibration stay as the last solve left them.

    Unlike the thesis, it puts the mean back on the surface of real poses after each step.
    """

    def __init__(self, belief: Belief) -> None:
        super().__init__(belief)
        motion = nominal_motion() if belief.motion is None else belief.motion
        self._motion = motion + motion.swapaxes(1, 2)
        self._frame, self._unit = site_frame(belief)
        xy, yaw = self._frame(belief.xy) / self._unit, belief.yaw + self._frame.turn
        self._state = lift(np.array(xy), np.array(yaw))
        tangent = self._tangent()
        self._covariance = tangent @ belief.covariance[:POSE, :POSE] @ tangent.T

    def predict(self, step: Step) -> None:
        values, noise = self.belief.parameters.values, self.belief.noise
        move, turn = step.move * values[WHEEL_GAIN], step.turn - values[GYRO_BIAS] * step.duration
        done = action(np.array(move / self._unit), np.array(turn))
        jacobian = self._motion @ done @ done @ self._state  # Eq. 12.15
        self._state = jacobian @ self._state / 2
        shift = noise.step_variance(abs(move), abs(turn), step.duration) + step.doubt
        tangent = self._tangent()
        variances = [shift, shift, noise.turn_variance(abs(turn), step.duration)]
        jacobian[:, 0] = 0  # the constant has no variance
        added = (tangent * variances) @ tangent.T
        self._covariance = jacobian @ self._covariance @ jacobian.T + added
        self._settle()

    def update(self, sight: Sight) -> tuple[float, bool]:
        belief, parameters = self.belief, self.belief.parameters
        tag = sight.offset + cmath.rect(1, sight.twist) * parameters.tag
        arm = cmath.rect(1, belief.yaw) * tag
        beacon = self._frame(parameters.xy[sight.beacon] - arm) / self._unit
        flat = parameters.flat_ranges(np.array(sight.beacon), np.array(sight.range))
        distance, scale = flat / self._unit, self._unit * parameters.values[RANGE_SCALE]
        row = np.array([abs(beacon) ** 2 / 2, beacon.real, beacon.imag, 1, 0, 0, 0])  # Eq. 10.9
        own = (belief.noise.range**2 + sight.slack) / scale**2
        expected = max(row @ self._state, 0)
        spread = self._covariance @ row
        residual, variance = (distance**2 - own) / 2 - expected, own * (2 * expected + own)
        squared = residual**2 / (row @ spread + variance)
        total = row @ spread + variance / range_weight(squared)
        self._state = self._state + spread * residual / total
        self._covariance -= np.outer(spread, spread) / total
        self._settle()
        return float(distance - np.sqrt(2 * expected)) * self._unit, bool(squared < OUTLIER**2)

    def _pose(self) -> tuple[complex, float]:
        state = self._state
        return -complex(state[X], state[Y]), cmath.phase(-complex(state[COS], state[SIN]))

    def _tangent(self) -> Array:
        """How the state changes with x, y and yaw in the map's frame: (7, 3)."""
        xy, yaw = self._pose()
        moves = np.array([1, 1j, 0]) * cmath.rect(1 / self._unit, self._frame.turn)
        facing = heading(np.array([yaw]))
        turns = np.array([0, 0, 1j]) * facing
        along = (moves * facing.conj() + xy * turns.conj()).real
        position = -moves.real, -moves.imag, (moves * xy.conjugate()).real
        return np.stack([np.zeros(3), *position, -turns.real, -turns.imag, along])

    def _settle(self) -> None:
        belief = self.belief
        xy, yaw = self._pose()
        self._state = lift(np.array(xy), np.array(yaw))
        tangent = self._tangent()
        read = [X, Y, COS, SIN]
        back = np.linalg.solve(tangent[read].T @ tangent[read], tangent[read].T)
        pose = back @ self._covariance[np.ix_(read, read)] @ back.T
        belief.covariance[:POSE, :POSE] = pose
        self._covariance = tangent @ pose @ tangent.T
        belief.xy = self._frame.inverse()(xy * self._unit)
        belief.yaw += wrap(yaw - self._frame.turn - belief.yaw)
