"""Proposals of other initial guesses, until a fit leaves nothing to explain."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.batch.start import TOO_STILL, start_from
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.spectral import Initializer
from spectral_slam_ros.slam.models.losses import robust_deviation
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.selection.calibration import freed_terms
from spectral_slam_ros.slam.selection.observability import explains_all
from spectral_slam_ros.slam.selection.placement import better_places
from spectral_slam_ros.slam.selection.repair import relocalized_stretches
from spectral_slam_ros.slam.selection.select import Ambiguity, Proposal, differences, select

TWO_MAPS = "two different maps fit the ranges equally well; drive on, with more turns"


def search(
    guesses: Iterable[Guess],
    problem: Problem,
    prior: Prior,
    local: Initializer,
    progress: Progress = quiet,
) -> tuple[Guess, Fit, list[Ambiguity]]:
    """The best guess and its fit. It stops at one that explains all, or that two guesses reach."""
    tried: list[tuple[Guess, Fit]] = []

    def fits() -> Iterator[Fit]:
        for guess in guesses:
            progress(f"refining from {guess.method}")
            with suppress(NotObservable, np.linalg.LinAlgError):
                fit = converge(guess, problem, prior, guess.noise or local.first_noise)
                tried.append((guess, select(fit, [repairs])[0]))
                yield tried[-1][1]

    def restarts(best: Fit) -> Iterator[Proposal]:
        while (
            not explains_all(best, local) and not confirmed(best) and (rival := next(rivals, None))
        ):
            yield Proposal(lambda fit=rival: fit, doubt=TWO_MAPS)  # type: ignore[misc]

    def confirmed(best: Fit) -> bool:
        return any(fit is not best and differences(fit, best)[0] < 0.7 for _, fit in tried)

    rivals = fits()
    if not (first := next(rivals, None)):
        raise NotObservable(TOO_STILL)
    best, ambiguities = select(first, [restarts])
    return next(guess for guess, fit in tried if fit is best), best, ambiguities


def converge(guess: Guess, problem: Problem, prior: Prior, noise: Noise) -> Fit:
    """The nearest optimum, with each beacon at its best place and the calibration that it needs."""
    start = start_from(guess, problem, prior, noise)
    coarse = guess.noise is None  # an earlier solve is near enough for the narrow loss
    if coarse:
        noise = replace(
            noise, range=max(noise.total, robust_deviation(start.ranges.residual)), multipath=0
        )
    return select(optimize(start, noise, coarse), [better_places, freed_terms])[0]


def resumed(fit: Fit) -> Guess:
    estimate = fit.estimate
    return Guess("the last fit", estimate.trajectory, anchored=True, parameters=estimate.parameters)


def repairs(fit: Fit) -> Iterator[Proposal]:
    if path := relocalized_stretches(fit):
        guess, estimate = replace(resumed(fit), trajectory=path), fit.estimate
        yield Proposal(lambda: converge(guess, estimate.problem, estimate.prior, fit.noise))
