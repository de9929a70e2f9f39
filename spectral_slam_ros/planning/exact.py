"""Exact value iteration by incremental pruning (Eqs. 8.5 to 8.8), for small problems."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import linprog

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.backup import AlphaVectors, bellman_backup, blind_policy_bound
from spectral_slam_ros.psr.linear import LinearModel

MAX_STATES = 100
MAX_ENTRIES = 20_000_000  # in one cross-sum
TOLERANCE = 1e-7  # of the range of values


def value_iteration(
    model: LinearModel, check_deadline: Callable[[], None], start: AlphaVectors | None = None
) -> Iterator[AlphaVectors]:
    """The value function after each step, until it stops changing."""
    if model.signed or len(model.initial) > MAX_STATES:
        raise InputError(
            f"exact planning needs states that are probabilities, {MAX_STATES} at most; use perseus"
        )
    size = len(model.initial)
    tolerance = TOLERANCE * float(np.ptp(model.value_range))
    beliefs = np.random.default_rng(0).dirichlet(np.full(size, 0.5), 500)
    sample_beliefs = np.vstack([np.eye(size), model.initial, beliefs])
    vectors = start or blind_policy_bound(model)

    def pruned(weights: Array) -> Array:
        return weights[prune(weights, sample_beliefs, tolerance, check_deadline)]

    while True:
        yield vectors
        parts = []
        for action in range(model.actions):
            cross_sum = model.rewards[action][None]
            for symbol in range(len(model.support)):
                projected = pruned(_projections(model, vectors, action, symbol))
                if cross_sum.size * len(projected) > MAX_ENTRIES:
                    return
                cross_sum = pruned((cross_sum[:, None] + projected).reshape(-1, size))
            parts.append(AlphaVectors(cross_sum, np.full(len(cross_sum), action)))
        before, union = vectors, AlphaVectors.concatenate(parts)
        vectors = union[prune(union.weights, sample_beliefs, tolerance, check_deadline)]
        new, old = ((sample_beliefs @ v.weights.T).max(axis=1) for v in (vectors, before))
        if abs(new - old).max() <= tolerance:
            yield vectors
            return


def _projections(model: LinearModel, vectors: AlphaVectors, action: int, symbol: int) -> Array:
    """Eq. 8.5: discount * M_ao^T alpha, as a backup with a zero child for every other o."""
    count = len(vectors)
    weights = np.pad(vectors.weights, ((0, 1), (0, 0)))
    children = np.full((count, len(model.support)), count)
    children[:, symbol] = np.arange(count)
    return bellman_backup(model, weights, np.full(count, action), children) - model.rewards[action]


def prune(
    weights: Array, sample_beliefs: Array, tolerance: float, check_deadline: Callable[[], None]
) -> list[int]:
    """Indices of the undominated alpha vectors (Lark's filter).

    Sample beliefs find most of them, and a linear program tests each of the rest for a witness.
    """
    kept = np.unique(np.argmax(sample_beliefs @ weights.T, axis=1)).tolist()
    candidates = np.setdiff1d(np.arange(len(weights)), kept)
    while len(candidates):
        check_deadline()
        gaps = weights[kept] - weights[candidates[0]]
        belief = None if (gaps >= -tolerance).all(axis=1).any() else _witness(gaps, tolerance)
        if belief is not None:
            kept.append(int(candidates[np.argmax(weights[candidates] @ belief)]))
        candidates = candidates[1:] if belief is None else candidates[candidates != kept[-1]]
    return kept


def _witness(gaps: Array, tolerance: float) -> Array | None:
    """A belief at which every gap is negative, if there is one."""
    size = gaps.shape[1]
    result = linprog(
        np.append(np.zeros(size), -1),
        A_ub=np.column_stack([gaps, np.ones(len(gaps))]),
        b_ub=np.zeros(len(gaps)),
        A_eq=[np.append(np.ones(size), 0)],
        b_eq=[1],
        bounds=[(0, None)] * size + [(None, None)],
        method="highs",
    )
    return result.x[:-1] if result.success and result.x[-1] > tolerance else None
