"""The refusals: logs that cannot give a map, and fits that are not to be believed."""

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.init.spectral import Starts
from spectral_slam_ros.slam.models.parameters import RANGE_SCALE, WHEEL_GAIN, Prior
from spectral_slam_ros.slam.selection.placement import FEWEST_RANGES, TOO_STILL
from spectral_slam_ros.slam.selection.reflection import STRAIGHT

WORST_SCALE = 1.4


def require_data(drive: Path, readings: Readings) -> None:
    if drive.travel[-1] == 0:
        raise NotObservable(TOO_STILL)
    order = readings.beacon_order()
    same = np.diff(readings.beacons[order]) == 0
    change = np.diff(readings.ranges[order])[same]
    travel = np.diff(drive.travel_at(readings.times)[order])[same]
    # Noise changes its sign from one reading to the next. Motion does not.
    is_motion = len(change) > 50 and np.mean(change[1:] * change[:-1] > 0) > 0.55
    if is_motion and np.median(abs(change)) > 5 * np.median(travel):
        raise NotObservable(
            "the ranges change far faster than the odometry moves; check their units"
        )
    if (np.bincount(readings.beacons) >= FEWEST_RANGES).sum() < 2:
        raise NotObservable(f"it takes two beacons with {FEWEST_RANGES} ranges each; drive on")


def require_room(drive: Path, local: Starts, prior: Prior) -> None:
    """Refuse at once a drive that is too narrow for any range to tell one side from the other."""
    centred = drive.xy - drive.xy.mean()
    aligned = centred * np.exp(-0.5j * np.angle((centred**2).sum()))
    if np.ptp(aligned.real) < 4 * local.roughness:
        raise NotObservable(TOO_STILL)
    if np.ptp(aligned.imag) < 1.5 * local.roughness and prior.known.sum() < 3:
        raise NotObservable(STRAIGHT)


def require_agreement(fit: Fit, local: Starts) -> None:
    """Refuse a fit that is far worse than the ranges are rough, or that needs absurd scales."""
    for scale in fit.estimate.parameters.values[[RANGE_SCALE, WHEEL_GAIN]]:
        if not 1 / WORST_SCALE < scale < WORST_SCALE:
            raise NotObservable(
                f"no map fits without scaling a sensor by {scale:.2f}; "
                "check the units and any survey, and drive a loop"
            )
    if fit.noise.range > 4 * local.roughness + 0.01 * fit.estimate.graph.typical_range:
        raise NotObservable(
            f"no map fits: the best misses the ranges by {fit.noise.range:.3g} m, though their "
            f"noise is {local.roughness:.3g} m; check the units, the clocks, the beacon ids "
            "and any survey"
        )
