"""The observable matrices of a discrete system (thesis 3.3), estimated from experience."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.experience import Experience

LONGEST_HISTORY = 4
MAX_HISTORIES = 1500
MAX_TESTS = 1500
MIN_EPISODES = 30  # to estimate the state that they start in


@dataclass(frozen=True)
class Moments:
    """Test 0 is the empty test, which always succeeds, so row 0 of `joint` is P_H."""

    joint: Array  # (tests, histories): P_TH of Eq. 3.7c
    shifted: sparse.csr_matrix  # (A * O * tests, histories): P_T,ao,H of Eq. 3.7d
    start: Array  # (tests,) test probabilities at the start of an episode
    actions: int


def estimate_moments(
    experience: Experience, symbols: Array, shape: tuple[int, int], length: int
) -> Moments:
    """With tests of up to `length` steps, for `shape` = (actions, symbols)."""
    pairs, pair_count = experience.actions * shape[1] + symbols, shape[0] * shape[1]
    steps = np.flatnonzero(experience.remaining >= length)
    history = _histories(experience, pairs, pair_count, 10 * shape[0] ** 2)[steps]
    history = np.unique(history, return_inverse=True)[1]

    # Sequences are numbered in base kinds + 1, with the first step as the lowest digit.
    base = pair_count + 1
    weight = np.ones(len(steps))
    context = history
    codes, weights = [np.zeros(len(steps), int)], [weight]
    for offset in range(length + 1):
        now = steps + offset
        actions, propensities = experience.actions[now], experience.action_probabilities[now]
        weight = _importance_weights(weight, context, actions, propensities, shape[0])
        context = np.unique(context * pair_count + pairs[now], return_inverse=True)[1]
        codes.append(codes[-1] + (pairs[now] + 1) * base**offset)
        weights.append(weight)

    tests, counts = np.unique(codes[:-1], return_counts=True)
    tests = np.sort(tests[np.argsort(-counts, kind="stable")[:MAX_TESTS]])

    def table(code: Array, weight: Array, block: Array, blocks: int) -> sparse.csr_matrix:
        row = np.minimum(np.searchsorted(tests, code), len(tests) - 1)
        cells = (block * len(tests) + row).ravel(), np.tile(history, len(code))
        values = (weight * (tests[row] == code)).ravel() / len(steps)
        return sparse.csr_matrix((values, cells), (blocks * len(tests), history.max() + 1))

    longer = np.array(codes[1:])
    joint = table(np.array(codes[:-1]), np.array(weights[:-1]), np.zeros(1, int), 1).toarray()
    shifted = table(longer // base, np.array(weights[1:]), longer % base - 1, pair_count)
    initial_histories = history[experience.episode_starts[steps]]
    start = (
        joint[:, np.unique(initial_histories)] if len(initial_histories) >= MIN_EPISODES else joint
    )
    return Moments(joint, shifted, start.sum(axis=1) / start[0].sum(), shape[0])


def _importance_weights(
    weight: Array, context: Array, actions: Array, propensities: Array, action_count: int
) -> Array:
    """Self-normalized importance weights, which undo the behaviour policy's choice of actions.

    Normalizing within each (context, action) removes the variance of the action counts. It also
    corrects a policy that depends on the context alone, even if its probabilities are not given.
    """
    raw, cell = weight / propensities, context * action_count + actions
    return raw * np.bincount(context, weight)[context] / np.bincount(cell, raw)[cell]


def _histories(experience: Experience, pairs: Array, pair_count: int, min_count: int) -> Array:
    """Partition histories by suffix: each step's longest one that occurs `min_count` times."""
    history = 1 * experience.episode_starts
    min_count = max(min_count, len(pairs) // MAX_HISTORIES // 3)
    growing = ~experience.episode_starts
    for back in range(1, LONGEST_HISTORY + 1):
        earlier = np.where(experience.timestep >= back, np.roll(pairs, back), pair_count)
        extended = history * (pair_count + 1) + earlier
        _, longer, counts = np.unique(extended, return_inverse=True, return_counts=True)
        growing &= (counts[longer] >= min_count) | (back == 1)
        history = np.where(growing, history.max() + 1 + longer, history)
    return history
