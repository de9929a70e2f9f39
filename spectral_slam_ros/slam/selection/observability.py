"""Absolute checks: logs that cannot give a map, and fits that are not to be believed."""

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import norm, principal_axes
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES, TOO_STILL
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.guess import Guesses
from spectral_slam_ros.slam.init.ranges_alone import TOO_NARROW
from spectral_slam_ros.slam.models.losses import MOTION_LOSS_SCALE, OUTLIER
from spectral_slam_ros.slam.models.odometry import WHEEL_SCALE
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, RANGE_SCALE
from spectral_slam_ros.slam.selection.reflection import STRAIGHT

WORST_SCALE = 1.4


def require_data(odometry: Trajectory, ranges: Ranges, prior: Prior) -> None:
    if odometry.travel[-1] == 0 and prior.vehicle.has_odometry:
        raise NotObservable(TOO_STILL)
    if len(ranges) > FEWEST_RANGES and not np.ptp(ranges.beacon):
        raise NotObservable("only one beacon is heard; add another, or drive within its reach")
    placed = not prior.vehicle.has_odometry and prior.known[ranges.beacon].all()
    if (np.bincount(ranges.beacon) >= (3 if placed else FEWEST_RANGES)).sum() < 2 + placed:
        raise NotObservable(f"it takes two beacons with {FEWEST_RANGES} ranges each; drive on")


def require_room(odometry: Trajectory, initializer: Guesses, prior: Prior) -> None:
    """Refuse at once a path that is too narrow for any range to tell one side from the other."""
    path = odometry.positions[:2]
    width, length = np.ptp(principal_axes(path)[1].T @ path, axis=1)
    if length < 4 * initializer.roughness:
        raise NotObservable(TOO_STILL)
    if width < 1.5 * initializer.roughness and prior.known.sum() < 3:
        raise NotObservable(STRAIGHT)


def require_area(fit: Fit) -> None:
    """Without odometry, multipath alone bends a straight drive, by about its own size."""
    estimate = fit.estimate
    if estimate.prior.vehicle.has_odometry or estimate.anchors.shape[1] >= 3:
        return
    path, beacons = estimate.keyframes.positions, estimate.parameters[BEACONS]
    deviations, axes = principal_axes(path)
    sights = path[:, estimate.problem.attachments[0]] - beacons[:, estimate.problem.ranges.beacon]
    cosines = axes[:, -2] @ sights / norm(sights)
    if deviations[-2] * cosines.std() < OUTLIER * fit.noise.total:
        raise NotObservable(TOO_NARROW)


def explains_all(fit: Fit, initializer: Guesses) -> bool:
    """Whether a fit is as good as the local regressions, so that no rival need be sought."""
    estimate, noise = fit.estimate, fit.noise
    errors = estimate.range_errors(noise)
    outlier = errors[estimate.problem.ranges.beacon_order()] > OUTLIER**2
    # Three in a row from one beacon are a blocked or moved beacon, or a stretch gone wrong.
    in_a_row = (outlier[:-2] & outlier[1:-1] & outlier[2:]).mean() - 2 * outlier.mean() ** 3
    plausible = initializer.ranges.plausible.sum() - sum(map(len, estimate.problem.set_aside))
    return bool(
        noise.total < 1.15 * initializer.noise
        and (errors < (OUTLIER + 1) ** 2).sum() > 0.95 * plausible
        and in_a_row <= 0.001
        and (estimate.motion_errors(noise) > 1.5 * MOTION_LOSS_SCALE).mean() < 1e-4
    )


def require_agreement(fit: Fit, initializer: Guesses) -> None:
    """Refuse a fit that is far worse than the ranges are rough, or that needs absurd scales."""
    for scale in map(fit.estimate.parameters.scalar, (RANGE_SCALE, WHEEL_SCALE)):
        if not 1 / WORST_SCALE < scale < WORST_SCALE:
            raise NotObservable(
                f"no map fits without scaling a sensor by {scale:.2f}; "
                "check the units and any survey, and drive a loop"
            )
    excess = np.array([fit.noise.range, fit.noise.total]) - 4 * initializer.roughness
    if (excess > np.array([0.02, 0.05]) * fit.estimate.problem.typical_range).any():
        raise NotObservable(
            f"no map fits: the best misses the ranges by {fit.noise.total:.3g} m, though their "
            f"noise is {initializer.roughness:.3g} m; check the units, the clocks, the beacon ids "
            "and any survey"
        )
