"""Headings for a path that was found from ranges, by matching its steps to the odometry's."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory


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
