"""Try one initial guess after another, until a fit leaves nothing to explain."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.slam.batch.gauss_newton import Fit, optimize
from spectral_slam_ros.slam.batch.problem import Problem
from spectral_slam_ros.slam.batch.start import start_from
from spectral_slam_ros.slam.init.guess import Guess, Guesses
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.losses import robust_deviation
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.selection.calibration import freed_terms
from spectral_slam_ros.slam.selection.observability import explains_all
from spectral_slam_ros.slam.selection.repair import relocalized_stretches
from spectral_slam_ros.slam.selection.select import (
    Ambiguity,
    Proposal,
    differences,
    left_open,
    log_bayes_factor,
    select,
)

SAME = 0.7  # range deviations between two fits that have reached one optimum
TWO_MAPS = "two different maps fit the ranges equally well; drive on, with more turns"
SINGULAR = "the log leaves the map undetermined; drive on, with more turns"


def search(
    guesses: Iterable[Guess],
    problem: Problem,
    prior: Prior,
    initializer: Guesses,
    progress: Progress = quiet,
) -> tuple[Guess, Fit, list[Ambiguity]]:
    """The best guess and its fit. It stops at one that explains all, or that two guesses reach."""
    best: tuple[Guess, Fit] | None = None
    ambiguities: list[Ambiguity] = []
    reached: list[tuple[Fit, Fit]] = []  # each guess's nearest optimum, and what that led on to
    for guess in _until_refused(guesses, failures := [NotObservable(SINGULAR)]):
        progress(f"refining from {guess.method}")
        try:
            near = _descend(guess, problem, prior, guess.noise or initializer.first_noise)
            known = (outcome for earlier, outcome in reached if _coincide(near, earlier))
            fit = next(known, None) or select(select(near, [freed_terms])[0], [repairs])[0]
        except (NotObservable, np.linalg.LinAlgError) as error:
            failures += [error] if isinstance(error, NotObservable) else []
            if guess.only:
                break
            continue
        reached.append((near, fit))
        confirmed = best is not None and differences(fit, best[1])[0] < SAME
        if best is None or (gain := log_bayes_factor(fit, best[1])) > MARGIN:
            best, ambiguities = (guess, fit), []
        elif gain > 0 and not prior.vehicle.has_odometry and not best[0].noise:
            # Such a tie only widens the covariance, so the better fit had best be its centre.
            ambiguities += left_open(TWO_MAPS, None, best[1], fit, -gain)
            best = guess, fit
        else:
            ambiguities += left_open(TWO_MAPS, None, fit, best[1], gain)
        if confirmed or guess.only or explains_all(best[1], initializer):
            break
    if best is None:
        raise failures[-1]
    return *best, ambiguities


def _until_refused(guesses: Iterable[Guess], failures: list[NotObservable]) -> Iterator[Guess]:
    try:
        yield from guesses
    except NotObservable as error:
        failures.append(error)


def converge(guess: Guess, problem: Problem, prior: Prior, noise: Noise) -> Fit:
    """The nearest optimum, with the calibration that it needs."""
    return select(_descend(guess, problem, prior, noise), [freed_terms])[0]


def _descend(guess: Guess, problem: Problem, prior: Prior, noise: Noise) -> Fit:
    start = start_from(guess, problem, prior, noise)
    coarse = guess.noise is None  # an earlier solve is near enough for the narrow loss
    if coarse:
        level = max(noise.total, robust_deviation(start.ranges.residual))
        noise = replace(noise, range=level, multipath=0.0)
    return optimize(start, noise, coarse)


def _coincide(one: Fit, other: Fit) -> bool:
    path, beacons = differences(one, other)
    return max(path, *beacons) < SAME and abs(log_bayes_factor(one, other)) < MARGIN


def resumed(fit: Fit) -> Guess:
    estimate = fit.estimate
    return Guess("the last fit", estimate.trajectory, anchored=True, parameters=estimate.parameters)


def repairs(fit: Fit) -> Iterator[Proposal]:
    if path := relocalized_stretches(fit):
        guess, estimate = replace(resumed(fit), trajectory=path), fit.estimate
        yield Proposal(lambda: converge(guess, estimate.problem, estimate.prior, fit.noise))
