"""Spectral SLAM on a full matrix of ranges (thesis 10.3, Algorithm 1)."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError, NotObservable
from spectral_slam_ros.geometry.planar import points, rows
from spectral_slam_ros.geometry.vectors import centred, dot
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.linalg.svd import factor
from spectral_slam_ros.slam.init import upgrade
from spectral_slam_ros.slam.init.irls import descend
from spectral_slam_ros.slam.init.multilateration import distance_model


@dataclass(frozen=True)
class Factors:
    """Without a survey, the positions hold up to a rigid motion and a reflection.

    From `factor_ranges` they are complex, without the first axis.
    """

    beacons: Array  # (d, N)
    path: Array  # (d, T)
    directions: Array | None  # (d, T - 1) of travel, from the rank-7 factors
    range_scale: float  # reading over distance; one without a survey
    misfit: float  # root mean square of the ranges' residuals, in metres
    width: float  # how far the path strays from one line or plane, as the ranges see it
    surveyed: bool  # whether a survey set the frame


def factor_ranges(
    ranges: Array,
    steps: Array | None = None,
    surveyed: Array | None = None,
    precision: Array | None = None,
) -> Factors:
    """Beacons and path in the plane from the ranges (N, T) to every beacon at every time.

    Points are complex numbers here. `steps` (T - 1,) are the distances between the positions, and
    give the directions of travel. `surveyed` (N,) holds known beacons and NaN for the rest; three
    set the frame. `precision` (N, T) weighs the half squared ranges.
    """
    ranges = np.asarray(ranges, float)
    if ranges.ndim != 2 or not np.isfinite(ranges).all():
        raise InputError("factor_ranges needs a full, finite matrix of beacons by times")
    known = np.full((2, len(ranges)), np.nan) if surveyed is None else rows(surveyed).T
    found = factorize(ranges, known, steps, precision)
    directions = None if found.directions is None else points(found.directions.T)
    return replace(
        found, beacons=points(found.beacons.T), path=points(found.path.T), directions=directions
    )


def factorize(
    ranges: Array, surveyed: Array, steps: Array | None = None, precision: Array | None = None
) -> Factors:
    """The same in the dimension of `surveyed` (d, N)."""
    dimension = len(surveyed)
    if ranges.shape[0] <= dimension or ranges.shape[1] < 3 * dimension:
        raise NotObservable(
            f"the factorization needs {dimension + 1} beacons heard from {3 * dimension} places"
        )
    half_squares = ranges**2 / 2
    if precision is None:
        precision = 1 / (half_squares + 0.01 * half_squares.mean())

    anchored, scale = upgrade.from_survey(half_squares, surveyed), 1.0
    if anchored is not None:
        maps, scale = [anchored], _range_scale(half_squares, anchored)
    else:
        sides = upgrade.from_robot_side, upgrade.from_beacon_side
        maps = [found for side in sides if (found := side(half_squares, dimension)) is not None]
    if not maps:
        raise NotObservable("the beacons lie on one line, or the path on one line or circle")

    fits = [(*_trilaterate(ranges / scale, precision, beacons), beacons) for beacons in maps]
    misfit, path, beacons = min(fits, key=lambda fit: fit[0])
    directions = None if steps is None else _directions(half_squares / scale**2, steps, beacons)
    width = float(upgrade.centred_factors(half_squares, dimension)[1][-1].std() / ranges.mean())
    return Factors(beacons, path, directions, scale, misfit, width, anchored is not None)


def _trilaterate(ranges: Array, precision: Array, beacons: Array) -> tuple[float, Array]:
    """The misfit and the positions, given the beacons.

    The thesis reads positions off the right factor. That is ill-conditioned when the beacons lie
    near one circle, so it only starts a fit to the ranges themselves.
    """
    local, (count, length) = centred(beacons), ranges.shape
    start = -_plane_gradients((ranges**2 - dot(local, local)[:, None]) / 2, local)
    variance = 1 / (precision * (ranges**2 + 1e-6 * ranges.mean() ** 2) + 1e-300).T.ravel()
    model = distance_model(np.tile(local, length), ranges.T.ravel())
    runs = Runs(np.repeat(np.arange(length), count))
    path, residuals, _ = descend(model, start, runs, variance, [np.inf] * 3, ranges.mean())
    return float(np.sqrt((residuals**2 * variance).mean())), path + beacons.mean(
        axis=1, keepdims=True
    )


def _range_scale(half_squares: Array, beacons: Array) -> float:
    """The scale s at which the state's quadratic entry agrees with its linear ones.

    With a = s^2 and the beacons centred, each column has a mean m and a gradient g across the
    beacons with  2 m = a mean|beacon|^2 + |g|^2 / a.  Its least-squares solution is a quartic's.
    """
    local = centred(beacons)
    squares = dot(local, local)
    linear, offset = (_plane_gradients(v, local) for v in (half_squares, squares[:, None] / 2))
    # g = linear - a offset, so the residual is  constant + a rising + falling / a.
    constant = -2 * (half_squares.mean(axis=0) + dot(linear, offset))
    rising, falling = squares.mean() + dot(offset, offset).item(), dot(linear, linear)
    areas = np.roots(
        [rising**2, rising * constant.mean(), 0, -(constant * falling).mean(), -(falling**2).mean()]
    )
    areas = abs(areas)[:, None] + 1e-300
    return float(
        np.sqrt(
            areas[np.argmin(((constant + areas * rising + falling / areas) ** 2).sum(axis=1)), 0]
        )
    )


def _directions(half_squares: Array, steps: Array, beacons: Array) -> Array:
    """Eqs. 10.7 to 10.10: stack the rates of change below the matrix, and keep rank 2d + 3."""
    moved = steps > 1e-3 * steps.mean()
    rates = np.diff(half_squares) * moved / np.where(moved, steps, 1)
    # A typical step gives the two blocks one unit, so neither drowns the other.
    stacked = np.vstack([half_squares[:, :-1], rates * steps.mean()])
    left, right = factor(stacked, 2 * len(beacons) + 3)
    return -_plane_gradients(left[len(half_squares) :] @ right, beacons) / steps.mean()


def _plane_gradients(values: Array, beacons: Array) -> Array:
    """For each column, the gradient of the affine function that best fits it at the beacons."""
    return np.linalg.pinv(centred(beacons).T) @ values
