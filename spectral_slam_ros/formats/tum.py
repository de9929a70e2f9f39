"""Trajectories in the TUM format that evo reads: time, x, y, z and a quaternion."""

import numpy as np

from spectral_slam_ros.arrays import batches
from spectral_slam_ros.slam.data.solution import Solution


def trajectory_bytes(solution: Solution) -> bytes:
    table = np.column_stack([solution.times, solution.positions, solution.orientations])
    used = np.count_nonzero(table, axis=0) > 0  # in the plane, three columns are zero
    row = b" ".join(b"%.9f" if column else b"0" for column in used) + b"\n"
    parts = (table[part][:, used] for part in batches(len(table)))
    return b"".join(row * len(rows) % tuple(rows.ravel().tolist()) for rows in parts)
