"""Point-based value iteration: Perseus and PBVI, on a growing set of reachable states."""

from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.backup import Backup, Chooser, Vectors, blind, look_ahead, thin
from spectral_slam_ros.planning.simulation import greedy, rollout
from spectral_slam_ros.psr.linear import LinearModel

BATCH = 32
EPISODES = 24  # that add states in each round; the first has a third as many, to get going
STAGES = 2  # of backups in each round
MOST_CELLS = 30_000_000  # states times their size
TOLERANCE = 1e-6  # of the range of values


class PointBased:
    """Yields better and better sets of vectors.

    `check` is called often, and may raise to end it.
    """

    def __init__(
        self, model: LinearModel, randomized: bool, seed: int, check: Callable[[], None]
    ) -> None:
        self._model, self._randomized, self._check = model, randomized, check
        self._rng = np.random.default_rng(seed)
        self._tolerance = TOLERANCE * max(float(np.ptp(model.value_range)), 1e-300)
        self._vectors = blind(model)
        self._informed = _informed(model)
        self._states, self._keys = model.initial[None], set[int]()
        self._probe = self._rng.normal(size=len(model.initial))

    def __iter__(self) -> Iterator[Vectors]:
        yield self._vectors
        calm, value = 0, -np.inf
        for number in count():
            episodes = self._reachable(number)
            self._add(np.concatenate(episodes))
            yield from self._sweep(episodes)
            for _ in range(STAGES):
                gain = self._stage()
                yield self._vectors
                if gain < self._tolerance:
                    break
            if not self._model.signed:
                self._evaluate()
                yield self._vectors
            before = value
            value = (self._vectors.weights @ self._model.initial).max()
            calm = calm + 1 if value - before < 10 * self._tolerance else 0
            if calm >= 5 and (gain < 100 * self._tolerance or calm >= 10):
                return

    def _sweep(self, episodes: list[Array]) -> Iterator[Vectors]:
        """Back up new episodes from their ends, to carry a distant reward home at once."""
        for states in reversed(episodes[:-1]):
            self._check()
            states = states[np.unique(self._keys_of(states), return_index=True)[1]]
            vectors = self._vectors
            new = Backup(self._model, vectors)(states)
            values = (states @ vectors.weights.T).max(axis=1)
            gains = np.einsum("nd,nd->n", states, new.weights) - values
            new = new[gains > self._tolerance]
            if self._model.signed and len(new):
                new = new[self._bounded(self._thin @ new.weights.T)]
            self._vectors = Vectors.joined([vectors, new])
            yield self._vectors

    def _stage(self) -> float:
        """Improve the value of every state. Returns the mean gain.

        PBVI backs up each one. Perseus backs up a few at random, and skips those that their
        vectors have improved already.
        """
        old = self._vectors
        backup = Backup(self._model, self._vectors)
        best = Chooser(old).best(self._thin)
        values = np.einsum("nd,nd->n", self._states, old.weights[best])
        waiting = np.append(0, 1 + self._rng.permutation(len(best) - 1))
        parts = []
        reached = np.full(len(best), -np.inf, np.float32)
        while len(waiting):
            self._check()
            batch, waiting = waiting[:BATCH], waiting[BATCH:]
            new = backup(self._states[batch])
            better = np.einsum("nd,nd->n", self._states[batch], new.weights) >= values[batch]
            new = new[better]
            products = self._thin @ new.weights.T.astype(np.float32)
            bounded = self._bounded(products)
            better[better] = bounded
            parts += [new[bounded], old[np.unique(best[batch[~better]])]]
            if bounded.any():
                reached = np.maximum(reached, products[:, bounded].max(axis=1))
            if self._randomized:
                waiting = waiting[reached[waiting] < values[waiting] + self._tolerance / 100]
        self._keep(Vectors.joined(parts))
        return float(np.maximum(reached - values, 0).mean())

    def _bounded(self, products: Array) -> Array:
        """Which vectors give only values that rewards could earn.

        A learned model may offer others.
        """
        if not self._model.signed:
            return np.ones(products.shape[1], bool)
        low, high = self._model.value_range
        return (products.max(axis=0) <= high) & (products.min(axis=0) >= low - (high - low))

    def _keep(self, vectors: Vectors) -> None:
        """Drop the vectors that are the best nowhere."""
        useful, self._witnesses = np.unique(Chooser(vectors).best(self._thin), return_index=True)
        self._vectors = vectors[useful]

    def _evaluate(self) -> None:
        """Link the vectors into a controller, and add its values.

        That is a step of policy iteration. It needs no maximization, and does the work of the
        many stages that a discount near one would take.
        """
        model, old = self._model, self._vectors
        actions, links = Backup(model, old).plans(self._states[self._witnesses])
        weights, ahead = old.weights, model.discount / (1 - model.discount)
        for _ in range(min(int(ahead / 2) + 1, 60)):
            self._check()
            before = weights
            weights = look_ahead(model, weights, actions, links)
        # MacQueen's bound: the least change now will recur at every later step.
        weights += max(ahead * float((weights - before).min()), 0)
        self._keep(Vectors.joined([Vectors(weights, actions), old]))

    def _reachable(self, number: int) -> list[Array]:
        """States along episodes of the present policy, an optimistic one and a random one."""
        model, rng = self._model, self._rng
        if model.visited is not None:
            return [model.visited]
        if model.compact and model.support.shape[1] == 1:  # each step reveals the state
            return [np.eye(len(model.initial))]
        own = greedy(self._vectors)
        optimistic = greedy(self._informed)
        episodes = np.arange(EPISODES if number else EPISODES // 3)
        hopeful = episodes < len(episodes) * (0.3 if number else 1)
        whim = np.where(episodes % 4 == 0, 0.3, 0.03)

        def policy(states: Array) -> Array:
            self._check()
            actions = np.where(hopeful, optimistic(states), own(states))
            at_random = rng.integers(model.actions, size=len(states))
            return np.where(rng.random(len(states)) < whim, at_random, actions)

        depth = int(np.clip(1.25 / (1 - model.discount), 5, 100))
        steps = rollout(model, policy, np.tile(model.initial, (len(episodes), 1)), rng)
        return [states for states, _ in islice(steps, depth)]

    def _keys_of(self, states: Array) -> Array:
        """Equal for states that hardly differ."""
        return np.round(states @ self._probe * 1e6).astype(int)

    def _add(self, states: Array) -> None:
        """Keep the states that are new, as long as there is room."""
        unique, first = np.unique(self._keys_of(states), return_index=True)
        new = [i for key, i in zip(unique.tolist(), first, strict=True) if key not in self._keys]
        self._keys.update(unique.tolist())
        most = max(MOST_CELLS // len(self._probe), 2)
        self._states = np.concatenate([self._states, states[new]])[:most]
        self._thin = thin(self._states)


def _informed(model: LinearModel) -> Vectors:
    """QMDP: the values of the actions if the state were seen from the next step on."""
    values = model.rewards
    if not model.signed:
        for _ in range(min(int(3 / (1 - model.discount)), 200)):
            best = values.max(axis=0)
            ahead = np.array([moves.T @ best for moves in model.transitions])
            values = model.rewards + model.discount * ahead
    return Vectors(values, np.arange(model.actions))
