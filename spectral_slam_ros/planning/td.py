"""Temporal-difference learning of a value function that is linear in features (chapter 9).

Each method takes moments and returns the weights. The first feature should be a constant.
"""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import moment, ridged
from spectral_slam_ros.linalg.svd import leading_directions

RIDGE = 1e-6


@dataclass(frozen=True)
class Moments:
    """Cross-moments E[. h^T] with the history features h, which serve as instruments."""

    history: Array  # (H, H)
    next_history: Array  # (H, H), discounted
    reward: Array  # (H,)
    future: Array  # (F, H)
    next_future: Array  # (F, H), discounted

    @staticmethod
    def of(
        history: Array,
        next_history: Array,
        rewards: Array,
        future: Array,
        next_future: Array,
        discount: float,
    ) -> "Moments":
        pairs = history, next_history, rewards, future, next_future
        hh, next_hh, rh, fh, next_fh = (moment(values, history) for values in pairs)
        return Moments(hh, discount * next_hh, rh, fh, discount * next_fh)

    @staticmethod
    def mean(parts: list["Moments"], counts: list[int]) -> "Moments":
        """Pool the moments of batches of the given sizes."""
        each = zip(*(vars(part).values() for part in parts), strict=True)
        return Moments(*(np.average(values, axis=0, weights=counts) for values in each))


def lstd(moments: Moments, ridge: float = RIDGE) -> Array:
    """Least-squares TD on all the features (9.2.1)."""
    bellman = ridged(moments.history, ridge) - moments.next_history
    return np.linalg.solve(bellman.T, moments.reward)


def pstd(moments: Moments, rank: int, ridge: float = RIDGE) -> Array:
    """LSTD on the few combinations of features that best predict the future (Eq. 9.14)."""
    compress, _ = _compression(moments, rank, ridge)
    return _solve_compressed(compress, compress @ (moments.history - moments.next_history), moments)


def pstd2(moments: Moments, rank: int, ridge: float = RIDGE) -> Array:
    """The same, with the next state read off the shifted future, not the next history (9.3.5)."""
    compress, axes = _compression(moments, rank, ridge)
    return _solve_compressed(compress, axes.T @ (moments.future - moments.next_future), moments)


def lars_td(moments: Moments, max_features: int) -> Array:
    """Kolter and Ng's LARS-TD: follow the L1 path of the TD fixed point to `max_features`."""
    scale = np.sqrt(np.maximum(moments.history.diagonal(), 1e-300))
    system = (ridged(moments.history, RIDGE) - moments.next_history).T / scale / scale[:, None]
    weights = np.zeros(len(scale))
    residual = moments.reward / scale
    active = [int(np.argmax(abs(residual)))]
    penalty = abs(residual).max()
    for _ in range(20 * max_features):
        block, signs = system[np.ix_(active, active)], np.sign(residual[active])
        direction = np.linalg.lstsq(block, signs, rcond=None)[0]
        change = system[:, active] @ direction
        with np.errstate(divide="ignore", invalid="ignore"):
            entry_steps = np.stack(
                [(residual - penalty) / (change - 1), (residual + penalty) / (change + 1)]
            )
            exit_steps = -weights[active] / direction
        entry_steps[:, active] = np.inf
        entry_steps, exit_steps = (
            np.where(steps > 1e-12 * penalty, steps, np.inf) for steps in (entry_steps, exit_steps)
        )
        step = min(entry_steps.min(), exit_steps.min(), penalty)
        weights[active] += step * direction
        residual, penalty = residual - step * change, penalty - step
        if step == exit_steps.min() and len(active) > 1:
            weights[active.pop(int(np.argmin(exit_steps)))] = 0
        elif penalty <= 0 or len(active) >= max_features:
            break
        else:
            active.append(int(np.argmin(entry_steps.min(axis=0))))
    return weights / scale


def _compression(moments: Moments, rank: int, ridge: float) -> tuple[Array, Array]:
    """Reduced-rank regression from histories to futures (Eqs. 9.7 to 9.10)."""
    root = np.linalg.cholesky(ridged(moments.history, ridge))
    weighted = np.linalg.solve(root, moments.future.T).T
    axes = leading_directions(weighted, rank)[0]
    return np.linalg.solve(root.T, weighted.T @ axes).T, axes


def _solve_compressed(compress: Array, bellman: Array, moments: Moments) -> Array:
    """Solve the Bellman equation on the compressed features, and map the weights back.

    The thesis uses a pseudo-inverse, which depends on the features' scaling; a projection does not.
    """
    weights = np.linalg.lstsq((bellman @ compress.T).T, compress @ moments.reward, rcond=None)[0]
    return compress.T @ weights
