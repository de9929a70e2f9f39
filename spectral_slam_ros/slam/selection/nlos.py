"""The proposal of NLOS intervals, in which a beacon is blocked and its ranges read long.

A robust loss copes with them in a long log. In a short one, the path and the beacon bend to
absorb them. No bending absorbs the sudden step at each end of an interval, so those are sought.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.models.losses import robust_deviation

SIDE = 3  # readings on each side of a step
CLEAR_STEP = 4.5  # standard deviations
LONGEST = 20.0  # seconds that an interval is taken to last if its other end is not seen
LOG_OCCAM = -7.0  # of one interval: its two ends and its excess length


def without_nlos(fit: Fit) -> Problem | None:
    """The fit's problem with its NLOS intervals set aside; None if it has none."""
    problem = fit.estimate.problem
    order = problem.ranges.beacon_order()
    excess, times = -fit.estimate.ranges.residual[order], problem.ranges.time[order]
    runs = Runs(problem.ranges.beacon[order])
    level = np.median(_around(excess, SIDE // 2), axis=1)
    steps = np.roll(level, -(SIDE // 2)) - np.roll(level, SIDE // 2 + 1)  # into each reading
    place = runs.places()
    steps[(place < SIDE - 1) | (place > runs.spread(runs.sizes) - SIDE + 1)] = 0
    # The medians see a step from several readings away; the raw change says just where it is.
    sharp = abs(steps + np.diff(excess, prepend=0))
    clear = abs(steps) > CLEAR_STEP * robust_deviation(steps)
    clear &= sharp == _around(sharp, SIDE - 1).max(axis=1)
    intervals = [
        order[own][interval]
        for _, own in runs
        for interval in _intervals(times[own], steps[own], np.flatnonzero(clear[own]))
    ]
    return blocking(fit, intervals) if intervals else None


def blocking(fit: Fit, intervals: list[Array]) -> Problem:
    """The problem in which each of some sets of ranges has an excess length of its own."""
    problem, residuals = fit.estimate.problem, fit.estimate.ranges.residual
    left = [residuals[own] - np.median(residuals[own]) for own in intervals]
    return problem.setting_aside(
        np.concatenate(intervals), np.concatenate(left), LOG_OCCAM * len(left)
    )


def _intervals(times: Array, steps: Array, edges: Array) -> Iterator[slice]:
    for edge, following in zip(edges, [*edges[1:], len(times)], strict=False):
        if steps[edge] > 0:
            yield slice(edge, min(following, np.searchsorted(times, times[edge] + LONGEST)))
        elif edge == edges[0] and times[edge] - times[0] < LONGEST:  # the log began in one
            yield slice(edge)


def _around(values: Array, reach: int) -> Array:
    """Each value among its neighbours. Importing scipy.ndimage would take longer than a solve."""
    return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)
