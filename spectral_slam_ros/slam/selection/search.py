"""Try the starts in turn until one fit leaves nothing to explain."""

from collections.abc import Iterable

import numpy as np

from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import Motion, square
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.init.spectral import Start, Starts
from spectral_slam_ros.slam.models.noise import OUTLIER, SLIP, range_cost
from spectral_slam_ros.slam.selection.placement import TOO_STILL, Fitter
from spectral_slam_ros.slam.selection.repair import repaired


def best_fit(
    fitter: Fitter, starts: Iterable[Start], local: Starts, progress: Progress
) -> tuple[Start, Fit]:
    """Stop at a fit that is as good as the local fits were, or when two starts find one optimum."""
    best: tuple[Start, Fit] | None = None
    for start in starts:
        progress(f"refining from {start.method}")
        try:
            fit = fitter.fit(start, start.noise or local.first_noise)
            if second := repaired(fit):
                refit = fitter.fit(second, fit.noise)
                fit = refit if _better(refit, fit) else fit
        except (NotObservable, np.linalg.LinAlgError):
            continue
        confirmed = best is not None and _same_optimum(fit, best[1])
        if best is None or _better(fit, best[1]):
            best = start, fit
        if confirmed or explains_all(best[1], local):
            break
    if best is None:
        raise NotObservable(TOO_STILL)
    return best


def explains_all(fit: Fit, local: Starts) -> bool:
    estimate = fit.estimate
    ranges, odometry = estimate.squared_errors(fit.noise)
    return bool(
        fit.noise.range < 1.15 * local.noise
        and (ranges < (OUTLIER + 1) ** 2).sum() > 0.95 * len(local.readings)
        and estimate.misfits_in_a_row(fit.noise) <= 0.001 * len(ranges)
        and (odometry > SLIP).mean() < 1e-4
    )


def _same_optimum(one: Fit, other: Fit) -> bool:
    path, other_path = one.estimate.keys.xy, other.estimate.keys.xy
    apart = square(Motion.fit(path, other_path)(path) - other_path).mean()
    return bool(apart < min(one.noise.range, other.noise.range) ** 2)


def _better(one: Fit, other: Fit) -> bool:
    """Each is judged at both fits' noise levels, since a bad fit hides behind loose ones."""
    costs = [sum(fit.estimate.cost(by.noise) for by in (one, other)) / 2 for fit in (one, other)]
    extra = len(one.estimate.graph.readings) - len(other.estimate.graph.readings)
    return bool(costs[0] < costs[1] + extra * range_cost(np.inf))
