"""Exact value iteration by incremental pruning (Eqs. 8.5 to 8.8), for small problems."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import linprog

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.backup import Vectors, blind, look_ahead
from spectral_slam_ros.psr.linear import LinearModel

MOST_STATES = 100
MOST_CELLS = 20_000_000  # of one cross-sum
TOLERANCE = 1e-7  # of the range of values


def value_iteration(
    model: LinearModel, check: Callable[[], None], start: Vectors | None = None
) -> Iterator[Vectors]:
    """The value function after each step, until it stops changing."""
    if model.signed or len(model.initial) > MOST_STATES:
        raise InputError(
            f"exact planning needs states that are probabilities, {MOST_STATES} at most; "
            "use perseus"
        )
    size = len(model.initial)
    tolerance = TOLERANCE * float(np.ptp(model.value_range))
    beliefs = np.random.default_rng(0).dirichlet(np.full(size, 0.5), 500)
    probes = np.vstack([np.eye(size), model.initial, beliefs])
    vectors = start or blind(model)

    def pruned(weights: Array) -> Array:
        return weights[prune(weights, probes, tolerance, check)]

    while True:
        yield vectors
        parts = []
        for action in range(model.actions):
            total = model.rewards[action][None]
            for symbol in range(len(model.support)):
                share = pruned(_projections(model, vectors, action, symbol))
                if total.size * len(share) > MOST_CELLS:
                    return
                total = pruned((total[:, None] + share).reshape(-1, size))
            parts.append(Vectors(total, np.full(len(total), action)))
        before, every = vectors, Vectors.joined(parts)
        vectors = every[prune(every.weights, probes, tolerance, check)]
        change = (probes @ vectors.weights.T).max(axis=1) - (probes @ before.weights.T).max(axis=1)
        if abs(change).max() <= tolerance:
            yield vectors
            return


def _projections(model: LinearModel, vectors: Vectors, action: int, symbol: int) -> Array:
    """Eq. 8.5: the shared look-ahead, with a vector of zeros after every other observation."""
    count = len(vectors)
    weights = np.pad(vectors.weights, ((0, 1), (0, 0)))
    links = np.full((count, len(model.support)), count)
    links[:, symbol] = np.arange(count)
    return look_ahead(model, weights, np.full(count, action), links) - model.rewards[action]


def prune(weights: Array, probes: Array, tolerance: float, check: Callable[[], None]) -> list[int]:
    """The vectors that are the best at some belief. Probes find most; linear programs, the rest."""
    kept = np.unique(np.argmax(probes @ weights.T, axis=1)).tolist()
    waiting = np.setdiff1d(np.arange(len(weights)), kept)
    while len(waiting):
        check()
        gaps = weights[kept] - weights[waiting[0]]
        belief = None if (gaps >= -tolerance).all(axis=1).any() else _witness(gaps, tolerance)
        if belief is not None:
            kept.append(int(waiting[np.argmax(weights[waiting] @ belief)]))
        waiting = waiting[1:] if belief is None else waiting[waiting != kept[-1]]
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
