"""The best explanation of a log in one dimension, and the choice between the two."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.data.ranges import FEWEST_KEPT, Ranges
from spectral_slam_ros.slam.data.screening import screen
from spectral_slam_ros.slam.init.guess import Guess, Guesses
from spectral_slam_ros.slam.init.ranges_alone import RangesAlone
from spectral_slam_ros.slam.init.spectral import Initializer
from spectral_slam_ros.slam.models.constant_velocity import KEYFRAME_PERIOD
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import LEVER_ARM, SQUARED_HEIGHTS
from spectral_slam_ros.slam.selection.calibration import freed_terms
from spectral_slam_ros.slam.selection.dimension import favours_space, lifted, may_climb
from spectral_slam_ros.slam.selection.moves import moves
from spectral_slam_ros.slam.selection.nlos import without_nlos
from spectral_slam_ros.slam.selection.observability import explains_all, require_room
from spectral_slam_ros.slam.selection.placement import flips
from spectral_slam_ros.slam.selection.reflection import reflection
from spectral_slam_ros.slam.selection.search import converge, resumed, search
from spectral_slam_ros.slam.selection.select import (
    EITHER_SIDE,
    Ambiguity,
    Proposal,
    differences,
    select,
)
from spectral_slam_ros.slam.selection.side import other_side, shows_space

MOST_FOR_RESTART = 20_000  # ranges

Leading = Callable[[Problem, Prior], Iterable[Guess]]  # the guesses to try before the spectral ones


@dataclass(frozen=True)
class Attempt:
    initializer: Guesses
    problem: Problem
    prior: Prior
    guess: Guess
    fit: Fit
    ambiguities: list[Ambiguity]

    @staticmethod
    def of(
        odometry: Trajectory, ranges: Ranges, prior: Prior, leading: Leading, progress: Progress
    ) -> "Attempt":
        """The best that the guesses reach."""
        initializer: Guesses
        if prior.vehicle.has_odometry:
            initializer = Initializer(odometry, ranges, prior.positions)
            require_room(odometry, initializer, prior)
        else:
            initializer = RangesAlone(odometry, ranges, prior)
        problem = Problem.of(odometry.within(prior.dimension), initializer.ranges, prior)
        found = search(
            chain(leading(problem, prior), initializer), problem, prior, initializer, progress
        )
        guess, fit, rival_maps = found
        arms = prior.variance[LEVER_ARM]
        if not prior.vehicle.has_odometry and arms.all() and not guess.noise:
            # The guess has set the body's origin, which belongs amid the tags as now known.
            again = fit.estimate.prior.with_variance(LEVER_ARM, arms)
            fit = converge(replace(resumed(fit), noise=fit.noise), problem, again, fit.noise)
        return Attempt(initializer, problem, prior, guess, fit, rival_maps)

    def selected(self, progress: Progress) -> "Attempt":
        """With whichever other explanations beat it."""
        restarts = not self.guess.only and len(self.initializer.ranges) < MOST_FOR_RESTART
        nlos = partial(self._nlos, self.initializer if restarts else (), progress)
        progress("weighing other explanations")
        # Without odometry, a path would simply follow whichever ranges were not set aside as NLOS.
        own = [nlos, reflection] if self.prior.vehicle.has_odometry else [other_side]
        fit, ambiguities = select(self.fit, [freed_terms, moves, *own, flips])
        if self.ambiguities and differences(fit, self.fit)[0] < OUTLIER:  # still the map that tied
            ambiguities += self.ambiguities
        return replace(self, fit=fit, ambiguities=ambiguities)

    def _nlos(self, afresh: Iterable[Guess], progress: Progress, fit: Fit) -> Iterator[Proposal]:
        if not explains_all(fit, self.initializer) and (clear := without_nlos(fit)):
            guesses, prior = chain([resumed(fit)], afresh), fit.estimate.prior
            yield Proposal(lambda: search(guesses, clear, prior, self.initializer, progress)[1])

    def completed(self, ranges: Ranges, representatives: Array) -> "Attempt":
        """On all the ranges, of which it has had only the representatives."""
        estimate, thin = self.fit.estimate, self.fit.estimate.problem
        prior, odometry = estimate.prior, thin.odometry
        ranges = screen(ranges, odometry if thin.lumped else odometry.scaled(2))[0]
        whole = Problem.of(odometry, ranges, prior)
        problem = replace(whole.placing(thin.placed), moved=thin.moved)
        if thin.set_aside:  # a range goes the way of its representative
            keys = ranges.time + 1j * ranges.link
            gone = ~np.isin(keys[representatives], thin.available.time + 1j * thin.available.link)
            gone = gone[thin.placed[ranges.beacon]]
            problem = problem.setting_aside(gone, np.zeros(gone.sum()), thin.log_occam)
        states = prior.motion.states(estimate.trajectory.at(problem.times))
        start = Estimate(problem, states, estimate.parameters, prior, problem.revisits(states))
        # Between its few keyframes, the odometry may have strayed far, as when parked wheels creep.
        fit = select(optimize(start, self.fit.noise, coarse=thin.lumped), [freed_terms])[0]
        return replace(self, problem=whole, fit=fit)


def best_attempt(
    odometry: Trajectory,
    ranges: Ranges,
    priors: Sequence[Prior],
    leading: Leading,
    progress: Progress,
) -> Attempt:
    """Ranges that share their multipath add little to a search, so they join only at its end."""
    if len(ranges) <= 2 * FEWEST_KEPT:
        return _best_dimension(odometry, ranges, priors, leading, progress)
    spacing = np.inf if priors[0].vehicle.has_odometry else 2 * KEYFRAME_PERIOD
    representatives = ranges.representatives(spacing)
    kept = representatives == np.arange(len(ranges))
    if kept.mean() > 0.5:
        return _best_dimension(odometry, ranges, priors, leading, progress)
    few = ranges[kept].with_neighbours(odometry)
    return _best_dimension(odometry, few, priors, leading, progress).completed(
        ranges, representatives
    )


def _best_dimension(
    odometry: Trajectory,
    ranges: Ranges,
    priors: Sequence[Prior],
    leading: Leading,
    progress: Progress,
) -> Attempt:
    """The plane stands unless there is strong evidence for space."""
    wheeled = priors[0].vehicle.has_odometry
    first = Attempt.of(odometry, ranges, priors[0], leading, progress)
    if wheeled:  # blocked beacons would pass for a ramp
        first = first.selected(progress)
    before = first.guess.noise.total if first.guess.noise else np.inf
    steady = first.guess.only and first.fit.noise.total < 1.1 * before
    settled = len(priors) == 1 or steady or explains_all(first.fit, first.initializer)
    if not settled and (not wheeled or may_climb(first.fit)):
        progress("trying three dimensions")
        raised = [replace(lifted(first.fit, priors[1]), only=True)] * wheeled
        with suppress(NotObservable, np.linalg.LinAlgError):
            second = Attempt.of(odometry, ranges, priors[1], lambda *_: raised, progress)
            return _better(first, second).selected(progress)
    return first if wheeled else first.selected(progress)


def _better(planar: Attempt, spatial: Attempt) -> Attempt:
    if not favours_space(spatial.fit, planar.fit):
        return planar
    if (prior := planar.fit.estimate.prior).is_dormant(SQUARED_HEIGHTS):
        # It may only have been the beacons that are off the plane.
        prior = prior.freeing(SQUARED_HEIGHTS, SQUARED_HEIGHTS.largest / 4)
        fit = converge(resumed(planar.fit), planar.problem, prior, planar.fit.noise)
        if fit.noise.total < 1.1 * spatial.fit.noise.total:
            return replace(planar, fit=fit)
    if shows_space(spatial.fit.estimate) or planar.fit.noise.total > 2 * spatial.fit.noise.total:
        return spatial
    # It leaves its plane, in a way that the beacons do not show. That harms x and y little.
    return replace(planar, ambiguities=[*planar.ambiguities, Ambiguity(EITHER_SIDE, None)])
