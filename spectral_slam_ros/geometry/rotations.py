"""Orientations in space. A body is rolled about x, then pitched about y, then yawed about z.

Roll and pitch together are its tilt, which gravity shows to any sensor without drift.
"""

import math

import numpy as np

from spectral_slam_ros.arrays import Numbers
from spectral_slam_ros.geometry.vectors import Vector, cos_sin


def euler(x: Numbers, y: Numbers, z: Numbers, w: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    """Roll, pitch and yaw of a quaternion of any length; NaN if it is zero.

    Half sums and differences stay exact at gimbal lock (Bernardes and Viollet, 2022).
    """
    atan2 = math.atan2 if isinstance(w, float) else np.arctan2
    down, up = ((w - y) ** 2 + (z + x) ** 2) ** 0.5, ((w + y) ** 2 + (z - x) ** 2) ** 0.5
    total, difference = atan2(z + x, w - y), atan2(z - x, w + y)
    if isinstance(w, float):
        total = total if down + up else math.nan
    else:
        total = np.where(down + up, total, np.nan)
    return total - difference, 2 * atan2(up, down) - np.pi / 2, total + difference


def quaternion(roll: Numbers, pitch: Numbers, yaw: Numbers) -> list[Numbers]:
    """x, y, z and w."""
    (cr, sr), (cp, sp), (cy, sy) = cos_sin(roll / 2), cos_sin(pitch / 2), cos_sin(yaw / 2)
    x, y, z, w = sr * cp, cr * sp, -sr * sp, cr * cp
    return [cy * x - sy * y, cy * y + sy * x, cy * z + sy * w, cy * w - sy * z]


def tilted(vector: Vector, roll: Numbers, pitch: Numbers) -> list[Numbers]:
    """From the body's frame to the level one of the same yaw, in as many dimensions as it came."""
    (cr, sr), (cp, sp), (x, y, z) = cos_sin(roll), cos_sin(pitch), padded(vector)
    y, z = cr * y - sr * z, sr * y + cr * z
    return [cp * x + sp * z, y, cp * z - sp * x][: len(vector)]


def untilted(vector: Vector, roll: Numbers, pitch: Numbers) -> list[Numbers]:
    """The transpose of `tilted`."""
    (cr, sr), (cp, sp), (x, y, z) = cos_sin(roll), cos_sin(pitch), padded(vector)
    x, z = cp * x - sp * z, sp * x + cp * z
    return [x, cr * y + sr * z, cr * z - sr * y][: len(vector)]


def padded(vector: Vector) -> list[Numbers]:
    """x, y and z, which is zero in the plane."""
    return [*vector, 0.0][:3]
