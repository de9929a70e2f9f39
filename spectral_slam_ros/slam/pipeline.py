"""From odometry and ranges to a map, step by step. `solve` and the tracker share this."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform, align
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.batch.start import start_from
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.spectral import Initializer
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection import observability
from spectral_slam_ros.slam.selection.calibration import freed_terms
from spectral_slam_ros.slam.selection.diagnosis import diagnose
from spectral_slam_ros.slam.selection.moves import moves
from spectral_slam_ros.slam.selection.nlos import without_nlos
from spectral_slam_ros.slam.selection.placement import flips
from spectral_slam_ros.slam.selection.reflection import reflection
from spectral_slam_ros.slam.selection.search import SINGULAR, resumed, search
from spectral_slam_ros.slam.selection.select import Proposal, Proposer, differences, select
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
    prior: Prior,
    given: Guess | None = None,
    refine: bool = True,
    progress: Progress = quiet,
) -> Answer:
    """A `given` guess is tried before the spectral ones, and sets the frame if no beacon does."""
    try:
        return _estimate(odometry, ranges, prior, given, refine, progress)
    except (NotObservable, np.linalg.LinAlgError) as error:
        if (not given or given.has_odometry) and (cause := diagnose(odometry, ranges)):
            raise NotObservable(cause) from None
        if isinstance(error, NotObservable):
            raise
        raise NotObservable(SINGULAR) from error


def _estimate(
    odometry: Trajectory,
    ranges: Ranges,
    prior: Prior,
    given: Guess | None,
    refine: bool,
    progress: Progress,
) -> Answer:
    progress("interpolating the ranges")
    observability.require_data(odometry, ranges)
    initializer = Initializer(odometry, ranges, prior.positions)
    observability.require_room(odometry, initializer, prior)
    problem = Problem.of(odometry, initializer.ranges, len(prior.known))
    guesses = _guesses(problem, prior, initializer, given, refine, progress)
    guess, fit, rival_maps = search(guesses, problem, prior, initializer, progress)

    def nlos(fit: Fit) -> Iterator[Proposal]:
        if not observability.explains_all(fit, initializer) and (clear := without_nlos(fit)):
            afresh = initializer if not guess.only and len(ranges) < PIECE else ()
            again = chain([resumed(fit)], afresh)
            yield Proposal(
                lambda: search(again, clear, fit.estimate.prior, initializer, progress)[1]
            )

    progress("weighing other explanations")
    mirror: list[Proposer] = [reflection] if guess.has_odometry else []
    found, ambiguities = select(fit, [freed_terms, moves, nlos, *mirror, flips])
    observability.require_agreement(found, initializer)
    if rival_maps and differences(found, fit)[0] < OUTLIER:  # still the map that they tied with
        ambiguities += rival_maps
    if given and given.noise:  # a filter runs on this map already; a refusal would only starve it
        ambiguities = [replace(tie, by_prior=True) if tie.refuses else tie for tie in ambiguities]
    belief = vetted_belief(found, ambiguities, problem)

    keyframes, method = found.estimate.keyframes, f"{guess.method}, refined"
    if not refine:  # the refinement has only judged the guess, and says how uncertain it is
        rough = start_from(guess, replace(problem, times=odometry.times), prior, found.noise)
        belief.move(align(keyframes.positions, rough.keyframes.positions_at(keyframes.times)))
        keyframes, belief, method = rough.keyframes, _centred_on(belief, rough), guess.method
    frame = _frame(keyframes, given.trajectory if given else odometry[:1], found.estimate.anchors)
    belief.move(frame)
    unheard = prior.known & ~found.estimate.problem.heard  # these have no part in the frame
    belief.parameters[BEACONS][:, unheard] = prior.mean[BEACONS][:, unheard]
    return Answer(keyframes.moved(frame), belief, method)


def _guesses(
    problem: Problem,
    prior: Prior,
    initializer: Initializer,
    given: Guess | None,
    refine: bool,
    progress: Progress,
) -> Iterator[Guess]:
    if given:
        yield given
        if given.only:
            return
    elif refine and len(problem.available) >= 3 * PIECE:
        yield from _piecewise(problem.odometry, problem.available, prior, progress)
    yield from initializer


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
            answers.append(_estimate(piece, ranges[part], prior, None, True, quiet))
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


def _frame(keyframes: Trajectory, reference: Trajectory, anchors: Array) -> Transform:
    """The transform on to a reference path, as far as the known beacons leave any freedom."""
    if anchors.shape[1] > 1:
        return Transform.identity(len(anchors))
    if len(reference) == 1:
        onto = keyframes.onto(reference)
    else:
        path, target = keyframes.positions, reference.positions_at(keyframes.times)
        apart = norm(align(path, target)(path) - target)
        agreed = apart <= 3 * np.median(apart)  # not a stretch that the solve has just mended
        onto = align(path[:, agreed], target[:, agreed])
    return Transform.between(anchors[:, 0], 0.0, anchors[:, 0], onto.yaw) if anchors.size else onto
