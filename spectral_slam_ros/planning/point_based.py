"""Point-based value iteration: Perseus and PBVI, on a growing set of reachable states."""

from collections.abc import Callable, Iterator
from itertools import count, islice

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.backup import (
    AlphaSelector,
    AlphaVectors,
    Backup,
    bellman_backup,
    blind_policy_bound,
    compressed,
    reactive_policy_bound,
)
from spectral_slam_ros.planning.simulation import greedy, rollout
from spectral_slam_ros.planning.upper_bound import UpperBound
from spectral_slam_ros.psr.linear import LinearModel

BATCH = 32
EPISODES = 24  # rollouts that expand the belief set in a round; a third as many in the first
STAGES = 2  # backup stages in a round; more while gains elsewhere have yet to reach the start
MAX_ENTRIES = 30_000_000  # limit on belief points times state dimension
TOLERANCE = 1e-6  # of the range of values
UPPER_WORK = 40_000_000  # for the upper bound in a round, and more while the lower one is stable
RETIRED = 1000  # pruned alpha vectors that are kept, at most
HEAD_START = 4  # rounds that the lower bound has to itself while it rises: it is the policy


class PointBased:
    """Anytime iterator over improving sets of alpha vectors: Perseus if `randomized`, or PBVI.

    A round expands the belief set by rollouts, backs it up, and evaluates the resulting controller.
    It then refines the upper bound, whose points join the set: they lie where an optimist would go,
    such as on a detour to learn something. A model with negative entries has no upper bound.
    `check_deadline` is called often, and may raise to stop it.

    A greedy policy earns what a vector promises only if the vectors that it was backed up from are
    there too. Pruning drops those that are best away from the belief set, so a policy that is cut
    short needs the `retired` ones back.
    """

    def __init__(
        self, model: LinearModel, upper: UpperBound | None, randomized: bool, seed: int,
        check_deadline: Callable[[], None],
    ) -> None:  # fmt: skip
        self._model, self._randomized, self._check_deadline = model, randomized, check_deadline
        self._rng = np.random.default_rng(seed)
        self._tolerance = TOLERANCE * max(float(np.ptp(model.value_range)), 1e-300)
        self._vectors = blind_policy_bound(model)
        self.retired = self._vectors[:0]  # the latest first
        self._upper = upper
        self._qmdp = upper.qmdp if upper else AlphaVectors(model.rewards, np.arange(model.actions))
        if upper and model.compact:
            reactive = reactive_policy_bound(model, upper.qmdp)
            self._vectors = AlphaVectors.concatenate([self._vectors, reactive])
        self._states, self._keys = model.initial[None], set[float]()
        self._hash_weights = self._rng.normal(size=len(model.initial))

    def __iter__(self) -> Iterator[AlphaVectors]:
        yield self._vectors
        stable_rounds, value = 0, -np.inf
        for number in count():
            episodes = self._reachable(number)
            self._add(np.concatenate(episodes))
            yield from self._backward_sweep(episodes)
            for _ in range(STAGES * (1 + stable_rounds)):
                gain = self._stage()
                yield self._vectors
                if gain < self._tolerance:
                    break
            if not self._model.signed:
                self._evaluate_controller()
                yield self._vectors
            before = value
            value = (self._vectors.weights @ self._model.initial).max()
            stable_rounds = stable_rounds + 1 if value - before < 10 * self._tolerance else 0
            upper = self._upper
            if upper and (stable_rounds or number >= HEAD_START):
                points = upper.refine(self._vectors, UPPER_WORK * (1 + stable_rounds) ** 2)
                if stable_rounds and upper.is_met_by(self._vectors):
                    return
                self._add(points)
            # Negative entries give small gains without end; any others are real.
            is_still = gain < (100 if self._model.signed else 1) * self._tolerance
            has_stalled = stable_rounds >= (5 if is_still else 10)
            if has_stalled and (not upper or upper.exhausted):
                return

    def _backward_sweep(self, episodes: list[Array]) -> Iterator[AlphaVectors]:
        """Back up the rollouts in reverse order, to propagate a distant reward in one pass."""
        for states in reversed(episodes[:-1]):
            self._check_deadline()
            states = states[np.unique(self._keys_of(states), return_index=True)[1]]
            vectors = self._vectors
            new = Backup(self._model, vectors)(states)
            values = (states @ vectors.weights.T).max(axis=1)
            gains = np.einsum("nd,nd->n", states, new.weights) - values
            new = new[gains > self._tolerance]
            if self._model.signed and len(new):
                new = new[self._bounded(self._compressed_states @ new.weights.T)]
            self._vectors = AlphaVectors.concatenate([vectors, new])
            yield self._vectors

    def _stage(self) -> float:
        """One backup stage over the belief set. Returns the mean gain in value.

        PBVI backs up every point. Perseus backs up random batches, and skips the points that the
        new alpha vectors have improved already.
        """
        old = self._vectors
        backup = Backup(self._model, self._vectors)
        best = AlphaSelector(old).best(self._compressed_states)
        values = np.einsum("nd,nd->n", self._states, old.weights[best])
        unimproved = np.append(0, 1 + self._rng.permutation(len(best) - 1))
        parts = []
        new_values = np.full(len(best), -np.inf, np.float32)
        while len(unimproved):
            self._check_deadline()
            batch, unimproved = unimproved[:BATCH], unimproved[BATCH:]
            new = backup(self._states[batch])
            better = np.einsum("nd,nd->n", self._states[batch], new.weights) >= values[batch]
            new = new[better]
            products = self._compressed_states @ new.weights.T.astype(np.float32)
            bounded = self._bounded(products)
            better[better] = bounded
            parts += [new[bounded], old[np.unique(best[batch[~better]])]]
            if bounded.any():
                new_values = np.maximum(new_values, products[:, bounded].max(axis=1))
            if self._randomized:
                unimproved = unimproved[
                    new_values[unimproved] < values[unimproved] + self._tolerance / 100
                ]
        self._prune(AlphaVectors.concatenate(parts))
        return float(np.maximum(new_values - values, 0).mean())

    def _bounded(self, products: Array) -> Array:
        """A mask of the alpha vectors whose values (points, K) lie within the feasible range.

        A learned model with negative probabilities can produce values that no rewards could sum to.
        """
        if not self._model.signed:
            return np.ones(products.shape[1], bool)
        low, high = self._model.value_range
        return (products.max(axis=0) <= high) & (products.min(axis=0) >= low - (high - low))

    def _prune(self, vectors: AlphaVectors) -> None:
        """Keep the alpha vectors that are maximal at some belief point, and a witness for each."""
        useful, self._witnesses = np.unique(
            AlphaSelector(vectors).best(self._compressed_states), return_index=True
        )
        old, self._vectors = self._vectors, vectors[useful]
        if not self._model.signed:  # or the old ones are no bounds
            kept = np.isin(self._keys_of(old.weights), self._keys_of(self._vectors.weights))
            most = min(RETIRED, MAX_ENTRIES // 10 // len(self._hash_weights))
            self.retired = AlphaVectors.concatenate([old[~kept][::-1], self.retired])[:most]

    def _evaluate_controller(self) -> None:
        """Policy iteration: evaluate the finite-state controller that the alpha vectors define.

        This needs no maximization, and replaces the many stages that a discount near 1 would take.
        """
        model, old = self._model, self._vectors
        actions, children = Backup(model, old).conditional_plans(self._states[self._witnesses])
        weights, tail_weight = old.weights, model.discount / (1 - model.discount)
        for _ in range(min(int(tail_weight / 2) + 1, 60)):
            self._check_deadline()
            before = weights
            weights = bellman_backup(model, weights, actions, children)
        # MacQueen's lower bound: V >= V_k + discount / (1 - discount) * min(V_k - V_k-1).
        weights += max(tail_weight * float((weights - before).min()), 0)
        self._prune(AlphaVectors.concatenate([AlphaVectors(weights, actions), old]))

    def _reachable(self, number: int) -> list[Array]:
        """States by time step, along epsilon-greedy rollouts of the current policy and of QMDP."""
        model, rng = self._model, self._rng
        if model.belief_points is not None:
            return [model.belief_points]
        current = greedy(self._vectors)
        qmdp = greedy(self._qmdp)
        episodes = np.arange(EPISODES if number else EPISODES // 3)
        uses_qmdp = episodes < len(episodes) * (0.3 if number else 1)
        epsilon = np.where(episodes % 4 == 0, 0.3, 0.03)

        def policy(states: Array) -> Array:
            self._check_deadline()
            actions = np.where(uses_qmdp, qmdp(states), current(states))
            at_random = rng.integers(model.actions, size=len(states))
            return np.where(rng.random(len(states)) < epsilon, at_random, actions)

        depth = int(np.clip(1.25 / (1 - model.discount), 5, 100))
        steps = rollout(model, policy, np.tile(model.initial, (len(episodes), 1)), rng)
        return [states for states, _ in islice(steps, depth)]

    def _keys_of(self, rows: Array) -> Array:
        """Hashes by rounded random projection, which nearly equal rows share."""
        return np.round(rows @ self._hash_weights * 1e6)

    def _add(self, states: Array) -> None:
        """Add the new states to the belief set, up to its limit."""
        unique, first = np.unique(self._keys_of(states), return_index=True)
        new = [i for key, i in zip(unique.tolist(), first, strict=True) if key not in self._keys]
        self._keys.update(unique.tolist())
        most = max(MAX_ENTRIES // len(self._hash_weights), 2)
        self._states = np.concatenate([self._states, states[new]])[:most]
        self._compressed_states = compressed(self._states)
