"""Beacons that somebody moved during the run."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import solve_planar
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.init.spectral import Start
from spectral_slam_ros.slam.models.noise import OUTLIER
from spectral_slam_ros.slam.selection.placement import Fitter

MOVED_FOR = 30.0  # seconds of disagreement; a blocked line of sight is usually shorter


def follow_moves(fitter: Fitter, fit: Fit) -> tuple[Fitter, Fit, dict[int, float]]:
    """The fit with moved beacons at their new places, and when each was moved."""
    suspects = _shifts(fit) | _lasting_misfits(fit)
    while suspects:
        later = fitter.after(suspects)
        try:
            refit = later.fit(Start.resuming(fit), fit.noise)
        except NotObservable:
            break
        # A moved beacon fits its new place as well as the others fit theirs; a blocked one won't.
        beacons = refit.estimate.graph.readings.beacons
        fitting = refit.estimate.squared_errors(refit.noise)[0] < OUTLIER**2
        surplus = np.bincount(beacons, fitting - (fitting.mean() - 0.05), max(suspects) + 1)
        moved = {beacon: time for beacon, time in suspects.items() if surplus[beacon] >= 0}
        if moved == suspects:
            return later, refit, moved
        suspects = moved
    return fitter, fit, {}


def _lasting_misfits(fit: Fit) -> dict[int, float]:
    """Beacons whose ranges have stopped fitting for good, and since when."""
    readings = fit.estimate.graph.readings
    order = readings.beacon_order()
    misfit = np.where(fit.estimate.squared_errors(fit.noise)[0] > OUTLIER**2, 0.4, -0.6)[order]
    since = {}
    for beacon, own in Runs(readings.beacons[order]):
        times, tails = readings.times[order[own]][::-1], np.cumsum(misfit[own][::-1])
        first = times[np.argmax(tails)]
        if tails.max() > 6 and times[0] - first > MOVED_FOR:
            since[beacon] = float(first)
    return since


def _shifts(fit: Fit) -> dict[int, float]:
    """Beacons that fit two places, one after the other.

    A short move leaves the fit between them.
    """
    readings, sights = fit.estimate.graph.readings, fit.estimate.sights
    errors = sights.residuals / np.sqrt(fit.noise.range**2 + readings.slack)
    errors = np.clip(errors, -2 * OUTLIER, 2 * OUTLIER)
    counts = np.maximum(np.bincount(readings.beacons), 1)
    squares = np.bincount(readings.beacons, errors**2) / counts
    since = {}
    for beacon in np.flatnonzero(squares > 2 * np.median(squares[squares > 0])).tolist():
        own = readings.beacons == beacon
        times, toward, missed = readings.times[own], (sights.away / sights.slant)[own], errors[own]
        explained = _explained(toward, missed) + _explained(toward[::-1], missed[::-1])[::-1]
        explained *= (times > times[0] + MOVED_FOR) & (times < times[-1] - MOVED_FOR)
        if explained.max() > max(100, 0.45 * missed @ missed):
            since[beacon] = float(times[np.argmax(explained)])
    return since


def _explained(toward: Array, errors: Array) -> Array:
    """For each count of leading readings, how much of their squared error one shift explains."""
    shifts = solve_planar(toward, np.ones(len(errors)), errors, np.cumsum)
    return (shifts.conj() * np.cumsum(toward * errors)).real
