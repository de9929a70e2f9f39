"""Planar geometry. A point is a complex number x + iy, so a rotation is a product."""

import cmath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array


def points(rows: Array) -> Array:
    """Rows that begin (x, y), as complex numbers."""
    return rows[..., 0] + 1j * rows[..., 1]


def rows(xy: Any, *more: Any) -> Array:
    """Complex numbers as rows (x, y), followed by any further columns."""
    return np.stack([np.real(xy), np.imag(xy), *more], axis=-1)


def wrap(angle: Any) -> Any:
    """The same angle, or angles, within [-pi, pi)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def heading(yaw: Array) -> Array:
    """Unit vectors at these angles; a third of the time of exp(1j * yaw)."""
    unit = np.empty(yaw.shape, complex)
    unit.real, unit.imag = np.cos(yaw), np.sin(yaw)
    return unit


def square(xy: Any) -> Any:
    """Squared lengths."""
    return xy.real**2 + xy.imag**2


def solve_planar(
    slopes: Array, weights: Array, values: Array, total: Callable[[Array], Array]
) -> Array:
    """Many weighted least-squares fits of a point p to equations  slope . p = value.

    `total` sums the equations of each fit. The 2x2 normal matrix acts on a complex p as
    (trace * p + skew * conj(p)) / 2, and inverts in the same form.
    """
    weighted = weights * slopes
    trace = total(weights * square(slopes)) * (1 + 1e-6) + 1e-150
    skew = total(weighted * slopes)
    pull = total(weighted * values)
    return 2 * (trace * pull - skew * pull.conj()) / (trace**2 - square(skew))


@dataclass(frozen=True)
class Motion:
    """A rigid motion of the plane: turn about the origin, then shift."""

    turn: float = 0.0
    shift: complex = 0j

    def __call__(self, xy: Any) -> Any:
        return cmath.rect(1, self.turn) * xy + self.shift

    def inverse(self) -> "Motion":
        return Motion.between(self.shift, self.turn, 0j, 0.0)

    @staticmethod
    def between(xy: complex, yaw: float, to_xy: complex, to_yaw: float) -> "Motion":
        """The motion that takes one pose to another."""
        return Motion(to_yaw - yaw, to_xy - cmath.rect(1, to_yaw - yaw) * xy)

    @staticmethod
    def fit(source: Array, target: Array) -> "Motion":
        """The motion that brings points nearest to their partners: no scale, no mirror."""
        centre, to_centre = source.mean(), target.mean()
        turn = cmath.phase(np.vdot(source - centre, target - to_centre))
        return Motion.between(centre, 0.0, to_centre, turn)
