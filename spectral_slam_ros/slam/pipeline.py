"""From readings to a map, step by step. `solve` and the tracker share this."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import Motion
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.init.spectral import Start, Starts
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.parameters import Prior
from spectral_slam_ros.slam.selection import observability as verdict
from spectral_slam_ros.slam.selection.moves import follow_moves
from spectral_slam_ros.slam.selection.nlos import spells
from spectral_slam_ros.slam.selection.placement import Fitter
from spectral_slam_ros.slam.selection.reflection import better_mirror
from spectral_slam_ros.slam.selection.search import best_fit, explains_all
from spectral_slam_ros.slam.selection.vetting import vetted_belief

PIECE = 20_000  # ranges; a log of three pieces or more is first solved a piece at a time


@dataclass(frozen=True)
class Answer:
    """Poses along the drive, and the belief at the last one."""

    keys: Path
    belief: Belief
    method: str


def estimate(
    drive: Path,
    readings: Readings,
    prior: Prior,
    guess: Start | None = None,
    refine: bool = True,
    progress: Progress = quiet,
) -> Answer:
    """A `guess` is tried before the spectral starts, and sets the frame if no known beacon does."""
    progress("interpolating the ranges")
    verdict.require_data(drive, readings)
    spectral = Starts(drive, readings, prior.positions)
    verdict.require_room(drive, spectral, prior)
    fitter = Fitter(drive, readings, spectral.readings, prior)
    starts = _starts(fitter, spectral, guess, refine, progress)
    start, fit = best_fit(fitter, starts, spectral, progress)

    progress("checking the fit")
    fitter, fit, moved = follow_moves(fitter, fit)
    if not explains_all(fit, spectral) and (hidden := spells(fit)):
        fitter = fitter.without(hidden)
        afresh = spectral if start.has_odometry and len(readings) < PIECE else ()
        again = chain([Start.resuming(fit)], afresh)
        fit = best_fit(fitter, again, spectral, progress)[1]
    if start.has_odometry:
        fit = better_mirror(fitter, fit)
    verdict.require_agreement(fit, spectral)
    keys = fit.estimate.keys
    belief = vetted_belief(fitter, fit, moved)

    if not refine:  # the refinement has only judged the start, and says how uncertain it is
        rough = fitter.begin(start, fit.noise, drive.times)
        belief.move(Motion.fit(keys.xy, rough.keys.at(keys.times).xy))
        keys, belief = rough.keys, belief.centred_on(rough)
    motion = _frame(keys, guess.path if guess else drive[:1], fit.estimate.anchors)
    belief.move(motion)
    method = f"{start.method}, refined" if refine else start.method
    return Answer(keys.moved(motion), belief, method)


def _starts(
    fitter: Fitter, spectral: Starts, guess: Start | None, refine: bool, progress: Progress
) -> Iterator[Start]:
    if guess:
        yield guess
        if not guess.has_odometry:
            return
    elif refine and len(fitter.readings) >= 3 * PIECE:
        yield from _piecewise(fitter.drive, fitter.readings, fitter.prior, progress)
    yield from spectral


def _piecewise(
    drive: Path, readings: Readings, prior: Prior, progress: Progress
) -> Iterator[Start]:
    """A start for a long log: each piece solved in the map of those before it.

    Somewhere in a day's log, any one start goes wrong. This way, the retry costs only a piece.
    """
    count, answers = len(readings) // PIECE, list[Answer]()
    for number, part in enumerate(np.array_split(np.arange(len(readings)), count), 1):
        progress(f"solving piece {number} of {count}")
        heard = readings[part]
        piece = drive.spanning(heard.times)
        if answers:  # carry on from the last piece, in case this one hears none of its beacons
            end = answers[-1].keys[-1:]
            piece = piece.moved(drive.onto(end))
        try:
            answers.append(estimate(piece, heard, prior))
        except NotObservable:
            continue
        prior = prior.knowing(answers[-1].belief.beacon_map())
    if answers:
        keys = Path.joined([answer.keys for answer in answers])
        belief = answers[-1].belief
        path, parameters = drive.through(keys), belief.parameters
        yield Start("pieces", path, anchored=True, parameters=parameters, noise=belief.noise)


def _frame(keys: Path, reference: Path, anchors: Array) -> Motion:
    """The motion on to a reference path, as far as the known beacons leave any freedom."""
    if len(reference.times) == 1:
        motion = keys.onto(reference)
    else:
        motion = Motion.fit(keys.xy, reference.at(keys.times).xy)
    if len(anchors) == 1:
        return Motion.between(anchors[0], 0.0, anchors[0], motion.turn)
    return Motion() if len(anchors) else motion
