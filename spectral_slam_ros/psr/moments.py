"""The observable matrices of a discrete system (thesis 3.3), estimated from experience."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.experience import Experience

LONGEST_HISTORY = 4
MOST_HISTORIES = 1500
MOST_TESTS = 1500
ENOUGH_EPISODES = 30  # to estimate the state that they start in


@dataclass(frozen=True)
class Moments:
    """Test 0 is the empty test, which always succeeds, so row 0 of `joint` is P_H."""

    joint: Array  # (tests, histories): P_TH of Eq. 3.7c
    shifted: sparse.csr_matrix  # (A * O * tests, histories): P_T,ao,H of Eq. 3.7d
    start: Array  # (tests,) their probabilities at the start of an episode
    actions: int


def estimate_moments(
    experience: Experience, symbols: Array, shape: tuple[int, int], length: int
) -> Moments:
    """With tests of up to `length` steps, for `shape` = (actions, symbols)."""
    pairs, kinds = experience.actions * shape[1] + symbols, shape[0] * shape[1]
    steps = np.flatnonzero(experience.remaining >= length)
    history = _histories(experience, pairs, kinds, 10 * shape[0] ** 2)[steps]
    history = np.unique(history, return_inverse=True)[1]

    # Sequences are numbered in base kinds + 1, with the first step as the lowest digit.
    base = kinds + 1
    weight = np.ones(len(steps))
    context = history
    codes, weights = [np.zeros(len(steps), int)], [weight]
    for offset in range(length + 1):
        now = steps + offset
        actions, chances = experience.actions[now], experience.action_probabilities[now]
        weight = _reweighted(weight, context, actions, chances, shape[0])
        context = np.unique(context * kinds + pairs[now], return_inverse=True)[1]
        codes.append(codes[-1] + (pairs[now] + 1) * base**offset)
        weights.append(weight)

    tests, counts = np.unique(codes[:-1], return_counts=True)
    tests = np.sort(tests[np.argsort(-counts, kind="stable")[:MOST_TESTS]])

    def table(code: Array, weight: Array, block: Array, blocks: int) -> sparse.csr_matrix:
        row = np.minimum(np.searchsorted(tests, code), len(tests) - 1)
        cells = (block * len(tests) + row).ravel(), np.tile(history, len(code))
        values = (weight * (tests[row] == code)).ravel() / len(steps)
        return sparse.csr_matrix((values, cells), (blocks * len(tests), history.max() + 1))

    longer = np.array(codes[1:])
    joint = table(np.array(codes[:-1]), np.array(weights[:-1]), np.zeros(1, int), 1).toarray()
    shifted = table(longer // base, np.array(weights[1:]), longer % base - 1, kinds)
    fresh = history[experience.episode_starts[steps]]
    start = joint[:, np.unique(fresh)] if len(fresh) >= ENOUGH_EPISODES else joint
    return Moments(joint, shifted, start.sum(axis=1) / start[0].sum(), shape[0])


def _reweighted(
    weight: Array, context: Array, actions: Array, chances: Array, choices: int
) -> Array:
    """Importance weights, as if every action had been taken in every context.

    They are normalized within each context and action. That removes the noise of how often the
    action happened to be drawn, and corrects a policy that depends on the context alone even
    if its probabilities are not given.
    """
    raw, cell = weight / chances, context * choices + actions
    return raw * np.bincount(context, weight)[context] / np.bincount(cell, raw)[cell]


def _histories(experience: Experience, pairs: Array, kinds: int, least: int) -> Array:
    """A partition of the past: the longest run of latest steps that is common enough."""
    history = 1 * experience.episode_starts
    least = max(least, len(pairs) // MOST_HISTORIES // 3)
    growing = ~experience.episode_starts
    for back in range(1, LONGEST_HISTORY + 1):
        earlier = np.where(experience.age >= back, np.roll(pairs, back), kinds)
        extended = history * (kinds + 1) + earlier
        _, longer, counts = np.unique(extended, return_inverse=True, return_counts=True)
        growing &= (counts[longer] >= least) | (back == 1)
        history = np.where(growing, history.max() + 1 + longer, history)
    return history
