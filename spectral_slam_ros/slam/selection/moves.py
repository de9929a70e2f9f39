"""Proposals for a beacon whose ranges change for good: somebody moved it, or blocked it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.linalg import small
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.batch.problem import SAMPLE, Problem
from spectral_slam_ros.slam.batch.start import FEWEST_RANGES
from spectral_slam_ros.slam.init.multilateration import NLOS_SKEW, multilaterate
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.losses import OUTLIER, RANGE_LOSS
from spectral_slam_ros.slam.models.noise import CORRELATION_LENGTH
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, distances, slant_range
from spectral_slam_ros.slam.selection.nlos import blocking
from spectral_slam_ros.slam.selection.search import converge, resumed
from spectral_slam_ros.slam.selection.select import Proposal, fit_dispersion

MOVED_FOR = 30.0  # seconds of disagreement; a blocked line of sight is usually shorter


def moves(fit: Fit) -> Iterator[Proposal]:
    """The likeliest change points first."""
    for _, before, after in sorted(_change_points(fit), key=lambda change: -change[0]):
        if not _depends_on_place(fit, before, after) and (
            rival := _explanation(fit, before, after)
        ):
            refit = partial(converge, resumed(fit), *rival, fit.noise)
            yield Proposal(refit, at_most=_most_gain(fit, np.append(before, after)))


def _most_gain(fit: Fit, own: Array) -> float:
    """If a beacon's ranges came to fit as the typical one does, and the rest gained as much."""
    estimate = fit.estimate
    costs = estimate.range_loss(False).cost(estimate.range_errors(fit.noise))
    excess = np.maximum(costs[own] - 4 * np.median(costs), 0)
    return float(excess @ estimate.problem.shares(fit.noise)[own]) / fit_dispersion(fit)


def _change_points(fit: Fit) -> Iterator[tuple[float, Array, Array]]:
    """For each suspect: a log Bayes factor, and its ranges before and after the change.

    This is a score test for a shift of the beacon at every time (Andrews, 1993).
    """
    estimate, ranges = fit.estimate, fit.estimate.problem.ranges
    errors = estimate.ranges.residual / np.sqrt(fit.noise.variance(ranges))
    errors = np.clip(errors, -2 * OUTLIER, 2 * OUTLIER)
    sights = np.array(dict(estimate.ranges.jacobian.parameters)[BEACONS])
    order, typical = ranges.beacon_order(), float(np.mean(errors**2))
    for beacon, run in Runs(ranges.beacon[order]):
        own = order[run]
        times, error = ranges.time[own], errors[own]
        # It is worth testing only a beacon that fits far worse than the rest at one end.
        surplus = error**2 - 2 * typical
        if max(surplus.cumsum().max(), surplus[::-1].cumsum().max()) < 4 * MARGIN * typical:
            continue
        gains = _explained(sights[:, own[::-1]], error[::-1])[::-1]
        # Among few anchors, which of them was out of place all along is for `survey` to say.
        from_start = estimate.prior.known[beacon] and estimate.anchors.shape[1] >= 6
        if not from_start:  # then one place would do, if both parts agreed on it
            gains = gains + _explained(sights[:, own], error) - gains[0]
        gains *= (times < times[-1] - MOVED_FOR) & (from_start | (times > times[0] + MOVED_FOR))
        if (gain := gains.max() / 2 / typical) > MARGIN:
            yield gain, own[: np.argmax(gains)], own[np.argmax(gains) :]


def _explained(sights: Array, errors: Array) -> Array:
    """For each count of leading ranges, how much of their squared error one shift explains."""
    running = partial(np.cumsum, axis=-1)
    information, gradient = small.normal_equations(sights, np.ones(len(errors)), errors, running)
    return (small.solve(information, gradient[:, None])[:, 0] * gradient).sum(axis=0)


def _depends_on_place(fit: Fit, before: Array, after: Array) -> bool:
    """Whether the beacon reads the same wherever the robot has come back to, as behind a wall."""
    if not len(before):
        return False
    before, after = (own[:: len(own) // SAMPLE + 1] for own in (before, after))
    (then, _), (now, lengths) = _seen_from(fit, before), _seen_from(fit, after)
    apart = norm(now[:, :, None] - then[:, None])
    revisits = apart.min(axis=1) < CORRELATION_LENGTH / 2 * lengths
    residuals = fit.estimate.ranges.residual
    changes = (residuals[after] - residuals[before[apart.argmin(axis=1)]])[revisits]
    return len(changes) >= FEWEST_RANGES and np.mean(abs(changes) < 2 * fit.noise.total) > 0.5


def _explanation(fit: Fit, before: Array, after: Array) -> tuple[Problem, Prior] | None:
    """Moved, if one new place clearly explains the later ranges best; else blocked, if long."""
    estimate, noise, problem = fit.estimate, fit.noise, fit.estimate.problem
    beacon = int(problem.ranges.beacon[after[0]])
    former, earlier = _placed(fit, before) if len(before) else (None, np.empty(0))
    if former is None or estimate.prior.known[beacon]:
        former = estimate.parameters[BEACONS][:, beacon]
    present, as_moved = _placed(fit, after)
    as_blocked, limit = _residuals(fit, after, former), OUTLIER * noise.total
    # If one place has a share of the other side's ranges, and the rest read long, that is a wall.
    for others in (as_blocked, _residuals(fit, before, present)):
        if len(others) and np.mean(others > limit) < 0.05 and np.mean(abs(others) < limit) > 0.2:
            return None
    excess = -np.median(as_blocked)
    costs = [
        RANGE_LOSS.cost((r / noise.total) ** 2).sum() / 2 for r in (as_moved, as_blocked + excess)
    ]
    if excess > limit and (costs[0] > costs[1] - MARGIN or estimate.prior.frozen):
        return blocking(fit, [after]), estimate.prior
    usual = np.median(abs(estimate.ranges.residual))
    fits = np.median(abs(as_moved)) < 1.5 * usual + noise.total / 4
    if not fits or norm(present - former) < limit or estimate.prior.frozen:
        return None
    moved = problem.moved | {beacon: float(problem.ranges.time[after[0]])}
    later = replace(problem.setting_aside(before, earlier, -2 * MARGIN), moved=moved)
    which = np.arange(len(problem.placed)) == beacon
    return later, estimate.prior.with_variance(BEACONS, np.inf, which)


def _placed(fit: Fit, own: Array) -> tuple[Array, Array]:
    """Where some ranges to one beacon put it, and their residuals then."""
    tags, lengths = _seen_from(fit, own)
    variance = fit.noise.total**2 + fit.estimate.problem.ranges.variance[own]
    place = multilaterate(Runs(np.zeros(len(own))), tags, lengths, variance, NLOS_SKEW).best[:, 0]
    return place, _residuals(fit, own, place)


def _residuals(fit: Fit, own: Array, place: Array) -> Array:
    tags, lengths = _seen_from(fit, own)
    return slant_range(tags - place[:, None]) - lengths


def _seen_from(fit: Fit, own: Array) -> tuple[Array, Array]:
    estimate, ranges = fit.estimate, fit.estimate.problem.ranges[own]
    tags = estimate.tags(ranges, *estimate.problem.attach(ranges))
    return tags, distances(estimate.parameters, ranges)
