"""Trajectories in the TUM format that evo reads: time, x, y, z and a quaternion."""

import numpy as np

from spectral_slam_ros.arrays import Array, batches

ROW = b"%.9f %.9f %.9f 0 0 0 %.9f %.9f\n"


def trajectory_bytes(times: Array, poses: Array) -> bytes:
    x, y, yaw = poses.T
    table = np.column_stack([times, x, y, np.sin(yaw / 2), np.cos(yaw / 2)])
    parts = (table[part] for part in batches(len(table)))
    return b"".join(ROW * len(rows) % tuple(rows.ravel().tolist()) for rows in parts)
