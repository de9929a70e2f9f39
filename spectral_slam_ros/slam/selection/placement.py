"""Proposals to put a beacon elsewhere, from multilateration along the fitted path."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.start import BeaconFixes, with_beacons
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection.select import Proposal, fit_dispersion

PATH_GIVES = 8.0  # at most, by what factor bending the path cuts the cost of a flipped beacon
ONE_LINE = "heard along one line, so it could be on either side; make a turn within its reach"


@memoized
def beacon_fixes(fit: Fit) -> BeaconFixes:
    return BeaconFixes.along(fit.estimate, fit.noise)


def better_places(fit: Fit) -> Iterator[Proposal]:
    """All at once: the beacons that fit better elsewhere, and those that can now be placed."""
    estimate, fixes = fit.estimate, beacon_fixes(fit)
    beacons, found = fixes.runs.keys, fixes.found
    present = estimate.parameters[BEACONS][:, beacons]
    better = _is_elsewhere(fit, found.best) & (fixes.cost(found.best) < fixes.cost(present) - 5)
    move = (
        fixes.usable & (better | ~estimate.problem.heard[beacons]) & ~estimate.prior.known[beacons]
    )
    if move.any():
        yield Proposal(partial(_refit, fit, beacons[move], found.best[:, move]))


def flips(fit: Fit) -> Iterator[Proposal]:
    """Each beacon's mirror image across the line that it was heard from."""
    estimate, fixes = fit.estimate, beacon_fixes(fit)
    beacons, found = fixes.runs.keys, fixes.found
    present = estimate.parameters[BEACONS][:, beacons]
    rival = np.where(
        norm(found.best - present) > norm(found.mirrored - present), found.best, found.mirrored
    )
    gains = (fixes.cost(present) - fixes.cost(rival)) / 2 / fit_dispersion(fit)
    open_to_doubt = estimate.problem.heard[beacons] & ~estimate.prior.known[beacons]
    for k in np.flatnonzero(open_to_doubt & _is_elsewhere(fit, rival)).tolist():
        refit = partial(_refit, fit, beacons[[k]], rival[:, [k]])
        yield Proposal(
            refit, gains[k], max(gains[k], gains[k] / PATH_GIVES), ONE_LINE, int(beacons[k])
        )


def _is_elsewhere(fit: Fit, places: Array) -> Array:
    fixes = beacon_fixes(fit)
    apart = norm(places - fit.estimate.parameters[BEACONS][:, fixes.runs.keys])
    return apart > OUTLIER * np.sqrt(np.maximum(fixes.found.variance, fit.noise.total**2))


def _refit(fit: Fit, beacons: Array, places: Array) -> Fit:
    return optimize(with_beacons(fit.estimate, beacons, places), fit.noise, coarse=True)
