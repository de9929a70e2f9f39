"""What a fit does and does not establish."""

from dataclasses import replace
from statistics import mode

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.slam import upgrade
from spectral_slam_ros.slam.belief import POSE, Belief
from spectral_slam_ros.slam.fitting import FEWEST_RANGES, TOO_STILL, Fitter
from spectral_slam_ros.slam.geometry import Motion, wrap
from spectral_slam_ros.slam.noise import OUTLIER, SLIP, Noise
from spectral_slam_ros.slam.parameters import GYRO_BIAS, RANGE_SCALE, WHEEL_GAIN, Prior
from spectral_slam_ros.slam.path import Path
from spectral_slam_ros.slam.readings import Readings, jitter
from spectral_slam_ros.slam.refinement import Fit, refine
from spectral_slam_ros.slam.starts import Starts, mirrored
from spectral_slam_ros.slam.uncertainty import covariance

WORST_SCALE = 1.4
MIRROR_GAP = 15.0  # chi-squared by which a map must beat its mirror image
SLIGHTEST_TURN = 0.1  # rad; turning back may miss the way it came by this much
BEACON_GAP = 20.0  # and a beacon its own

FEW_RANGES = "too few ranges; drive nearer to it"
ONE_LINE = "heard along one line, so it could be on either side; make a turn within its reach"
VAGUE = "its position is too uncertain; drive further around it"
ERRATIC = "most of its ranges fit no position; check its line of sight"
STRAIGHT = "the drive is too straight to tell the map from its mirror image; drive an L or a loop"


def require_data(drive: Path, readings: Readings) -> None:
    if drive.travel[-1] == 0:
        raise NotObservable(TOO_STILL)
    order = readings.beacon_order()
    same = np.diff(readings.beacons[order]) == 0
    change, travel = (
        np.diff(v[order])[same]
        for v in (readings.ranges, np.interp(readings.times, drive.times, drive.travel))
    )
    # Noise changes its sign from one reading to the next. Motion does not.
    if (
        len(change) > 50
        and np.median(abs(change)) > 5 * np.median(travel)
        and np.mean(change[1:] * change[:-1] > 0) > 0.55
    ):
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


def better_mirror(fitter: Fitter, fit: Fit) -> Fit:
    """The fit or its mirror image, whichever the odometry clearly prefers."""
    estimate, noise, drive = fit.estimate, fit.noise, fitter.drive
    anchors = estimate.anchors
    if _is_anchored(fit):
        return fit
    steady = drive.without_bias(estimate.parameters.values[GYRO_BIAS])
    if not _turns(steady.at(estimate.keys.times), noise, jitter(drive)):
        raise NotObservable(STRAIGHT)
    keys = mirrored(estimate.keys, drive)
    parameters = estimate.parameters.copy()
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


def _is_anchored(fit: Fit) -> bool:
    """Whether known beacons settle the mirror by themselves."""
    anchors = fit.estimate.anchors
    return len(anchors) >= 3 and not upgrade.is_collinear(anchors)


def _turns(keys: Path, noise: Noise, roughness: float) -> bool:
    """Whether dead reckoning leaves its line by more than its own drift.

    Turning back is no turn.
    """
    chords = np.diff(keys.xy)
    times = (keys.times[1:] + keys.times[:-1]) / 2
    blur = noise.step_variance(abs(chords), 0, np.diff(keys.times)) / (abs(chords) ** 2 + 1e-300)
    moving = (blur < 0.2**2) & (abs(np.diff(keys.yaw)) < 1)
    lines = np.angle(chords[moving] ** 2)
    times = times[moving]
    blur = blur[moving]
    walk = np.clip(roughness, noise.turn_per_second, 2 * noise.turn_per_second)
    for lag in 2 ** np.arange(8):
        bend = wrap(lines[lag:] - lines[:-lag]) / 2
        span = times[lag:] - times[:-lag]
        surprise = bend**2 / (walk**2 * span + blur[lag:] + blur[:-lag] + SLIGHTEST_TURN**2 / 25)
        # One sharp turn will do, or many that each hardly stand out.
        if len(bend) and (
            surprise.max() > 30 or surprise.mean() > 1.3 + 6 * (lag / len(bend)) ** 0.5
        ):
            return True
    return False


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
            f"no map fits: the best misses the ranges by {fit.noise.range:.3g} m, "
            "though their noise is "
            f"{local.roughness:.3g} m; check the units, the clocks, the beacon ids and any survey"
        )


def belief(fitter: Fitter, fit: Fit, moved: dict[int, float]) -> Belief:
    """A fit with its covariance, and with the beacons that it does not settle held back."""
    estimate, spread = fit.estimate, covariance(fit.linear)
    keys, parameters, prior = estimate.keys, estimate.parameters, estimate.prior
    ids = parameters.ids
    deviations = [
        parameters.beacon(b, spread[POSE:, POSE:], None).deviation for b in range(len(ids))
    ]
    doubts = _doubts(fitter, fit, np.array(deviations))
    if len(ids) - len(doubts) < 2 and not _is_anchored(fit):
        reasons = list(doubts.values())
        most = f"two beacons are needed, and for most: {mode(reasons)}"
        raise NotObservable(STRAIGHT if ONE_LINE in reasons else most)
    held = {ids[b]: reason for b, reason in doubts.items() if not prior.known[b]}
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
    estimate = fit.estimate
    noise = fit.noise
    trial = fitter.review(fit)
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
    return {b: reason for b, reason in reasons.items() if reason}
