"""Trajectories in the TUM format that evo reads: time, x, y, z and a quaternion."""

from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array


def write_trajectory(path: Path, times: Array, poses: Array) -> None:
    x, y, yaw = poses.T
    table = np.column_stack([times, x, y, np.sin(yaw / 2), np.cos(yaw / 2)])
    np.savetxt(path, table, fmt="%.9f %.9f %.9f 0 0 0 %.9f %.9f")
