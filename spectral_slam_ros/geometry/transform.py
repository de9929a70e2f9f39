"""Rigid transforms, and the alignment of point sets (Umeyama, 1991)."""

import math
from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.vectors import Vector, centred, rotated


@dataclass(frozen=True)
class Transform:
    """Rotate about the origin, then translate."""

    rotation: Array  # (d, d) orthogonal
    translation: Array  # (d,)

    def __call__(self, points: Array) -> Array:
        """Of one point (d,), or of many (d, N)."""
        return ((self.rotation @ points).T + self.translation).T

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    @property
    def mirrors(self) -> bool:
        """Whether it swaps left and right."""
        (xx, xy), (yx, yy) = self.rotation[:2, :2].tolist()
        return bool(xx * yy < xy * yx)

    def heading(self, yaw: Numbers) -> Numbers:
        """What it makes of a yaw."""
        return self.yaw - yaw if self.mirrors else self.yaw + yaw

    def inverse(self) -> "Transform":
        return Transform(self.rotation.T, -self.rotation.T @ self.translation)

    @staticmethod
    def identity(dimension: int) -> "Transform":
        return Transform(np.eye(dimension), np.zeros(dimension))

    @staticmethod
    def between(position: Vector, yaw: float, to_position: Vector, to_yaw: float) -> "Transform":
        """The transform that takes one upright pose to another."""
        rotation = rotated(np.eye(len(position)), float(to_yaw - yaw))
        return Transform(rotation, np.asarray(to_position) - rotation @ np.asarray(position))


def align(source: Array, target: Array, mirror: bool = False, upright: bool = True) -> Transform:
    """The transform that brings points (d, N) nearest to their partners, without scaling.

    With `mirror` it includes a reflection. An `upright` one rotates only about the vertical.
    """
    turning = slice(2 if upright else None)
    left, _, right = np.linalg.svd(centred(target[turning]) @ centred(source[turning]).T)
    if (np.linalg.det(left @ right) < 0) != mirror:
        left[:, -1] *= -1
    rotation = np.eye(len(source))
    rotation[turning, turning] = left @ right
    return Transform(rotation, target.mean(axis=1) - rotation @ source.mean(axis=1))


def best_alignment(source: Array, target: Array, upright: bool = True) -> Transform:
    """`align`, with a reflection or without, whichever fits better."""
    both = (align(source, target, mirror, upright) for mirror in (False, True))
    return min(both, key=lambda onto: float(((onto(source) - target) ** 2).sum()))


def rigid_motions(points: Array, upright: bool = True) -> Array:
    """How each unit translation, then each turn, moves points: (motions, d, N).

    An `upright` body turns only about the vertical.
    """
    planes = [(0, 1)] if upright or len(points) == 2 else [(0, 1), (1, 2), (2, 0)]
    motions = np.zeros((len(points) + len(planes), *points.shape))
    motions[: len(points)] = np.eye(len(points))[..., None]
    for turn, (i, j) in zip(motions[len(points) :], planes, strict=True):
        turn[i], turn[j] = -points[j], points[i]
    return motions
