"""Proposals to flip a beacon, from multilateration along the fitted path."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.start import BeaconFixes
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection.select import ABOVE_OR_BELOW, Proposal, fit_dispersion

MOST_REFIT_GAIN = 8.0  # at most, by what factor bending the path cuts the cost of a flipped beacon
ONE_LINE = "heard along one line, so it could be on either side; make a turn within its reach"


@memoized
def beacon_fixes(fit: Fit) -> BeaconFixes:
    return BeaconFixes.along(fit.estimate, fit.noise)


def flips(fit: Fit) -> Iterator[Proposal]:
    """Each beacon's mirror image across the line that it was heard from."""
    estimate, fixes = fit.estimate, beacon_fixes(fit)
    beacons, found = fixes.runs.keys, fixes.found
    present = estimate.parameters[BEACONS][:, beacons]
    rival = np.where(
        norm(found.best - present) > norm(found.mirrored - present), found.best, found.mirrored
    )
    gains = (fixes.cost(present) - fixes.cost(rival)) / 2 / fit_dispersion(fit)
    blur = np.sqrt(np.maximum(found.variance, fit.noise.total**2))
    open_to_doubt = estimate.problem.heard[beacons] & ~estimate.prior.known[beacons]
    for k in np.flatnonzero(open_to_doubt & (norm(rival - present) > OUTLIER * blur)).tolist():
        refit = partial(_refit, fit, beacons[k], rival[:, k])
        shift = rival[:, k] - present[:, k]
        doubt = ABOVE_OR_BELOW if norm(shift[:2]) < norm(shift) / 4 else ONE_LINE
        most = max(gains[k], gains[k] / MOST_REFIT_GAIN)
        yield Proposal(refit, gains[k], most, doubt, int(beacons[k]))


def _refit(fit: Fit, beacon: int, place: Array) -> Fit:
    parameters = fit.estimate.parameters.copy()
    parameters[BEACONS][:, beacon] = place
    return optimize(replace(fit.estimate, parameters=parameters), fit.noise, coarse=True)
