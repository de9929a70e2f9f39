"""One linear model for PSRs and POMDPs alike: a POMDP is a PSR whose state is the belief."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array

IMPOSSIBLE = 1e-12


@dataclass(frozen=True)
class LinearModel:
    """Action a and observation o take a state x to  M_ao x / (normaliser . M_ao x)  (Eq. 3.6).

    An observation often rules out most states. So each has a `support` of m entries of the
    state, and its operators hold those rows alone.
    """

    initial: Array  # (d,)
    normaliser: Array  # (d,)
    operators: Array | sparse.csr_matrix  # (A * O * m, d)
    support: Array  # (O, m)
    rewards: Array  # (A, d) the expected reward of each action
    reward_range: Array  # the least and the most that one step gives
    anywhere: Array  # (d,) a state that rules nothing out
    discount: float = 0.95
    visited: Array | None = None  # (n, d) states met in training, if the planner should use them

    @staticmethod
    def dense(
        initial: Array, normaliser: Array, operators: Array, rewards: Array, anywhere: Array
    ) -> "LinearModel":
        """From operators (A, O, d, d), and the reward (O,) or (A, O) of each symbol."""
        actions, symbols, size, _ = operators.shape
        rewards = np.broadcast_to(rewards, (actions, symbols))
        expected = np.einsum("ao,aoj->aj", rewards, normaliser @ operators)
        support, span = whole_support(symbols, size), extremes(rewards)
        stacked = operators.reshape(-1, size)
        return LinearModel(initial, normaliser, stacked, support, expected, span, anywhere)

    @property
    def actions(self) -> int:
        return len(self.rewards)

    @property
    def value_range(self) -> Array:
        return self.reward_range / (1 - self.discount)

    @cached_property
    def compact(self) -> bool:
        """Whether the supports are less than the whole state."""
        return self.support.shape[1] < len(self.initial)

    @cached_property
    def signed(self) -> bool:
        """Whether it can predict negative probabilities, as a spectral estimate can."""
        return bool(min(self.operators.min(), self.normaliser.min(), self.initial.min()) < 0)

    @cached_property
    def by_action(self) -> list[Any]:
        rows = self.support.size
        return [self.operators[a * rows : (a + 1) * rows] for a in range(self.actions)]

    @cached_property
    def emissions(self) -> Array:
        """(A, O, d): the probability of each observation is linear in the state (Eq. 3.5)."""
        symbols = np.indices(self.support.shape)[0]
        total = self._over_supports(self.normaliser[self.support], symbols, len(self.support))
        return np.array([_dense(total @ operators) for operators in self.by_action])

    @cached_property
    def transitions(self) -> list[Any]:
        """For each action, its operators summed over the observations."""
        total = self._over_supports(np.ones(self.support.shape), self.support, len(self.initial))
        return [total @ operators for operators in self.by_action]

    @cached_property
    def typical(self) -> Array:
        """(A, O, m): where an action and an observation lead, if nothing else is known."""
        after = (self.operators @ self.anywhere).reshape(self.actions, *self.support.shape)
        chance = (self.emissions @ self.anywhere)[..., None]
        fallback = self.anywhere[self.support]
        fallback = fallback / (fallback * self.normaliser[self.support]).sum(axis=1, keepdims=True)
        return np.where(chance > IMPOSSIBLE, after / np.maximum(chance, IMPOSSIBLE), fallback)

    def probabilities(self, states: Array, actions: Array) -> Array:
        """Of each observation (n, O), clipped and normalized."""
        raw = np.maximum(_by_action(self.emissions, states, actions), 0) + IMPOSSIBLE**2
        return raw / raw.sum(axis=1, keepdims=True)

    def advance(self, states: Array, actions: Array) -> Array:
        after = _by_action(self.transitions, states, actions)
        return self._sane(after, self.anywhere)

    def update(
        self, states: Array, actions: Array, symbols: Array, weights: Array | None = None
    ) -> Array:
        """Bayes' rule. After a seemingly impossible observation, that alone is believed.

        With `weights`, each observation is a mixture of several symbols, (n, k).
        """
        each = np.arange(len(states))
        shape = -1, *self.support.shape
        after = _by_action(self.by_action, states, actions).reshape(shape)
        if weights is None:
            after = after[each, symbols]
        else:
            after = np.einsum("nk,nkm->nm", weights, after[each[:, None], symbols])
            symbols = symbols[:, 0]
        after, typical = (
            self._widened(v, symbols) for v in (after, self.typical[actions, symbols])
        )
        return self._sane(after, typical)

    def _sane(self, after: Array, fallback: Array) -> Array:
        """Normalized states, with the fallback for those that are no longer predictions."""
        chance = after @ self.normaliser
        states = after / np.maximum(chance, IMPOSSIBLE)[:, None]
        lost = chance <= IMPOSSIBLE
        if self.signed:  # over half of what it predicts next would be negative probability
            lost |= abs(states @ self._mean_emissions).sum(axis=1) > 2
        return np.where(lost[:, None], fallback, states)

    def _widened(self, entries: Array, symbols: Array) -> Array:
        """Whole states, from their entries on the symbols' supports."""
        if not self.compact:
            return entries
        states = np.zeros((len(entries), len(self.initial)))
        np.put_along_axis(states, self.support[symbols], entries, axis=1)
        return states

    @cached_property
    def _mean_emissions(self) -> Array:
        return self.emissions.mean(axis=0).T

    def _over_supports(self, values: Array, rows: Array, height: int) -> sparse.csr_matrix:
        columns = np.arange(self.support.size)
        return sparse.csr_matrix((values.ravel(), (rows.ravel(), columns)), (height, len(columns)))


def whole_support(symbols: int, size: int) -> Array:
    """For observations that rule out no state."""
    return np.tile(np.arange(size), (symbols, 1))


def extremes(rewards: Array) -> Array:
    return np.array([rewards.min(), rewards.max()])


def _by_action(matrices: Any, states: Array, actions: Array) -> Array:
    """Each state, times its own action's matrix."""
    if len(states) == 1:
        return (matrices[actions[0]] @ states[0])[None]
    result = np.empty((len(states), matrices[0].shape[0]))
    for action in np.unique(actions):
        own, matrix = actions == action, matrices[action]
        some = states[own]
        if not sparse.issparse(matrix) and (used := some.any(axis=0)).mean() < 0.3:
            matrix, some = matrix[:, used], some[:, used]  # as when each step reveals the state
        result[own] = (matrix @ some.T).T
    return result


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
