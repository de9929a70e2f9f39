"""Refine a discrete spectral model by expectation-maximization (Baum-Welch).

EM from a random start finds poor local optima. The spectral estimate is a good start, once it is
written in a basis in which its entries are nearly probabilities.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel

CHUNK = 100
MAX_STEPS = 300_000
ROUNDS, ITERATIONS = 12, 8  # the held-out score is checked after each round
OVER_RELAXATION = 1.6  # the factor on each EM step, in log space, to speed up convergence
PRIOR_COUNT = 0.01
PRIOR_EPISODES = 3.0  # pseudo-counts that shrink the initial belief to the mean state


def refine_by_em(
    spectral: LinearModel,
    states: Array,
    experience: Experience,
    symbols: Array,
    rewards: Array,
    validation_score: Callable[[LinearModel], float],
    progress: Progress,
) -> LinearModel:
    """Run EM with early stopping, and return the model with the best validation score."""
    operators = _stochastic_operators(spectral, states)
    size = operators.shape[-1]
    e_step = _ForwardBackward(experience[:MAX_STEPS], symbols, operators.shape)
    start = prior_state = np.full(size, 1 / size)
    models: list[tuple[float, LinearModel]] = []
    for number in range(ROUNDS):
        progress(f"polishing, round {number + 1}")
        for iteration in range(ITERATIONS):
            counts, starts = e_step.expected_counts(operators, start, prior_state)
            prior_state = counts.sum(axis=(0, 1, 2)) / counts.sum()
            start = (starts + PRIOR_EPISODES * prior_state) / (starts.sum() + PRIOR_EPISODES)
            updated = _normalized(counts + PRIOR_COUNT / size / operators.shape[1])
            if 0 < iteration < ITERATIONS - 1:
                updated = _normalized(updated * (updated / operators) ** (OVER_RELAXATION - 1))
            operators = updated
        model = LinearModel.dense(start, np.ones(size), operators, rewards, prior_state)
        models.append((validation_score(model), model))
        if len(models) > 2 and models[-1][0] < models[-3][0] + 1e-4:
            break
    return max(models, key=lambda scored: scored[0])[1]


def _stochastic_operators(spectral: LinearModel, states: Array) -> Array:
    """Non-negative operators (A, O, 2d, 2d) to start EM from.

    The basis is d anchor states, which approximate the vertices of the belief simplex.
    """
    size = len(spectral.initial)
    residuals = states.copy()
    anchors = []
    for _ in range(size):  # successive projection algorithm (SPA)
        anchors.append(int(np.argmax((residuals**2).sum(axis=1))))
        axis = residuals[anchors[-1]] / max(float(np.linalg.norm(residuals[anchors[-1]])), 1e-300)
        residuals = residuals - np.outer(residuals @ axis, axis)
    basis = states[anchors].T
    operators = np.asarray(spectral.operators).reshape(spectral.actions, -1, size, size)
    operators = np.maximum(np.linalg.pinv(basis) @ operators @ basis, 0)
    # Split each state in two, with noise to break the symmetry, so that EM can recover states
    # whose singular values were below the noise.
    split_states = np.tile(operators + 0.05 * operators.mean(), (2, 2))
    return _normalized(
        split_states * np.random.default_rng(0).uniform(0.5, 1.5, split_states.shape)
    )


def _normalized(operators: Array) -> Array:
    return operators / operators.sum(axis=(1, 2), keepdims=True)


class _ForwardBackward:
    """The forward-backward pass, on all chunks of the experience at once."""

    def __init__(self, experience: Experience, symbols: Array, shape: tuple[int, ...]) -> None:
        steps, self._size = experience.chunks(CHUNK), shape[-1]
        steps = steps[np.argsort((steps < 0).sum(axis=1), kind="stable")]  # the longest first
        self._starts_episode = experience.episode_starts[steps[:, 0]]
        # A sparse row holds a chunk's state in the columns of its action and symbol. One product
        # then applies each chunk's own operator.
        size, self._selectors = self._size, []
        for column in steps.T:
            now = column[column >= 0]
            pairs = experience.actions[now] * shape[1] + symbols[now]
            cells = (pairs[:, None] * size + np.arange(size)).ravel()
            layout = np.ones(len(cells), np.float32), cells, np.arange(len(now) + 1) * size
            self._selectors.append(
                sparse.csr_matrix(layout, (len(now), shape[0] * shape[1] * size))
            )

    def expected_counts(
        self, operators: Array, start: Array, prior_state: Array
    ) -> tuple[Array, Array]:
        """Expected counts of each operator's entries, and of the states that episodes start in."""
        size = self._size
        forward = np.ascontiguousarray(operators.swapaxes(2, 3), np.float32).reshape(-1, size)
        backward = operators.astype(np.float32).reshape(-1, size)
        state = np.where(self._starts_episode[:, None], start, prior_state).astype(np.float32)
        states, scales = [], []
        for selector in self._selectors:
            states.append(state[: selector.shape[0]])
            selector.data = states[-1].ravel()
            state = selector @ forward
            scales.append(state.sum(axis=1, keepdims=True) + 1e-30)
            state /= scales[-1]

        beta = np.ones_like(states[0])
        counts = np.zeros(backward.shape)
        for selector, state, scale in [*zip(self._selectors, states, scales, strict=True)][::-1]:
            selector.data = (beta[: len(state)] / scale).ravel()
            counts += selector.T @ state
            beta[: len(state)] = selector @ backward
        first = (states[0] * beta)[self._starts_episode].sum(axis=0).astype(float)
        return counts.reshape(operators.shape) * operators, first
