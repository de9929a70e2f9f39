"""Try the starts in turn until one fit leaves nothing to explain."""

from collections.abc import Callable, Iterable
from dataclasses import astuple

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.slam.fitting import TOO_STILL, Fitter
from spectral_slam_ros.slam.geometry import Motion, square
from spectral_slam_ros.slam.noise import OUTLIER, SLIP, Noise, range_cost
from spectral_slam_ros.slam.refinement import Fit
from spectral_slam_ros.slam.starts import Start, Starts

Progress = Callable[[str], object]


def best_fit(
    fitter: Fitter, starts: Iterable[Start], local: Starts, progress: Progress
) -> tuple[Start, Fit]:
    """Stop at a fit that is as good as the local fits were, or when two starts find one optimum."""
    best: tuple[Start, Fit] | None = None
    for start in starts:
        progress(f"refining from {start.method}")
        try:
            fit = fitter.fit(start, start.noise or local.first_noise)
        except (NotObservable, np.linalg.LinAlgError):
            continue
        confirmed = best is not None and _same_optimum(fit, best[1])
        if best is None or _better(fit, best[1]):
            best = start, fit
        if confirmed or _explains_all(best[1], local):
            break
    if best is None:
        raise NotObservable(TOO_STILL)
    return best


def _explains_all(fit: Fit, local: Starts) -> bool:
    estimate = fit.estimate
    ranges, odometry = estimate.squared_errors(fit.noise)
    # Outliers come singly. Three in a row from one beacon may be a stretch of path gone wrong.
    misfit = ranges[estimate.graph.readings.beacon_order()] > (OUTLIER + 1) ** 2
    in_a_row = (misfit[:-2] & misfit[1:-1] & misfit[2:]).mean()
    return bool(
        fit.noise.range < 1.15 * local.noise
        and (~misfit).sum() > 0.95 * len(local.readings)
        and in_a_row < 0.001 + 2 * misfit.mean() ** 3
        and odometry.max() < SLIP
    )


def _same_optimum(one: Fit, other: Fit) -> bool:
    path, other_path = one.estimate.keys.xy, other.estimate.keys.xy
    apart = square(Motion.fit(path, other_path)(path) - other_path).mean()
    return bool(apart < min(one.noise.range, other.noise.range) ** 2)


def _better(one: Fit, other: Fit) -> bool:
    """Judged at the tighter noise levels, since a bad fit hides behind loose ones."""
    noise = Noise(*map(min, astuple(one.noise), astuple(other.noise)))
    extra = len(one.estimate.graph.readings) - len(other.estimate.graph.readings)
    return bool(one.estimate.cost(noise) < other.estimate.cost(noise) + extra * range_cost(np.inf))
