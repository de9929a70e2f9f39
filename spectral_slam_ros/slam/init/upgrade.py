"""Metric upgrades: from the factors of the squared-range matrix to beacon positions.

Each takes half squared ranges (N, T) and returns beacon positions (d, N), or None where the
geometry leaves it singular. Without a survey they hold up to a rigid motion and a reflection.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import centred, is_flat
from spectral_slam_ros.linalg.svd import factor


def from_beacon_side(half_squares: Array, dimension: int = 2) -> Array | None:
    """Thesis 12.2.1: the rows of the left factor lie on a paraboloid. Needs nine beacons in 2-D."""
    i, j = np.triu_indices(dimension + 1)
    if len(half_squares) < len(i) + dimension + 1:
        return None
    left, right = factor(half_squares, dimension + 2)
    constant = np.linalg.lstsq(left, np.ones(len(left)), rcond=None)[0]  # step i
    rest = left @ np.linalg.svd(constant[None])[2][1:].T
    rest = (rest - rest.mean(axis=0)) * np.sqrt(len(rest))

    terms = np.column_stack([rest[:, i] * rest[:, j], rest, np.ones(len(rest))])  # step ii
    hessian = np.zeros((dimension + 1, dimension + 1))
    hessian[i, j] = np.linalg.svd(terms)[2][-1, : len(i)]
    hessian += hessian.T  # the diagonal is 2b, where the thesis prints b/2

    curvatures, axes = np.linalg.eigh(hessian)  # steps iii and iv: drop the flat axis
    curved = np.argsort(abs(curvatures))[1:]
    if curvatures[curved].min() * curvatures[curved].max() <= 0:
        return None
    # Step v takes square roots, which the thesis omits. Its shift only moves the origin.
    shape = rest @ axes[:, curved] * np.sqrt(abs(curvatures[curved]))

    # Step vi: the scale at which the state's constant entry averages one.
    model = np.column_stack([(shape**2).sum(axis=1) / 2, shape, np.ones(len(shape))])
    area = np.linalg.lstsq(model, left @ right.mean(axis=1), rcond=None)[0][0]
    return shape.T * np.sqrt(area) if area > 0 else None


def from_robot_side(half_squares: Array, dimension: int = 2) -> Array | None:
    """The same constraint on the right factor, where points are plentiful. Needs d + 1 beacons.

    With the origin at the beacons' centroid, the mean over beacons is |p|^2 / 2 plus a constant.
    As a quadratic in the right factor, its Hessian is the missing metric. This is singular if the
    path lies on one quadric.
    """
    left, right = centred_factors(half_squares, dimension)
    size = np.maximum(right.std(axis=1), 1e-300)
    unit = right / size[:, None]
    i, j = np.triu_indices(dimension)
    products = unit[i] * unit[j] / np.where(i == j, 2, 1)[:, None]
    terms = np.vstack([products, unit, np.ones(unit.shape[1])]).T
    entries, _, rank, _ = np.linalg.lstsq(terms, half_squares.mean(axis=0), rcond=0.01)
    hessian = np.zeros((dimension, dimension))
    hessian[i, j] = hessian[j, i] = entries[: len(i)]
    if rank < terms.shape[1] or np.linalg.eigvalsh(hessian)[0] <= 0:
        return None
    return -np.linalg.solve(np.linalg.cholesky(hessian), (left * size).T)


def from_survey(half_squares: Array, surveyed: Array) -> Array | None:
    """Algorithm 1, step 3: regress known positions (d, N) on the left factor. Others are NaN."""
    known = ~np.isnan(surveyed[0])
    if known.sum() <= len(surveyed) or is_flat(surveyed[:, known]):
        return None
    left = np.column_stack([centred_factors(half_squares, len(surveyed))[0], np.ones(len(known))])
    mapping = np.linalg.lstsq(left[known], surveyed[:, known].T, rcond=None)[0]
    return np.where(known, surveyed, (left @ mapping).T)


def from_distance_bounds(ranges: Array, dimension: int) -> Array:
    """Classical scaling of the beacons' distances, for a path that lies near one quadric.

    By the triangle inequality, a distance is between the largest difference of two beacons'
    ranges and their least sum. A path among the beacons comes near both.
    """
    lower = np.array([np.quantile(abs(ranges - row), 0.99, axis=1) for row in ranges])
    upper = np.array([np.quantile(ranges + row, 0.01, axis=1) for row in ranges])
    apart = np.where(lower, (lower + upper) / 2, 0)
    gram = -centred(centred(apart**2).T) / 2
    sizes, axes = np.linalg.eigh(gram)
    return (axes * np.sqrt(abs(sizes)))[:, : -dimension - 1 : -1].T


def centred_factors(half_squares: Array, dimension: int) -> tuple[Array, Array]:
    """Centring removes the two terms of Eq. 10.4 that have a constant factor: rank d + 2 is d."""
    return factor(centred(half_squares - half_squares.mean(axis=0)), dimension)
