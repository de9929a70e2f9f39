"""Beacons that somebody moved during the run."""

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.fitting import Fitter
from spectral_slam_ros.slam.noise import OUTLIER
from spectral_slam_ros.slam.refinement import Fit
from spectral_slam_ros.slam.starts import Start

MOVED_FOR = 30.0  # seconds of disagreement; a blocked line of sight is usually shorter


def follow_moves(fitter: Fitter, fit: Fit) -> tuple[Fitter, Fit, dict[int, float]]:
    """The fit with moved beacons at their new places, and when each was moved."""
    suspects = _lasting_misfits(fit)
    while suspects:
        later = fitter.after(suspects)
        try:
            refit = later.fit(Start.resuming(fit), fit.noise)
        except NotObservable:
            break
        # A moved beacon fits its new place as well as the others fit theirs. A blocked one does
        # not.
        beacons = refit.estimate.graph.readings.beacons
        fitting = refit.estimate.squared_errors(refit.noise)[0] < OUTLIER**2
        needed = fitting.mean() - 0.05
        moved = {
            b: t
            for b, t in suspects.items()
            if fitting[beacons == b].sum() >= needed * (beacons == b).sum()
        }
        if moved == suspects:
            return later, refit, moved
        suspects = moved
    return fitter, fit, {}


def _lasting_misfits(fit: Fit) -> dict[int, float]:
    """Beacons whose ranges have stopped fitting for good, and since when."""
    readings = fit.estimate.graph.readings
    order = readings.beacon_order()
    misfit = np.where(fit.estimate.squared_errors(fit.noise)[0] > OUTLIER**2, 0.4, -0.6)[order]
    runs, times, since = Runs(readings.beacons[order]), readings.times[order], {}
    for beacon, start, stop in zip(
        runs.keys.tolist(), runs.starts, runs.starts + runs.sizes, strict=True
    ):
        tails = np.cumsum(misfit[start:stop][::-1])
        first = times[stop - 1 - np.argmax(tails)]
        if tails.max() > 6 and times[stop - 1] - first > MOVED_FOR:
            since[beacon] = float(first)
    return since
