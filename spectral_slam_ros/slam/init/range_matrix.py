"""The matrix of ranges by beacon and time, for a tag without odometry, and points placed from it.

NaN stands for a beacon that is not heard, and for a point that has no place yet.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import accumulate, interpolate
from spectral_slam_ros.geometry.vectors import is_flat, norm, principal_axes
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.multilateration import NLOS_SKEW, Fixes, multilaterate

SMOOTHING = 0.19  # seconds to either side
LONGEST_GAP = 5.0  # of a beacon's usual gaps, or seconds if that is longer
CLEAR_GAP = 9.0  # chi-squared by which a point beats its mirror image
OVERHEAD = 1.5  # metres; a tag is taken to be below beacons in one plane, if that is this high


def range_matrix(ranges: Ranges, beacons: int, times: Array) -> Array:
    """(N, T): moving averages, interpolated. Needs `beacon_order`."""
    matrix = np.full((beacons, len(times)), np.nan)
    for beacon, run in Runs(ranges.beacon) if len(ranges) else ():
        stamps = ranges.time[run] - times[0]
        first, last = (np.searchsorted(stamps, stamps + side * SMOOTHING) for side in (-1, 1))
        sums = accumulate(np.array([stamps, ranges.range[run]]))
        centres, means = (sums[:, last] - sums[:, first]) / (last - first)
        knots = np.concatenate([[-np.inf], stamps, [np.inf]])
        after = np.searchsorted(knots, times - times[0])
        nearest = np.minimum(knots[after] - times + times[0], times - times[0] - knots[after - 1])
        usual = np.sort(np.diff(knots))[3 * len(stamps) // 4] if len(stamps) > 8 else 0.0
        heard = nearest < LONGEST_GAP * max(usual, 0.4) / 2
        matrix[beacon, heard] = np.interp(times[heard] - times[0], centres, means)
    return matrix


def grown(matrix: Array, times: Array, beacons: Array, noise: float) -> tuple[Array, Array] | None:
    """The path (d, T) and the beacons (d, N), each in turn from what has a place of the other."""
    beacons = beacons.copy()
    while True:
        path = located(matrix, beacons, noise)
        missing = np.flatnonzero(np.isnan(beacons[0]))
        found, which = _fixes(matrix[missing].T, path, noise, fewest=20)
        clear = (found.gap > CLEAR_GAP + found.cost / 2) if found else np.zeros(0, bool)
        if not found or not clear.any():
            break
        beacons[:, missing[which[clear]]] = found.best[:, clear]
    if (placed := ~np.isnan(path[0])).sum() < 2:
        return None
    placed[placed] = _steady(path[:, placed])
    return interpolate(times, times[placed], path[:, placed]), beacons


def _steady(path: Array) -> Array:
    """Which positions are near the median of those around them (Hampel's identifier)."""
    around = sliding_window_view(np.pad(path, [(0, 0), (4, 4)], mode="edge"), 9, axis=1)
    off, steps = norm(path - np.median(around, axis=2)), norm(np.diff(path))
    return off <= 5 * np.quantile(steps, 0.9)


def located(matrix: Array, beacons: Array, noise: float) -> Array:
    """(d, T) by multilateration. Beside beacons in one line or plane, it keeps to one side."""
    path = np.full((len(beacons), matrix.shape[1]), np.nan)
    placed = beacons[:, ~np.isnan(beacons[0])]
    flat = is_flat(placed)
    found, columns = _fixes(matrix, beacons, noise, fewest=len(beacons) + (not flat))
    if found is None:
        return path
    clear = found.gap > CLEAR_GAP
    if flat or clear.mean() < 0.5:
        normal = principal_axes(placed)[1][:, 0]
        side = normal @ (found.best - found.mirrored)
        # Where the ranges do not say, a tag is more often below high beacons than above.
        usual = np.sign(normal[-1] or 1) * (-1 if placed[-1].mean() > OVERHEAD else 1)
        votes = np.sign(side) @ np.minimum(found.gap, CLEAR_GAP) * (not flat)
        path[:, columns] = np.where(side * (votes or usual) >= 0, found.best, found.mirrored)
    else:
        path[:, columns[clear]] = found.best[:, clear]
    return path


def _fixes(matrix: Array, anchors: Array, noise: float, fewest: int) -> tuple[Fixes | None, Array]:
    """Of the columns that have enough distances to placed anchors, and which those are."""
    usable = ~np.isnan(matrix + anchors[0][:, None])
    columns, rows = np.nonzero((usable & (usable.sum(axis=0) >= fewest)).T)
    if not len(rows):
        return None, rows
    runs, variance = Runs(columns), np.full(len(rows), noise**2)
    skew = NLOS_SKEW if fewest > len(anchors) + 1 else 0.0
    return multilaterate(runs, anchors[:, rows], matrix[rows, columns], variance, skew), runs.keys
