"""Points of the plane as complex numbers x + iy, for code that is planar by nature."""

from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array


def points(rows: Array) -> Array:
    """Rows that begin (x, y), as complex numbers."""
    return rows[..., 0] + 1j * rows[..., 1]


def rows(xy: Any, *more: Any) -> Array:
    """Complex numbers as rows (x, y), followed by any further columns."""
    return np.stack([np.real(xy), np.imag(xy), *more], axis=-1)


def heading(yaw: Array) -> Array:
    """Unit vectors at these angles; a third of the time of exp(1j * yaw)."""
    unit = np.empty(yaw.shape, complex)
    unit.real, unit.imag = np.cos(yaw), np.sin(yaw)
    return unit


def square(xy: Any) -> Any:
    """Squared lengths."""
    return xy.real**2 + xy.imag**2
