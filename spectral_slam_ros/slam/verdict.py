"""What a fit does and does not establish."""

from dataclasses import replace
from statistics import mode

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.slam import upgrade
from spectral_slam_ros.slam.belief import POSE, Belief
from spectral_slam_ros.slam.fitting import FEWEST_RANGES, TOO_STILL, Fitter
from spectral_slam_ros.slam.geometry import Motion
from spectral_slam_ros.slam.noise import OUTLIER, SLIP
from spectral_slam_ros.slam.parameters import GYRO_BIAS, Prior
from spectral_slam_ros.slam.path import Path
from spectral_slam_ros.slam.readings import Readings
from spectral_slam_ros.slam.refinement import Fit, refine
from spectral_slam_ros.slam.starts import Starts, mirrored
from spectral_slam_ros.slam.uncertainty import covariance

MIRROR_GAP = 15.0  # chi-squared by which a map must beat its mirror image
BEACON_GAP = 20.0  # and a beacon its own

FEW_RANGES = "too few ranges; drive nearer to it"
ONE_LINE = "heard along one line, so it could be on either side; make a turn within its reach"
VAGUE = "its position is too uncertain; drive further around it"
ERRATIC = "most of its ranges fit no position; check its line of sight"
STRAIGHT = "the drive is too straight to tell the map from its mirror image; drive an L or a loop"


def require_data(drive: Path, readings: Readings) -> None:
    if drive.travel[-1] == 0:
        raise NotObservable(TOO_STILL)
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


def better_mirror(fitter: Fitter, fit: Fit) -> Fit:
    """The fit or its mirror image, whichever the odometry clearly prefers."""
    estimate, noise, drive = fit.estimate, fit.noise, fitter.drive
    anchors = estimate.anchors
    if len(anchors) >= 3 and not upgrade.is_collinear(anchors):
        return fit
    keys, parameters = mirrored(estimate.keys, drive), estimate.parameters.copy()
    back = Motion.fit(anchors.conj(), anchors) if len(anchors) else Motion()
    np.copyto(parameters.xy, back(parameters.xy.conj()), where=~estimate.prior.known)
    parameters.values[GYRO_BIAS] = drive.drift_from(keys)
    rival = replace(estimate, keys=keys.moved(back), parameters=parameters)

    # A drive that turns is settled at a glance: no refinement recovers so much.
    turns = rival.squared_errors(noise)[1][2::3]
    if turns[turns > SLIP].sum() > 1000 + len(turns):
        return fit
    rival, estimate = (refine(each, noise, settle=False).estimate for each in (rival, estimate))
    gap = rival.cost(noise) - estimate.cost(noise)
    if abs(gap) < MIRROR_GAP:
        raise NotObservable(STRAIGHT)
    return fit if gap > 0 else fitter.descend(rival, noise)


def require_agreement(fit: Fit, local: Starts) -> None:
    """Refuse a fit that is far worse than the ranges are rough."""
    if fit.noise.range > 4 * local.roughness + 0.01 * fit.estimate.graph.typical_range:
        raise NotObservable(
            f"no map fits: the best misses the ranges by {fit.noise.range:.3g} m, "
            "though their noise is "
            f"{local.roughness:.3g} m; check the units, the clocks, the beacon ids and any survey"
        )


def belief(fitter: Fitter, fit: Fit, moved: dict[int, float]) -> Belief:
    """A fit with its covariance, and with the beacons that it does not settle held back."""
    estimate, spread = fit.estimate, covariance(fit.linear)
    keys, parameters, prior, ids = (
        estimate.keys,
        estimate.parameters,
        estimate.prior,
        estimate.parameters.ids,
    )
    deviations = [
        parameters.beacon(b, spread[POSE:, POSE:], None).deviation for b in range(len(ids))
    ]
    held = {ids[b]: reason for b, reason in _doubts(fitter, fit, np.array(deviations)).items()}
    if len(ids) - len(held) < 2:
        reasons = list(held.values())
        raise NotObservable(
            STRAIGHT
            if ONE_LINE in reasons
            else f"two beacons are needed, and for most: {mode(reasons)}"
        )
    return Belief(
        complex(keys.xy[-1]),
        float(keys.yaw[-1]),
        parameters,
        spread,
        fit.noise,
        estimate.heard | prior.known,
        held,
        {ids[b]: time for b, time in moved.items()},
        prior.heights,
        prior.tag_height,
    )


def _doubts(fitter: Fitter, fit: Fit, deviations: Array) -> dict[int, str]:
    """The beacons to hold back, each with the reason and what to do about it."""
    estimate, noise, trial = fit.estimate, fit.noise, fitter.review(fit)
    found, runs, present = trial.found, trial.runs, estimate.parameters.xy[trial.beacons]
    rival = np.where(
        abs(found.best - present) > abs(found.rival - present), found.best, found.rival
    )
    # Small differences add up to a large gap if the path is slightly off; only clear ones count.
    own, other = trial.distances(present), trial.distances(rival)
    telling = runs.sum(1.0 * ((own - other) ** 2 > OUTLIER**2 * trial.variance))
    alone = abs(rival - present) < 3 * np.maximum(deviations[trial.beacons], noise.range)
    decided = alone | ((telling >= 5) & (trial.cost(rival) - trial.cost(present) > BEACON_GAP))
    fitting = runs.sum(1.0 * ((own - trial.ranges) ** 2 < OUTLIER**2 * trial.variance))
    sharp = deviations[trial.beacons] < np.maximum(2 * noise.range, 0.02 * runs.mean(trial.ranges))

    reasons = dict.fromkeys(range(len(estimate.heard)), FEW_RANGES)
    checks = [
        runs.sizes >= FEWEST_RANGES,
        estimate.heard[trial.beacons],
        fitting >= np.maximum(FEWEST_RANGES, 0.3 * runs.sizes),
        decided,
        sharp,
    ]
    failed = np.select(
        [~check for check in checks], [FEW_RANGES, VAGUE, ERRATIC, ONE_LINE, VAGUE], ""
    )
    reasons.update(zip(trial.beacons.tolist(), failed.tolist(), strict=True))
    return {b: reason for b, reason in reasons.items() if reason and not estimate.prior.known[b]}
