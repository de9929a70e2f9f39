"""Value functions as sets of vectors, and the backup that every planner shares (thesis 8.2)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.psr.linear import LinearModel

UNLIKELY = 1e-6  # a successor this rare takes the vector that suits its observation in general
SHRINKAGE = 1e-3  # of a signed model's successors, towards the typical one


@dataclass(frozen=True)
class Vectors:
    """A state's value is its largest product with a vector. That vector's action is best."""

    weights: Array  # (K, d)
    actions: Array  # (K,)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, index: Any) -> "Vectors":
        return Vectors(self.weights[index], self.actions[index])

    @staticmethod
    def joined(parts: list["Vectors"]) -> "Vectors":
        return Vectors(
            np.concatenate([p.weights for p in parts]), np.concatenate([p.actions for p in parts])
        )


def thin(states: Array) -> Any:
    """States in single precision, and sparse if that makes products with them quicker."""
    states = states.astype(np.float32)
    return sparse.csr_matrix(states) if np.count_nonzero(states) < 0.04 * states.size else states


class Chooser:
    """Finds the best vector for many states. Comparing needs only single precision."""

    def __init__(self, vectors: Vectors) -> None:
        self.vectors = vectors
        self.columns = np.ascontiguousarray(vectors.weights.T, np.float32)

    def best(self, states: Any) -> Array:
        block = max(1, 500_000 // len(self.vectors))  # products that stay in the cache
        return in_batches(lambda some: np.argmax(some @ self.columns, axis=1), states, block)


class Backup:
    """One step of value iteration from a fixed set of vectors."""

    def __init__(self, model: LinearModel, vectors: Vectors) -> None:
        self.model, self.vectors = model, vectors
        columns = Chooser(vectors).columns
        self._columns = columns[model.support] if model.compact else columns[None]
        symbols = np.repeat(np.arange(len(model.support)), model.actions)
        typical = model.typical.swapaxes(0, 1).reshape(len(symbols), -1)
        self._default = self._choose(typical, symbols)[0].reshape(-1, model.actions)

    def plans(self, states: Array) -> tuple[Array, Array]:
        """The best action (n,) for each state, and the vector (n, O) to follow each observation."""
        model, count = self.model, len(states)
        after = (model.operators @ states.T).reshape(model.actions, *model.support.shape, count)
        chance = (model.emissions @ states.T).swapaxes(0, 1)
        symbol, action, state = np.nonzero(chance > UNLIKELY)
        successors, chance = after[action, symbol, :, state], chance[symbol, action, state]
        if model.signed:
            # Maximizing over an improbable successor would seek out the model's errors.
            successors += SHRINKAGE * model.typical[action, symbol]
        chosen, values = self._choose(successors, symbol)
        if model.signed:
            values = np.clip(values / (chance + SHRINKAGE), *model.value_range) * chance
            chance = np.bincount(action * count + state, chance, model.actions * count)
            values /= chance[action * count + state]

        future = np.bincount(action * count + state, values, model.actions * count)
        worth = model.rewards @ states.T + model.discount * future.reshape(-1, count)
        best = np.argmax(worth, axis=0)
        links, taken = self._default.T[best], action == best[state]
        links[state[taken], symbol[taken]] = chosen[taken]
        return best, links

    def __call__(self, states: Array) -> Vectors:
        """The best new vector for each state (Eqs. 8.9 and 8.10)."""
        actions, links = self.plans(states)
        return Vectors(look_ahead(self.model, self.vectors.weights, actions, links), actions)

    def _choose(self, successors: Array, symbols: Array) -> tuple[Array, Array]:
        """The best vector for each successor, and its value. The symbols are sorted."""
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


def look_ahead(model: LinearModel, weights: Array, actions: Array, links: Array) -> Array:
    """The vectors of plans that take an action, then follow each observation's link."""
    result = model.rewards[actions]
    for action in np.unique(actions):
        own = actions == action
        linked = links[own]
        following = weights[linked[..., None], model.support] if model.compact else weights[linked]
        ahead = model.by_action[action].T @ following.reshape(len(linked), -1).T
        result[own] += model.discount * ahead.T
    return result


def blind(model: LinearModel) -> Vectors:
    """A lower bound to start from: the values of repeating one action for ever."""
    actions = np.arange(model.actions)
    if model.signed:  # its transitions need not contract
        worst = np.full(model.actions, model.value_range[0])
        return Vectors(np.outer(worst, model.normaliser), actions)
    identity = sparse.identity(len(model.initial), format="csc")
    values = [
        spsolve(identity - model.discount * sparse.csc_matrix(moves.T), rewards)
        for moves, rewards in zip(model.transitions, model.rewards, strict=True)
    ]
    return Vectors(np.reshape(values, model.rewards.shape), actions)
