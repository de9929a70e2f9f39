"""Vectors in two dimensions or three, as sequences of their components. z is up.

A component is a float or an array, so an array of shape (d, ...) holds many vectors. The same
code then serves one measurement at the speed of Python floats, and a whole log at NumPy's.
"""

import math
from collections.abc import Sequence
from operator import mul

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers

Vector = Sequence[Numbers] | Array


def wrap(angle: Numbers) -> Numbers:
    """The same angle within [-pi, pi)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def cos_sin(angle: Numbers) -> tuple[Numbers, Numbers]:
    library = math if isinstance(angle, float) else np
    return library.cos(angle), library.sin(angle)


def rotate(vector: Vector, cos: Numbers, sin: Numbers) -> list[Numbers]:
    """About the vertical."""
    x, y, *z = vector
    return [cos * x - sin * y, sin * x + cos * y, *z]


def rotated(vectors: Array, yaw: Numbers) -> Array:
    return np.array(rotate(vectors, *cos_sin(yaw)))


def dot(one: Vector, other: Vector) -> Numbers:
    """Over the components that both have."""
    products = map(mul, one, other)
    return sum(products, next(products))


def cross(one: Vector, other: Vector) -> Numbers:
    """The vertical component of the cross product."""
    return one[0] * other[1] - one[1] * other[0]


def norm(vector: Vector) -> Numbers:
    return dot(vector, vector) ** 0.5


def centred(points: Array) -> Array:
    """Points (d, N) less their mean."""
    return points - points.mean(axis=1, keepdims=True)


def within(points: Array, dimension: int) -> Array:
    """Points (d, ...) in another dimension: without their z, or at a z of zero."""
    missing = dimension - len(points)
    return np.concatenate([points, 0 * points[:1]]) if missing > 0 else points[:dimension]


def spread(points: Array) -> float:
    """The root mean square distance of points (d, N) from their mean."""
    return float(np.sqrt(points.var(axis=1).sum()))


def principal_axes(points: Array) -> tuple[Array, Array]:
    """Standard deviations (d,) of points (d, N) and their directions as columns, thinnest first."""
    offsets = centred(points)
    variances, axes = np.linalg.eigh(offsets @ offsets.T / points.shape[1])
    return np.sqrt(np.maximum(variances, 0)), axes


def is_flat(points: Array) -> bool:
    """Whether points (d, N) lie near one line in the plane, or one plane in space."""
    deviations = principal_axes(points)[0]
    return bool(deviations[0] <= deviations[-1] / 20)
