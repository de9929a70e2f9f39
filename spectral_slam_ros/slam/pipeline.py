"""From odometry and ranges to a map, step by step. `solve` and the tracker share this."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.frame import map_frame
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.batch.start import start_from
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.guess import Guess, Guesses
from spectral_slam_ros.slam.init.ranges_alone import RangesAlone
from spectral_slam_ros.slam.init.spectral import Initializer
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS
from spectral_slam_ros.slam.selection import observability
from spectral_slam_ros.slam.selection.calibration import freed_terms
from spectral_slam_ros.slam.selection.diagnosis import diagnose
from spectral_slam_ros.slam.selection.dimension import favours_space, lifted, may_climb
from spectral_slam_ros.slam.selection.moves import moves
from spectral_slam_ros.slam.selection.nlos import without_nlos
from spectral_slam_ros.slam.selection.placement import flips
from spectral_slam_ros.slam.selection.reflection import reflection
from spectral_slam_ros.slam.selection.search import SINGULAR, resumed, search
from spectral_slam_ros.slam.selection.select import (
    EITHER_SIDE,
    Ambiguity,
    Proposal,
    differences,
    select,
)
from spectral_slam_ros.slam.selection.side import other_side, shows_space
from spectral_slam_ros.slam.selection.vetting import vetted_belief

PIECE = 20_000  # ranges; a log of three pieces or more is first solved a piece at a time


@dataclass(frozen=True)
class Answer:
    """Poses along the log, and the belief at the last one."""

    keyframes: Trajectory
    belief: Belief
    method: str


class Attempt(NamedTuple):
    """The best that the guesses reach in one dimension."""

    initializer: Guesses
    problem: Problem
    prior: Prior
    guess: Guess
    fit: Fit
    rival_maps: list[Ambiguity]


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
    attempt = _best_dimension(odometry, ranges, priors, given, refine, progress)
    initializer, problem, prior, guess, fit, rival_maps = attempt
    wheeled = prior.vehicle.has_odometry

    def nlos(fit: Fit) -> Iterator[Proposal]:
        if not observability.explains_all(fit, initializer) and (clear := without_nlos(fit)):
            afresh = initializer if not guess.only and len(ranges) < PIECE else ()
            again = chain([resumed(fit)], afresh)
            yield Proposal(
                lambda: search(again, clear, fit.estimate.prior, initializer, progress)[1]
            )

    progress("weighing other explanations")
    # Without odometry, a path would simply follow whichever ranges were not set aside as NLOS.
    own = [nlos, reflection] if wheeled else [other_side]
    found, ambiguities = select(fit, [freed_terms, moves, *own, flips])
    observability.require_agreement(found, initializer)
    observability.require_area(found)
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
    reference = given.trajectory if given else odometry[:1] if wheeled else None
    frame = map_frame(keyframes, reference, found.estimate)
    belief.move(frame)
    unheard = prior.known & ~found.estimate.problem.heard  # these have no part in the frame
    belief.parameters[BEACONS][:, unheard] = prior.mean[BEACONS][:, unheard]
    return Answer(keyframes.moved(frame), belief, method)


def _best_dimension(
    odometry: Trajectory,
    ranges: Ranges,
    priors: Sequence[Prior],
    given: Guess | None,
    refine: bool,
    progress: Progress,
) -> Attempt:
    """The plane stands unless there is strong evidence for space."""
    wheeled = priors[0].vehicle.has_odometry

    def attempt(prior: Prior, given: Guess | None, *last: Guess) -> Attempt:
        initializer: Guesses
        if wheeled:
            initializer = Initializer(odometry, ranges, prior.positions)
            observability.require_room(odometry, initializer, prior)
        else:
            initializer = RangesAlone(odometry, ranges, prior)
        problem = Problem.of(odometry.within(prior.dimension), initializer.ranges, prior)
        guesses = chain(_guesses(problem, prior, initializer, given, refine, progress), last)
        found = search(guesses, problem, prior, initializer, progress)
        return Attempt(initializer, problem, prior, *found)

    first = attempt(priors[0], given)
    if (
        len(priors) == 1
        or first.guess.only
        or observability.explains_all(first.fit, first.initializer)
    ):
        return first
    if wheeled and not may_climb(first.fit):
        return first
    progress("trying three dimensions")
    raised = lifted(first.fit, priors[1])
    with suppress(NotObservable, np.linalg.LinAlgError):
        second = (
            attempt(priors[1], replace(raised, only=True))
            if wheeled
            else attempt(priors[1], None, raised)
        )
        if favours_space(second.fit, first.fit):
            if (
                shows_space(second.fit.estimate)
                or first.fit.noise.total > 2 * second.fit.noise.total
            ):
                return second
            # It leaves its plane, in a way that the beacons do not show. That harms x and y little.
            return first._replace(rival_maps=[*first.rival_maps, Ambiguity(EITHER_SIDE, None)])
    return first


def _guesses(
    problem: Problem,
    prior: Prior,
    initializer: Guesses,
    given: Guess | None,
    refine: bool,
    progress: Progress,
) -> Iterator[Guess]:
    if given:
        yield given
        if given.only:
            return
    elif refine and len(problem.available) >= 3 * PIECE and prior.vehicle.has_odometry:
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
