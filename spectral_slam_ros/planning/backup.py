"""Alpha vectors, and the point-based Bellman backup that the planners share (thesis 8.2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.psr.linear import LinearModel

MIN_PROBABILITY = 1e-6  # a rarer successor takes the alpha vector of the default successor
SHRINKAGE = 1e-3  # towards the default successor, in a model with negative entries


@dataclass(frozen=True)
class AlphaVectors:
    """V(x) = max_k weights[k] . x, and the greedy action is that of the maximizing k."""

    weights: Array  # (K, d)
    actions: Array  # (K,)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, index: Any) -> "AlphaVectors":
        return AlphaVectors(self.weights[index], self.actions[index])

    @staticmethod
    def concatenate(parts: list["AlphaVectors"]) -> "AlphaVectors":
        return AlphaVectors(
            np.concatenate([p.weights for p in parts]), np.concatenate([p.actions for p in parts])
        )


def compressed(states: Array) -> Any:
    """States in single precision, and sparse if that makes products with them quicker."""
    states = states.astype(np.float32)
    return sparse.csr_matrix(states) if np.count_nonzero(states) < 0.04 * states.size else states


class AlphaSelector:
    """The maximizing alpha vector for each of many states, in single precision for speed."""

    def __init__(self, vectors: AlphaVectors) -> None:
        self.vectors = vectors
        self.columns = np.ascontiguousarray(vectors.weights.T, np.float32)

    def best(self, states: Any) -> Array:
        block = max(1, 500_000 // len(self.vectors))  # products that stay in the cache
        return in_batches(lambda batch: np.argmax(batch @ self.columns, axis=1), states, block)


class Backup:
    """One step of value iteration from a fixed set of vectors."""

    def __init__(self, model: LinearModel, vectors: AlphaVectors) -> None:
        self.model, self.vectors = model, vectors
        columns = AlphaSelector(vectors).columns
        self._columns = columns[model.support] if model.compact else columns[None]
        symbols = np.repeat(np.arange(len(model.support)), model.actions)
        defaults = model.default_successors.swapaxes(0, 1).reshape(len(symbols), -1)
        self._default = self._choose(defaults, symbols)[0].reshape(-1, model.actions)

    def lookahead(self, states: Array) -> tuple[Array, tuple[Array, ...]]:
        """Q (A, n); and for each outcome its symbol, action, state and best alpha vector."""
        model, count = self.model, len(states)
        symbol, action, state, probability, successors = model.successors(states, MIN_PROBABILITY)
        if model.signed:
            # Maximizing over an improbable successor would seek out the model's errors.
            successors += SHRINKAGE * model.default_successors[action, symbol]
        chosen, values = self._choose(successors, symbol)
        if model.signed:
            values = np.clip(values / (probability + SHRINKAGE), *model.value_range) * probability
            probability = np.bincount(action * count + state, probability, model.actions * count)
            values /= probability[action * count + state]

        future = np.bincount(action * count + state, values, model.actions * count)
        q_values = model.rewards @ states.T + model.discount * future.reshape(-1, count)
        return q_values, (symbol, action, state, chosen)

    def conditional_plans(self, states: Array) -> tuple[Array, Array]:
        """Each state's best action (n,), and its child alpha vector for each observation (n, O)."""
        q_values, (symbol, action, state, chosen) = self.lookahead(states)
        best = np.argmax(q_values, axis=0)
        children, taken = self._default.T[best], action == best[state]
        children[state[taken], symbol[taken]] = chosen[taken]
        return best, children

    def __call__(self, states: Array) -> AlphaVectors:
        """The best new vector for each state (Eqs. 8.9 and 8.10)."""
        actions, children = self.conditional_plans(states)
        return AlphaVectors(
            bellman_backup(self.model, self.vectors.weights, actions, children), actions
        )

    def _choose(self, successors: Array, symbols: Array) -> tuple[Array, Array]:
        """Each successor's maximizing alpha vector and its value. `symbols` must be sorted."""
        successors = successors.astype(np.float32)
        chosen = np.empty(len(symbols), int)
        values = np.empty(len(symbols))
        block = max(1, 300_000 // len(self.vectors))
        edges = np.array([0, len(symbols)])
        if self.model.compact:  # each symbol has its own columns
            edges = np.searchsorted(symbols, np.arange(len(self._columns) + 1))
        for columns, start, stop in zip(self._columns, edges, edges[1:], strict=False):
            for first in range(start, stop, block):
                part = slice(first, min(first + block, stop))
                products = successors[part] @ columns
                chosen[part] = np.argmax(products, axis=1)
                values[part] = products[np.arange(len(products)), chosen[part]]
        return chosen, values


def bellman_backup(model: LinearModel, weights: Array, actions: Array, children: Array) -> Array:
    """alpha = r_a + discount * sum_o M_ao^T weights[children[o]], for each conditional plan."""
    result = model.rewards[actions]
    for action in np.unique(actions):
        selected = actions == action
        selected_children = children[selected]
        following = (
            weights[selected_children[..., None], model.support]
            if model.compact
            else weights[selected_children]
        )
        projected = model.by_action[action].T @ following.reshape(len(selected_children), -1).T
        result[selected] += model.discount * projected.T
    return result


def reactive_policy_bound(model: LinearModel, guide: AlphaVectors) -> AlphaVectors:
    """The lower bound of a policy with no memory, which does what `guide` does on each observation.

    `guide` has one vector for each action.
    """
    scores = np.einsum("aom,kom->aok", model.default_successors, guide.weights[:, model.support])
    weights, children = np.full(guide.weights.shape, model.value_range[0]), scores.argmax(axis=2)
    for _ in range(min(int(5 / (1 - model.discount)), 100)):
        weights = bellman_backup(model, weights, guide.actions, children)
    return AlphaVectors(weights, guide.actions)


def blind_policy_bound(model: LinearModel) -> AlphaVectors:
    """The blind-policy lower bound: the value of repeating each action for ever."""
    actions = np.arange(model.actions)
    if model.signed:  # its Bellman operator need not be a contraction
        worst = np.full(model.actions, model.value_range[0])
        return AlphaVectors(np.outer(worst, model.normaliser), actions)
    identity = sparse.identity(len(model.initial), format="csc")
    values = [
        spsolve(identity - model.discount * sparse.csc_matrix(transition.T), rewards)
        for transition, rewards in zip(model.transitions, model.rewards, strict=True)
    ]
    return AlphaVectors(np.reshape(values, model.rewards.shape), actions)
