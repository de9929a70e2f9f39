"""Metric upgrades: from the factors of the squared-range matrix to beacon positions.

Each takes half squared ranges (N, T) and returns complex beacon positions (N,), or None where
the geometry leaves it singular. Without a survey they hold up to a rigid motion and a mirror.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.linalg.svd import factor


def from_beacon_side(half_squares: Array) -> Array | None:
    """Thesis 12.2.1: the rows of the left factor lie on a paraboloid. Needs nine beacons."""
    left, right = factor(half_squares, 4)
    constant = np.linalg.lstsq(left, np.ones(len(left)), rcond=None)[0]  # step i
    rest = left @ np.linalg.svd(constant[None])[2][1:].T
    rest = (rest - rest.mean(axis=0)) * np.sqrt(len(rest))

    i, j = np.triu_indices(3)  # step ii
    terms = np.column_stack([rest[:, i] * rest[:, j], rest, np.ones(len(rest))])
    quadric = np.linalg.svd(terms)[2][-1]
    hessian = np.zeros((3, 3))
    hessian[i, j] = quadric[:6]
    hessian += hessian.T  # the diagonal is 2b, where the thesis prints b/2

    curvatures, axes = np.linalg.eigh(hessian)  # steps iii and iv: drop the flat axis
    curved = np.argsort(abs(curvatures))[1:]
    if curvatures[curved].prod() <= 0:
        return None
    # Step v takes square roots, which the thesis omits. Its shift only moves the origin.
    shape = rest @ axes[:, curved] * np.sqrt(abs(curvatures[curved]))

    # Step vi: the scale at which the state's constant entry averages one.
    model = np.column_stack([(shape**2).sum(axis=1) / 2, shape, np.ones(len(shape))])
    area = np.linalg.lstsq(model, left @ right.mean(axis=1), rcond=None)[0][0]
    return points(shape) * np.sqrt(area) if area > 0 else None


def from_robot_side(half_squares: Array) -> Array | None:
    """The same constraint on the right factor, where points are plentiful. Needs three beacons.

    With the origin at the beacons' centroid, the mean over beacons is |xy|^2 / 2 plus a
    constant. As a quadratic in the right factor, its Hessian is the missing metric. This is
    singular if the path is one conic.
    """
    left, right = centred_factors(half_squares)
    size = np.maximum(right.std(axis=1), 1e-300)
    u, v = right / size[:, None]
    terms = np.column_stack([u * u / 2, u * v, v * v / 2, u, v, np.ones(len(u))])
    (uu, uv, vv, *_), _, rank, _ = np.linalg.lstsq(terms, half_squares.mean(axis=0), rcond=0.01)
    if rank < 6 or uu <= 0 or uu * vv <= uv**2:
        return None
    metric = np.linalg.cholesky([[uu, uv], [uv, vv]])
    return -points(np.linalg.solve(metric, (left * size).T).T)


def from_survey(half_squares: Array, surveyed: Array) -> Array | None:
    """Algorithm 1, step 3: regress known positions on the left factor. Unknown ones are NaN."""
    known = ~np.isnan(surveyed)
    if known.sum() < 3 or is_collinear(surveyed[known]):
        return None
    left = np.column_stack([centred_factors(half_squares)[0], np.ones(len(surveyed))])
    mapping = np.linalg.lstsq(left[known], surveyed[known], rcond=None)[0]
    return np.where(known, surveyed, left @ mapping)


def is_collinear(xy: Array) -> bool:
    """Whether points are less than a twentieth as wide as they are long."""
    centred = xy - xy.mean()
    return bool(abs((centred**2).sum()) >= 0.995 * (abs(centred) ** 2).sum())


def centred_factors(half_squares: Array) -> tuple[Array, Array]:
    """Centring removes the two terms of Eq. 10.4 that have a constant factor: rank 4 becomes 2."""
    centred = half_squares - half_squares.mean(axis=0)
    return factor(centred - centred.mean(axis=1, keepdims=True), 2)
