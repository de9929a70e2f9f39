"""One linear model for PSRs and POMDPs alike: a POMDP is a PSR whose state is the belief."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array

MIN_PROBABILITY = 1e-12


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
    reward_range: Array  # (2,) the lowest and highest reward of one step
    prior_state: Array  # (d,) the state given no history: the mean state, or a uniform belief
    discount: float = 0.95
    belief_points: Array | None = None  # (n, d) if given, the planner backs up these states only

    @staticmethod
    def dense(
        initial: Array, normaliser: Array, operators: Array, rewards: Array, prior_state: Array
    ) -> "LinearModel":
        """From operators (A, O, d, d), and the reward (O,) or (A, O) of each symbol."""
        actions, symbols, size, _ = operators.shape
        rewards = np.broadcast_to(rewards, (actions, symbols))
        expected = np.einsum("ao,aoj->aj", rewards, normaliser @ operators)
        support, span = whole_support(symbols, size), extremes(rewards)
        stacked = operators.reshape(-1, size)
        return LinearModel(initial, normaliser, stacked, support, expected, span, prior_state)

    def ending_at(self, terminals: Array) -> "LinearModel":
        """A dense model with one more state, to which the terminal symbols (O,) lead for good."""
        size = len(self.initial)
        old = np.reshape(self.operators, (self.actions, -1, size, size))
        operators = np.pad(old * ~terminals[:, None, None], ((0, 0), (0, 0), (0, 1), (0, 1)))
        operators[:, terminals, size, :size] = self.emissions[:, terminals]
        operators[:, np.argmax(terminals), size, size] = 1
        return replace(
            self,
            initial=np.append(self.initial, 0),
            normaliser=np.append(self.normaliser, 1),
            operators=operators.reshape(-1, size + 1),
            support=whole_support(len(terminals), size + 1),
            rewards=np.pad(self.rewards, ((0, 0), (0, 1))),
            reward_range=extremes(np.append(self.reward_range, 0)),
            prior_state=np.append(self.prior_state, 0),
        )

    @property
    def actions(self) -> int:
        return len(self.rewards)

    @property
    def value_range(self) -> Array:
        return self.reward_range / (1 - self.discount)

    @cached_property
    def compact(self) -> bool:
        """Whether the operators are stored on supports smaller than the state."""
        return self.support.shape[1] < len(self.initial)

    @property
    def fully_observed(self) -> bool:
        """Whether each observation names the state, as in an MDP."""
        return self.support.shape[1] == 1 and not self.signed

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
        return np.array([_dense(emission) for emission in self._emissions])

    @cached_property
    def _emissions(self) -> list[Any]:
        """Sparse where that is quicker."""
        symbols = np.indices(self.support.shape)[0]
        total = self._over_supports(self.normaliser[self.support], symbols, len(self.support))
        products = [total @ operators for operators in self.by_action]
        return [_dense(p) if np.prod(p.shape) < 20_000 else p for p in products]

    @cached_property
    def transitions(self) -> list[Any]:
        """For each action, its operators summed over the observations."""
        total = self._over_supports(np.ones(self.support.shape), self.support, len(self.initial))
        return [total @ operators for operators in self.by_action]

    @cached_property
    def mdp(self) -> sparse.csr_matrix:
        """(A * d, d): for each action and state, the distribution of the next state."""
        return sparse.vstack([sparse.csr_matrix(t.T) for t in self.transitions], "csr")

    @cached_property
    def default_successors(self) -> Array:
        """(A, O, m): the successor of `prior_state` under each action and observation."""
        successors = (self.operators @ self.prior_state).reshape(self.actions, *self.support.shape)
        return self._conditioned(successors, self.support, self._prior_on_supports)

    @cached_property
    def _prior_on_supports(self) -> Array:
        prior = (self.prior_state + 1e-30 * self.normaliser)[self.support]
        return prior / (prior * self.normaliser[self.support]).sum(axis=1, keepdims=True)

    def _conditioned(self, successors: Array, support: Array, fallback: Array) -> Array:
        """Normalize successors that are given on their supports."""
        probability = (successors * self.normaliser[support]).sum(axis=-1, keepdims=True)
        states = successors / np.maximum(probability, MIN_PROBABILITY)
        return np.where(probability > MIN_PROBABILITY, states, fallback)

    def probabilities(self, states: Array, actions: Array) -> Array:
        """(n, O): P(o | state, action), clipped at zero and normalized."""
        raw = np.maximum(_by_action(self._emissions, states, actions), 0) + MIN_PROBABILITY**2
        return raw / raw.sum(axis=1, keepdims=True)

    def successors(self, states: Array, floor: float) -> tuple[Array, Array, Array, Array, Array]:
        """All outcomes with a probability over `floor`, sorted by symbol.

        Returns their symbols, actions, rows of `states`, probabilities, and M_ao x on the support.
        """
        shape = self.actions, *self.support.shape, len(states)
        unnormalized = (self.operators @ states.T).reshape(shape)
        probability = np.array([emission @ states.T for emission in self._emissions]).swapaxes(0, 1)
        symbol, action, row = outcomes = np.nonzero(probability > floor)
        return symbol, action, row, probability[outcomes], unnormalized[action, symbol, :, row]

    def advance(self, states: Array, actions: Array) -> Array:
        successors = _by_action(self.transitions, states, actions)
        return self._normalized(successors, self.prior_state)

    def update(
        self, states: Array, actions: Array, symbols: Array, weights: Array | None = None
    ) -> Array:
        """Bayes' rule. If the model gives an observation no probability, restart from the prior.

        With `weights`, each observation is a mixture of several symbols, (n, k).
        """
        each = np.arange(len(states))
        shape = -1, *self.support.shape
        successors = _by_action(self.by_action, states, actions).reshape(shape)
        if weights is None:
            successors = successors[each, symbols]
        else:
            successors = np.einsum("nk,nkm->nm", weights, successors[each[:, None], symbols])
            symbols = symbols[:, 0]
        successors, fallback = (
            self._scattered(v, symbols)
            for v in (successors, self.default_successors[actions, symbols])
        )
        return self._normalized(successors, fallback)

    def mixed_update(self, states: Array, actions: Array, symbols: Array, weights: Array) -> Array:
        """The mean of the states after each of several symbols (n, k), with these weights."""
        if symbols.shape[1] == 1:
            return self.update(states, actions, symbols[:, 0])
        each, support = np.arange(len(states))[:, None], self.support[symbols]
        successors = _by_action(self.by_action, states, actions).reshape(-1, *self.support.shape)
        fallback = self.default_successors[actions[:, None], symbols]
        entries = self._conditioned(successors[each, symbols], support, fallback)
        cells = (each[..., None] * states.shape[1] + support).ravel()
        mean = np.bincount(cells, (weights[..., None] * entries).ravel(), states.size)
        return mean.reshape(states.shape)

    def _normalized(self, successors: Array, fallback: Array) -> Array:
        """Normalize the successors, replacing the invalid ones by `fallback`."""
        probability = successors @ self.normaliser
        states = successors / np.maximum(probability, MIN_PROBABILITY)[:, None]
        invalid = probability <= MIN_PROBABILITY
        if self.signed:  # invalid too if the predicted probabilities have an L1 norm over 2
            invalid |= abs(states @ self._mean_emissions).sum(axis=1) > 2
        return np.where(invalid[:, None], fallback, states)

    def _scattered(self, entries: Array, symbols: Array) -> Array:
        """Full states (n, d) from their entries (n, m) on the symbols' supports."""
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
    """Row i is  matrices[actions[i]] @ states[i].  No action, -1, takes the mean of them all."""
    if len(states) == 1 and actions[0] >= 0:
        return (matrices[actions[0]] @ states[0])[None]
    result = np.empty((len(states), matrices[0].shape[0]))
    for action in np.unique(actions):
        selected, matrix = actions == action, matrices[action]
        subset = states[selected]
        if action < 0:
            matrix = sum(matrices) / len(matrices)
        if not sparse.issparse(matrix) and (used := subset.any(axis=0)).mean() < 0.3:
            # Skip the zero columns, of which one-hot states have many.
            matrix, subset = matrix[:, used], subset[:, used]
        result[selected] = (matrix @ subset.T).T
    return result


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
