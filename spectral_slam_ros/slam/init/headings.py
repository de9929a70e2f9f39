"""Headings for a path that was found from ranges, by matching its steps to the odometry's."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate
from spectral_slam_ros.slam.data.odometry import moving_durations
from spectral_slam_ros.slam.models.odometry import GYRO_BIAS, TURN_SCALE
from spectral_slam_ros.slam.models.parameters import Parameters
from spectral_slam_ros.slam.models.prior import Prior

HEADING_ERROR = 0.02  # rad, of the found headings taken together


def reflected(points: Array) -> Array:
    """Points (d, N) with y negated."""
    return points * np.where(np.arange(len(points)) == 1, -1, 1)[:, None]


def local_rotations(found: Array, reckoned: Array, span: int) -> Array:
    """From the odometry's steps to the map's, all complex, over a moving window.

    The angle is the rotation, and the magnitude says how well the steps agree on it.
    """
    return np.convolve(found * reckoned.conj(), np.hanning(2 * span + 1))[span:-span]


def with_headings(positions: Array, reckoned: Trajectory, rotations: Array) -> Trajectory:
    """Positions, with dead reckoning's headings turned by the rotation at each step."""
    middles = (reckoned.times[1:] + reckoned.times[:-1]) / 2
    moving = abs(rotations) >= 0.01 * abs(rotations).mean()  # a robot at rest shows no direction
    turn = np.interp(reckoned.times, middles[moving], np.unwrap(np.angle(rotations[moving])))
    return Trajectory(reckoned.times, positions, reckoned.yaw + turn)


def mirror_image(keyframes: Trajectory, odometry: Trajectory) -> Trajectory:
    """The reflected positions, with the headings that fit the odometry best."""
    reckoned = odometry.at(keyframes.times)
    rotations = local_rotations(np.diff(keyframes.xy).conj(), np.diff(reckoned.xy), 3)
    return with_headings(reflected(keyframes.positions), reckoned, rotations)


def fit_gyro(parameters: Parameters, prior: Prior, odometry: Trajectory, found: Trajectory) -> None:
    """Sets the turn scale and the bias that explain how the two headings drift apart, roughly.

    A found heading counts for the distance driven.
    """
    clock = np.interp(found.times, odometry.times, accumulate(moving_durations(odometry)))
    yaw = np.interp(found.times, odometry.times, odometry.yaw) / prior.mean.scalar(TURN_SCALE)
    deviations = np.sqrt([prior.variance.scalar(TURN_SCALE), prior.variance.scalar(GYRO_BIAS), 1e6])
    terms = np.array([yaw, -clock, np.ones(len(yaw))]) * deviations[:, None]
    driven = np.gradient(odometry.travel_at(found.times)) / odometry.travel[-1]
    weighted = terms * driven / HEADING_ERROR**2
    solution = np.linalg.solve(weighted @ terms.T + np.eye(3), weighted @ (found.yaw - yaw))
    gain, bias, _ = solution * deviations
    parameters[TURN_SCALE] = prior.mean.scalar(TURN_SCALE) / np.clip(1 + gain, 0.6, 1.4)
    parameters[GYRO_BIAS] = bias
