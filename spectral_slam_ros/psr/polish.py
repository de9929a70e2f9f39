"""A likelihood polish for a discrete spectral model.

Expectation-maximization from a random start finds poor optima. The spectral answer gives it a
good start, once it is written in a basis in which its entries are nearly probabilities.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel

CHUNK = 100
MOST_STEPS = 300_000
ROUNDS, ITERATIONS = 12, 8  # the held-out score is checked after each round
OVERSHOOT = 1.6  # each step of EM is too short, and points the same way as the last
PRIOR_COUNT = 0.01
PRIOR_EPISODES = 3.0  # imagined to start anywhere, so that one run's start is a hint, not a rule


def polish(
    spectral: LinearModel,
    states: Array,
    experience: Experience,
    symbols: Array,
    rewards: Array,
    judge: Callable[[LinearModel], float],
    progress: Progress,
) -> LinearModel:
    """The model with non-negative operators that `judge` likes best along the way."""
    operators = _probabilistic(spectral, states)
    size = operators.shape[-1]
    counter = _Counter(experience[:MOST_STEPS], symbols, operators.shape)
    start = anywhere = np.full(size, 1 / size)
    models: list[tuple[float, LinearModel]] = []
    for number in range(ROUNDS):
        progress(f"polishing, round {number + 1}")
        for iteration in range(ITERATIONS):
            counts, starts = counter.expected(operators, start, anywhere)
            anywhere = counts.sum(axis=(0, 1, 2)) / counts.sum()
            start = (starts + PRIOR_EPISODES * anywhere) / (starts.sum() + PRIOR_EPISODES)
            better = _normalized(counts + PRIOR_COUNT / size / operators.shape[1])
            if 0 < iteration < ITERATIONS - 1:
                better = _normalized(better * (better / operators) ** (OVERSHOOT - 1))
            operators = better
        model = LinearModel.dense(start, np.ones(size), operators, rewards, anywhere)
        models.append((judge(model), model))
        if len(models) > 2 and models[-1][0] < models[-3][0] + 1e-4:
            break
    return max(models, key=lambda scored: scored[0])[1]


def _probabilistic(spectral: LinearModel, states: Array) -> Array:
    """Operators (A, O, 2d, 2d) over twin copies of the most extreme states."""
    size = len(spectral.initial)
    rest = states.copy()
    anchors = []
    for _ in range(size):  # successive projection
        anchors.append(int(np.argmax((rest**2).sum(axis=1))))
        axis = rest[anchors[-1]] / max(float(np.linalg.norm(rest[anchors[-1]])), 1e-300)
        rest = rest - np.outer(rest @ axis, axis)
    basis = states[anchors].T
    operators = np.asarray(spectral.operators).reshape(spectral.actions, -1, size, size)
    operators = np.maximum(np.linalg.pinv(basis) @ operators @ basis, 0)
    # The twins can part, which makes room for states that were too faint for the SVD.
    twins = np.tile(operators + 0.05 * operators.mean(), (2, 2))
    return _normalized(twins * np.random.default_rng(0).uniform(0.5, 1.5, twins.shape))


def _normalized(operators: Array) -> Array:
    return operators / operators.sum(axis=(1, 2), keepdims=True)


class _Counter:
    """The forward-backward pass, on all chunks of the experience at once."""

    def __init__(self, experience: Experience, symbols: Array, shape: tuple[int, ...]) -> None:
        steps, self._size = experience.chunks(CHUNK), shape[-1]
        steps = steps[np.argsort((steps < 0).sum(axis=1), kind="stable")]  # the longest first
        self._fresh = experience.episode_starts[steps[:, 0]]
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

    def expected(self, operators: Array, start: Array, anywhere: Array) -> tuple[Array, Array]:
        """Expected counts of each operator's entries, and of the states that episodes start in."""
        size = self._size
        forward = np.ascontiguousarray(operators.swapaxes(2, 3), np.float32).reshape(-1, size)
        backward = operators.astype(np.float32).reshape(-1, size)
        state = np.where(self._fresh[:, None], start, anywhere).astype(np.float32)
        states, chances = [], []
        for selector in self._selectors:
            states.append(state[: selector.shape[0]])
            selector.data = states[-1].ravel()
            state = selector @ forward
            chances.append(state.sum(axis=1, keepdims=True) + 1e-30)
            state /= chances[-1]

        future = np.ones_like(states[0])
        counts = np.zeros(backward.shape)
        for selector, state, chance in [*zip(self._selectors, states, chances, strict=True)][::-1]:
            selector.data = (future[: len(state)] / chance).ravel()
            counts += selector.T @ state
            future[: len(state)] = selector @ backward
        first = (states[0] * future)[self._fresh].sum(axis=0).astype(float)
        return counts.reshape(operators.shape) * operators, first
