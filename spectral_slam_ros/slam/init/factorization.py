"""Spectral SLAM on a full matrix of ranges (thesis 10.3, Algorithm 1)."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError, NotObservable
from spectral_slam_ros.geometry.planar import solve_planar, square
from spectral_slam_ros.linalg.svd import factor
from spectral_slam_ros.slam.init import upgrade


@dataclass(frozen=True)
class Factors:
    """Complex positions. Without a survey they hold up to a rigid motion and a mirror."""

    beacons: Array  # (N,)
    path: Array  # (T,)
    directions: Array | None  # (T - 1,) of travel, from the rank-7 factors
    range_scale: float  # reading over distance; one without a survey
    misfit: float  # root mean square of the ranges, in metres
    width: float  # how far the path strays from one line, as the ranges see it
    surveyed: bool  # whether a survey set the frame


def factor_ranges(
    ranges: Array,
    steps: Array | None = None,
    surveyed: Array | None = None,
    precision: Array | None = None,
) -> Factors:
    """Beacons and path from the ranges (N, T) to every beacon at every time.

    `steps` (T - 1,) are the distances between the positions, and give the directions of travel.
    `surveyed` (N,) holds known beacons as x + iy and NaN for the rest; three set the frame.
    `precision` (N, T) weighs the half squared ranges.
    """
    ranges = np.asarray(ranges, float)
    if ranges.ndim != 2 or not np.isfinite(ranges).all():
        raise InputError("factor_ranges needs a full, finite matrix of beacons by times")
    if ranges.shape[0] < 3 or ranges.shape[1] < 6:
        raise NotObservable("the factorization needs three beacons heard from six places")
    half_squares = ranges**2 / 2
    if precision is None:
        precision = 1 / (half_squares + 0.01 * half_squares.mean())

    anchored = None if surveyed is None else upgrade.from_survey(half_squares, surveyed)
    if anchored is not None:
        maps = [anchored]
    else:
        sides = [upgrade.from_robot_side] + [upgrade.from_beacon_side] * (len(ranges) >= 9)
        maps = [beacons for side in sides if (beacons := side(half_squares)) is not None]
    if not maps:
        raise NotObservable("the beacons lie on one line, or the path on one line or circle")

    fits = [(*_trilaterate(half_squares, precision, m, anchored is not None), m) for m in maps]
    misfit, path, area, beacons = min(fits, key=lambda fit: fit[0])
    directions = None if steps is None else _directions(half_squares / area, steps, beacons)
    width = float(upgrade.centred_factors(half_squares)[1][1].std() / ranges.mean())
    return Factors(
        beacons, path, directions, float(np.sqrt(area)), misfit, width, anchored is not None
    )


def _trilaterate(
    half_squares: Array, precision: Array, beacons: Array, free_scale: bool
) -> tuple[float, Array, float]:
    """Misfit, positions and squared range scale, given the beacons.

    The thesis reads positions off the right factor. That is ill-conditioned when the beacons
    lie near one circle, so we also impose the state's constant and quadratic entries.
    """
    centre = beacons.mean()
    beacons, area = (beacons - centre)[:, None], 1.0
    path = -_slopes(half_squares - square(beacons) / 2, beacons[:, 0])
    for _ in range(4):
        away = path - beacons
        model = square(away) / 2
        errors = half_squares / area - model
        step, per_area = (solve_planar(away, precision, v, _over_beacons) for v in (errors, model))
        if free_scale:  # from the part of the model that no move of the robot can mimic
            rest = precision * (model - (away.conj() * per_area).real)
            growth = (rest * errors).sum() / (rest * model).sum()
            area = area * (1 + np.clip(growth, -0.5, 0.5))
            step = step - growth * per_area
        path = path + step
    misses = np.sqrt(2 * half_squares / area) - abs(path - beacons)
    return float(np.sqrt((misses**2).mean())), path + centre, float(area)


def _directions(half_squares: Array, steps: Array, beacons: Array) -> Array:
    """Eqs. 10.7 to 10.10: stack the rates of change below the matrix, and keep rank 7."""
    moved = steps > 1e-3 * steps.mean()
    rates = np.diff(half_squares) * moved / np.where(moved, steps, 1)
    # A typical step gives the two blocks one unit, so neither drowns the other.
    left, right = factor(np.vstack([half_squares[:, :-1], rates * steps.mean()]), 7)
    return -_slopes(left[len(beacons) :] @ right, beacons) / steps.mean()


def _slopes(values: Array, beacons: Array) -> Array:
    """For each column, the gradient of the plane fitted to its values at the beacons."""
    plane = np.column_stack([beacons.real, beacons.imag, np.ones(len(beacons))])
    x, y, _ = np.linalg.pinv(plane) @ values
    return x + 1j * y


def _over_beacons(values: Array) -> Array:
    return values.sum(axis=0)
