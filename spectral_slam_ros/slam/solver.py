"""The batch solver: the best path and map from a whole log."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.slam import ranges_alone, verdict
from spectral_slam_ros.slam.beacon_map import BeaconMap
from spectral_slam_ros.slam.belief import Belief
from spectral_slam_ros.slam.fitting import FEWEST_RANGES, TOO_STILL, Fitter
from spectral_slam_ros.slam.geometry import Motion, rows, wrap
from spectral_slam_ros.slam.log import RangeLog
from spectral_slam_ros.slam.moves import follow_moves
from spectral_slam_ros.slam.parameters import GYRO_BIAS, WHEEL_GAIN, Prior
from spectral_slam_ros.slam.path import Path
from spectral_slam_ros.slam.readings import Readings
from spectral_slam_ros.slam.search import Progress, best_fit
from spectral_slam_ros.slam.settings import SlamSettings
from spectral_slam_ros.slam.solution import Solution
from spectral_slam_ros.slam.starts import Start, Starts


@dataclass(frozen=True)
class Answer:
    """Poses at the keyframes, and the belief at the last one."""

    keys: Path
    belief: Belief
    method: str


def solve(
    log: RangeLog,
    settings: SlamSettings | None = None,
    known: BeaconMap | None = None,
    refine: bool = True,
    progress: Progress = len,
) -> Solution:
    """The path and the map, with no first guess.

    `known` holds surveyed beacons or an earlier map, and sets the frame; otherwise the map's
    frame is the odometry's at its first pose. `refine=False` gives the spectral answer.
    `progress` is told of each stage. Raises `NotObservable` if the log determines no map.
    """
    settings, known = settings or SlamSettings(), known or BeaconMap()
    log.require_shared_clock()
    log.require_any_of(known.beacons)
    prior, guess = Prior.of(log.ids, known, settings), None
    if len(log.odometry_times):
        drive = Path.from_odometry(log.odometry_times, log.odometry)
    else:
        guess = ranges_alone.spectral_start(log, prior.positions)
        drive, prior = (
            guess.path,
            Prior.of(log.ids, known, replace(settings, scale_from="ranges", tag_offset=(0, 0))),
        )
        prior.variance.values[GYRO_BIAS] = 0
        prior.variance.values[WHEEL_GAIN] *= prior.known.sum() >= 2

    answer = estimate(drive, log, prior, guess, refine, progress, odometry=guess is None)
    path, beacon_map = drive.through(answer.keys), answer.belief.beacon_map()
    if guess:
        path = ranges_alone.facing_forward(path)
        beacon_map = replace(beacon_map, mirror_known=guess.anchored)
    unheard = {name: b for name, b in known.beacons.items() if name not in log.ids}
    beacon_map = replace(beacon_map, beacons={**beacon_map.beacons, **unheard})
    return Solution(path.times, rows(path.xy, wrap(path.yaw)), beacon_map, answer.method)


def estimate(
    drive: Path,
    log: RangeLog,
    prior: Prior,
    guess: Start | None = None,
    refine: bool = True,
    progress: Progress = len,
    odometry: bool = True,
) -> Answer:
    """The steps that `solve` and the tracker share. A `guess` is tried first, and sets the frame."""
    progress("interpolating the ranges")
    readings = _readings(drive, log)
    starts = Starts(drive, readings, prior.positions)
    fitter = Fitter(drive, readings, starts.readings, prior)
    start, fit = best_fit(
        fitter, chain([guess] if guess else [], starts if odometry else []), starts, progress
    )

    progress("checking the fit")
    fitter, fit, moved = follow_moves(fitter, fit)
    if odometry:
        fit = verdict.better_mirror(fitter, fit)
    verdict.require_agreement(fit, starts)
    belief = verdict.belief(fitter, fit, moved)

    keys = fit.estimate.keys
    if not refine:
        spectral = fitter.begin(start, fit.noise, start.path.times)
        keys, belief = (
            spectral.keys,
            belief.centred_on(spectral, Motion.fit(keys.xy, spectral.keys.at(keys.times).xy)),
        )
    motion = _frame(keys, guess.path if guess else drive[:1], fit.estimate.anchors)
    belief.move(motion)
    return Answer(keys.moved(motion), belief, start.method + ", refined" * refine)


def _readings(drive: Path, log: RangeLog) -> Readings:
    if len(drive.times) < 3 or drive.travel[-1] == 0:
        raise NotObservable(TOO_STILL)
    readings = Readings.along(drive, log)
    if (np.bincount(readings.beacons) >= FEWEST_RANGES).sum() < 2:
        raise NotObservable(
            f"it takes two beacons with {FEWEST_RANGES} ranges each; drive for longer"
        )
    return readings


def _frame(keys: Path, reference: Path, anchors: Array) -> Motion:
    """The motion on to a reference path, as far as the known beacons leave any freedom."""
    own = keys.at(reference.times[:1])
    if len(reference.times) == 1:
        motion = Motion.between(own.xy[0], own.yaw[0], reference.xy[0], reference.yaw[0])
    else:
        motion = Motion.fit(keys.xy, reference.at(keys.times).xy)
    if len(anchors) == 1:
        return Motion.between(anchors[0], 0.0, anchors[0], motion.turn)
    return Motion() if len(anchors) else motion
