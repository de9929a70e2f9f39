"""Spells in which a beacon is hidden, and its ranges go the long way round.

A robust loss copes with them in a long log. In a short one, the path and the beacon bend to
absorb them. No bending absorbs the sudden step at each end of a spell, so we look for those.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.data.ranges import deviation

SIDE = 3  # readings on each side of a step
CLEAR_STEP = 4.5  # standard deviations
LONGEST = 20.0  # seconds that a spell is taken to last if its other end is not seen


def spells(fit: Fit) -> list[tuple[int, float, float]]:
    """The beacon, first time and last time of each."""
    readings = fit.estimate.graph.readings
    order = readings.beacon_order()
    excess = -fit.estimate.sights.residuals[order]
    times = readings.times[order]
    runs = Runs(readings.beacons[order])
    level = np.median(_around(excess, SIDE // 2), axis=1)
    steps = np.roll(level, -(SIDE // 2)) - np.roll(level, SIDE // 2 + 1)  # into each reading
    place = runs.places()
    steps[(place < SIDE - 1) | (place > runs.spread(runs.sizes) - SIDE + 1)] = 0
    # The medians see a step from several readings away; the raw change says just where it is.
    sharp = abs(steps + np.diff(excess, prepend=0))
    clear = abs(steps) > CLEAR_STEP * deviation(steps)
    clear &= sharp == _around(sharp, SIDE - 1).max(axis=1)
    return [
        (beacon, *span)
        for beacon, own in runs
        for span in _spans(times[own], steps[own], np.flatnonzero(clear[own]))
    ]


def _spans(times: Array, steps: Array, edges: Array) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    for edge, following in zip(edges, [*edges[1:], len(times)], strict=False):
        if steps[edge] > 0:
            spans.append((times[edge], min(times[following - 1], times[edge] + LONGEST)))
        elif not spans and times[edge] - times[0] < LONGEST:  # the log began in a spell
            spans.append((times[0], times[edge - 1]))
    return spans


def _around(values: Array, reach: int) -> Array:
    """Each value among its neighbours. Importing scipy.ndimage would take longer than a solve."""
    return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)
