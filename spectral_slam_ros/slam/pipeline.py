"""From odometry and ranges to a map, step by step. `solve` and the tracker share this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.frame import map_frame
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.batch.start import start_from
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection import observability
from spectral_slam_ros.slam.selection.attempt import best_attempt
from spectral_slam_ros.slam.selection.diagnosis import diagnose
from spectral_slam_ros.slam.selection.search import SINGULAR
from spectral_slam_ros.slam.selection.vetting import vetted_belief

PIECE = 20_000  # ranges; a log of three pieces or more is first solved a piece at a time


@dataclass(frozen=True)
class Answer:
    """Poses along the log, and the belief at the last one."""

    keyframes: Trajectory
    belief: Belief
    method: str


def estimate(
    odometry: Trajectory,
    ranges: Ranges,
    priors: Sequence[Prior],
    given: Guess | None = None,
    refine: bool = True,
    progress: Progress = quiet,
) -> Answer:
    """`priors` are those of `Prior.rivals`.

    A `given` guess is tried before the spectral ones, and sets the frame if no beacon does.
    """
    try:
        return _estimate(odometry, ranges, priors, given, refine, progress)
    except (NotObservable, np.linalg.LinAlgError) as error:
        if priors[0].vehicle.has_odometry and (cause := diagnose(odometry, ranges)):
            raise NotObservable(cause) from None
        if isinstance(error, NotObservable):
            raise
        raise NotObservable(SINGULAR) from error


def _estimate(
    odometry: Trajectory,
    ranges: Ranges,
    priors: Sequence[Prior],
    given: Guess | None,
    refine: bool,
    progress: Progress,
) -> Answer:
    progress("interpolating the ranges")
    observability.require_data(odometry, ranges, priors[0])

    def leading(problem: Problem, prior: Prior) -> Iterable[Guess]:
        if given:
            return [given]
        long = refine and len(problem.available) >= 3 * PIECE and prior.vehicle.has_odometry
        return _piecewise(problem.odometry, problem.available, prior, progress) if long else ()

    best = best_attempt(odometry, ranges, priors, leading, progress)
    problem, prior, guess, found, ambiguities = (
        best.problem,
        best.prior,
        best.guess,
        best.fit,
        best.ambiguities,
    )
    observability.require_agreement(found, best.initializer)
    observability.require_area(found)
    if given and given.noise:  # a filter runs on this map already; a refusal would only starve it
        ambiguities = [replace(tie, by_prior=True) if tie.refuses else tie for tie in ambiguities]
    belief = vetted_belief(found, ambiguities, problem)

    keyframes, method = found.estimate.keyframes, f"{guess.method}, refined"
    if not refine:  # the refinement has only judged the guess, and says how uncertain it is
        rough = start_from(guess, replace(problem, times=odometry.times), prior, found.noise)
        belief.move(align(keyframes.positions, rough.keyframes.positions_at(keyframes.times)))
        keyframes, belief, method = rough.keyframes, _centred_on(belief, rough), guess.method
    frame = map_frame(keyframes, found.estimate, given)
    belief.move(frame)
    unheard = prior.known & ~found.estimate.problem.heard  # these have no part in the frame
    belief.parameters[BEACONS][:, unheard] = prior.mean[BEACONS][:, unheard]
    return Answer(keyframes.moved(frame), belief, method)


def _piecewise(
    odometry: Trajectory, ranges: Ranges, prior: Prior, progress: Progress
) -> Iterator[Guess]:
    """A guess for a long log: each piece solved in the map of those before it.

    Somewhere in a day's log, any one guess goes wrong. This way, the retry costs only a piece.
    """
    count, answers = len(ranges) // PIECE, list[Answer]()
    for number, part in enumerate(np.array_split(np.arange(len(ranges)), count), 1):
        progress(f"solving piece {number} of {count}")
        piece = odometry.spanning(ranges.time[part])
        if answers:  # carry on from the last piece, in case this one hears none of its beacons
            piece = piece.moved(odometry.onto(answers[-1].keyframes[-1:]))
        try:
            answers.append(_estimate(piece, ranges[part], [prior], None, True, quiet))
        except (NotObservable, np.linalg.LinAlgError):
            continue
        prior = prior.with_beacons_of(answers[-1].belief.beacon_map())
    if answers:
        path = odometry.through(Trajectory.joined([answer.keyframes for answer in answers]))
        belief = answers[-1].belief
        yield Guess("pieces", path, anchored=True, parameters=belief.parameters, noise=belief.noise)


def _centred_on(belief: Belief, rough: Estimate) -> Belief:
    """A rougher estimate's map, as uncertain as the belief and as its distance from it."""
    apart = np.append(0 * belief.state, rough.parameters.values - belief.parameters.values)
    covariance = belief.covariance + np.outer(apart, apart)
    placed = belief.placed & (rough.problem.heard | rough.prior.known)
    return replace(belief, parameters=rough.parameters, covariance=covariance, placed=placed)
