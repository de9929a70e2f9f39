"""The best explanation of a log in one dimension, and the choice between the two."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.init.guess import Guess, Guesses
from spectral_slam_ros.slam.init.ranges_alone import RangesAlone
from spectral_slam_ros.slam.init.spectral import Initializer
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.selection.calibration import freed_terms
from spectral_slam_ros.slam.selection.dimension import favours_space, lifted, may_climb
from spectral_slam_ros.slam.selection.moves import moves
from spectral_slam_ros.slam.selection.nlos import without_nlos
from spectral_slam_ros.slam.selection.observability import explains_all, require_room
from spectral_slam_ros.slam.selection.placement import flips
from spectral_slam_ros.slam.selection.reflection import reflection
from spectral_slam_ros.slam.selection.search import resumed, search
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
        return Attempt(initializer, problem, prior, *found)

    def selected(self, progress: Progress) -> "Attempt":
        """With whichever other explanations beat it."""
        initializer = self.initializer

        def nlos(fit: Fit) -> Iterator[Proposal]:
            if not explains_all(fit, initializer) and (clear := without_nlos(fit)):
                restarts = not self.guess.only and len(initializer.ranges) < MOST_FOR_RESTART
                again = chain([resumed(fit)], initializer if restarts else ())
                yield Proposal(
                    lambda: search(again, clear, fit.estimate.prior, initializer, progress)[1]
                )

        progress("weighing other explanations")
        # Without odometry, a path would simply follow whichever ranges were not set aside as NLOS.
        own = [nlos, reflection] if self.prior.vehicle.has_odometry else [other_side]
        fit, ambiguities = select(self.fit, [freed_terms, moves, *own, flips])
        if self.ambiguities and differences(fit, self.fit)[0] < OUTLIER:  # still the map that tied
            ambiguities += self.ambiguities
        return replace(self, fit=fit, ambiguities=ambiguities)


def best_attempt(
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
    settled = len(priors) == 1 or first.guess.only or explains_all(first.fit, first.initializer)
    if not settled and (not wheeled or may_climb(first.fit)):
        progress("trying three dimensions")
        raised = [replace(lifted(first.fit, priors[1]), only=True)] * wheeled
        with suppress(NotObservable, np.linalg.LinAlgError):
            second = Attempt.of(odometry, ranges, priors[1], lambda *_: raised, progress)
            if favours_space(second.fit, first.fit):
                if (
                    shows_space(second.fit.estimate)
                    or first.fit.noise.total > 2 * second.fit.noise.total
                ):
                    return second.selected(progress)
                # It leaves its plane, in a way that the beacons do not show. That harms x and y little.
                first = replace(
                    first, ambiguities=[*first.ambiguities, Ambiguity(EITHER_SIDE, None)]
                )
    return first if wheeled else first.selected(progress)
