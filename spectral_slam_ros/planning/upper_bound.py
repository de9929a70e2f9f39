"""An upper bound on the optimal value, which also says which beliefs are worth exploring."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.planning.backup import AlphaSelector, AlphaVectors, compressed
from spectral_slam_ros.psr.linear import LinearModel

PRECISION = 5e-4  # the gap, as a share of the value, at which planning has converged
SETTLED = 1e-9  # of the range of values: a smaller fall is no progress
MAX_WORK = 400_000_000  # in one refinement: successors times points times entries
MAX_ENTRIES = 5_000_000  # of all successors
MAX_CORNERS = 100  # that are offered as reachable beliefs
OVERHEAD = 3_000_000  # the least work that a refinement counts as
EXPLORATION = 0.02  # the weight of actions that are not the optimistic one


def mdp_values(
    rewards: Array, transitions: sparse.csr_matrix, discount: float, values: Array, sweeps: int
) -> tuple[Array, Array]:
    """Value iteration from `values`. Returns MacQueen's lower and upper bounds on Q (A, n).

    `transitions` (A * n, n) has a distribution in each row.
    """
    for _ in range(sweeps):
        q_values = rewards + discount * (transitions @ values).reshape(rewards.shape)
        change, values = q_values.max(axis=0) - values, q_values.max(axis=0)
        if np.ptp(change) <= 1e-9 * (1 - discount) * np.ptp(rewards):
            break
    tail = discount / (1 - discount)
    return q_values + tail * change.min(), q_values + tail * change.max()


class UpperBound:
    """QMDP's bound, tightened by sawtooth interpolation between belief points (Hauskrecht).

    The points are the simplex's corners, the initial belief, and those that `refine` adds.
    Interpolating every successor between them gives an MDP whose values bound the POMDP's.
    """

    def __init__(self, model: LinearModel, check_deadline: Callable[[], None]) -> None:
        self._model, self._check_deadline = model, check_deadline
        self._sweeps = min(int(4 / (1 - model.discount)), 200)
        self._size = size = len(model.initial)
        self._values = np.full(size, model.value_range[1])  # of the points
        self.value = float(model.value_range[1])  # at the initial belief
        self.solve_mdp()
        self._points = sparse.csr_matrix((0, size))
        self._point_groups = np.zeros(0, int)
        # Of each successor: its point, action, group, probability, and entries on its support.
        self._successors: list[Array] = []
        self._visited_corners = np.zeros((0, size))
        self._weights: Array | None = None  # of each successor, as a candidate point
        self._settled = False  # whether the points' values have stopped falling
        self.exhausted = False  # whether `refine` can do no more

    def solve_mdp(self) -> AlphaVectors:
        """More sweeps in the fully observed MDP, which set `qmdp`. Returns its lower bound."""
        model, actions = self._model, np.arange(self._model.actions)
        low, high = mdp_values(model.rewards, model.mdp, model.discount, self._values, self._sweeps)
        self.qmdp, self._values = AlphaVectors(high, actions), high.max(axis=0)
        self.value = min(self.value, float((high @ model.initial).max()))
        return AlphaVectors(low, actions)

    def is_met_by(self, vectors: AlphaVectors) -> bool:
        lower = (vectors.weights @ self._model.initial).max()
        scale = max(abs(lower), 1e-4 * np.ptp(self._model.value_range), 1e-9)
        return bool(self.value - lower <= PRECISION * scale)

    def refine(self, lower: AlphaVectors, work: float) -> Array:
        """Add points for about so much work, and return those that are reachable beliefs.

        They are where an optimistic policy is likely to go and the two bounds differ most.
        """
        added = []
        while work > 0 and not self.exhausted and not self.is_met_by(lower):
            self._check_deadline()
            if self._weights is None:
                self._add_corners()
            else:
                added.append(self._add_best(lower))
            if not self.exhausted:
                cost = self._solve()
                work -= cost + OVERHEAD
                self.exhausted = cost > MAX_WORK or self._successors[-1].size > MAX_ENTRIES
        return np.concatenate([*added, self._visited_corners])

    def _add_corners(self) -> None:
        model = self._model
        outcomes = int(np.count_nonzero(model.emissions))
        self.exhausted = outcomes * model.support.shape[1] > MAX_ENTRIES
        if not self.exhausted:
            self._values = np.append(self._values, self.value)
            points = np.vstack([np.eye(self._size), model.initial])
            self._add(points, np.full(len(points), -1))

    def _add_best(self, lower: AlphaVectors) -> Array:
        assert self._weights is not None
        groups, entries = self._successors[2], self._successors[4]
        count = max(24, (len(self._values) - self._size) // 3)
        best = np.argsort(-self._weights)[: 8 * count]
        best = best[self._weights[best] > 0]
        if not len(best):  # every reachable belief is a point, so only the values can still move
            self.exhausted = self._settled
            return np.zeros((0, self._size))
        beliefs = self._beliefs(entries[best], groups[best]).toarray()
        chosen = lower.weights[AlphaSelector(lower).best(compressed(beliefs))]
        values = self._interpolation[best] @ self._values
        scores = self._weights[best] * (values - (beliefs * chosen).sum(axis=1))
        keys = np.round(beliefs @ np.cos(np.arange(self._size) ** 2), 7)
        _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
        kept = firsts[np.argsort(-np.bincount(same, scores))[:count]]
        self._values = np.append(self._values, values[kept])
        self._add(beliefs[kept], groups[best[kept]])
        return beliefs[kept]

    def _add(self, beliefs: Array, groups: Array) -> None:
        model, parts = self._model, [self._successors] if self._successors else []
        for first in range(0, len(beliefs), 64):
            self._check_deadline()
            symbol, action, point, probability, entries = model.successors(beliefs[first:][:64], 0)
            point += self._points.shape[0] + first
            entries /= probability[:, None]
            parts.append([point, action, symbol * model.compact, probability, entries])
        self._successors = [np.concatenate(column) for column in zip(*parts, strict=True)]
        self._points = sparse.vstack([self._points, sparse.csr_matrix(beliefs)], "csr")
        self._point_groups = np.append(self._point_groups, groups)

    def _beliefs(self, entries: Array, groups: Array) -> sparse.csr_matrix:
        rows, slots = np.nonzero(entries)
        cells = rows, self._model.support[groups[rows], slots]
        return sparse.csr_matrix((entries[rows, slots], cells), (len(entries), self._size))

    def _solve(self) -> int:
        """Interpolate the successors, solve the MDP on the points, and weigh the candidates."""
        model, count = self._model, len(self._values)
        point, action, groups, probability, entries = self._successors
        nearest, share, cost = self._sawtooth()
        each = np.arange(len(point))
        on_points = sparse.csr_matrix((share, (each, nearest)), (len(each), count))
        on_corners = (self._beliefs(entries, groups) - on_points @ self._points).maximum(0)
        on_corners.resize(on_points.shape)
        self._interpolation = on_points + on_corners
        cells, shape = (action * count + point, each), (model.actions * count, len(each))
        transitions = sparse.csr_matrix((probability, cells), shape) @ self._interpolation
        rewards = (self._points @ model.rewards.T).T
        q_values = mdp_values(rewards, transitions, model.discount, self._values, self._sweeps)[1]
        fall = (self._values - q_values.max(axis=0)).max()
        self._settled = bool(fall <= SETTLED * np.ptp(model.value_range))
        self._values = np.minimum(self._values, q_values.max(axis=0))
        self.value = min(self.value, float(self._values[self._size]))

        # The discounted visits of the optimistic policy to each point.
        policy = np.full(q_values.shape, EXPLORATION / model.actions)
        policy[np.argmax(q_values, axis=0), np.arange(count)] += 1 - EXPLORATION
        start = visits = 1.0 * (np.arange(count) == self._size)
        arrivals = transitions.T
        for _ in range(self._sweeps // 2):
            visits = start + model.discount * (arrivals @ (policy * visits).ravel())
        corners = np.argsort(-visits[: self._size])[:MAX_CORNERS]
        self._visited_corners = self._points[corners[visits[corners] > 1e-3]].toarray()
        unexplained = np.maximum(1 - 1e-5 - np.maximum(share, entries.max(axis=1)), 0)
        self._weights = (policy * visits)[action, point] * probability * unexplained
        return cost + self._sweeps * transitions.nnz

    def _sawtooth(self) -> tuple[Array, Array, int]:
        """For each successor, the point that lowers it most and its share in it; and the work."""
        groups, entries = self._successors[2], self._successors[4]
        nearest, share, cost = np.zeros(len(groups), int), np.zeros(len(groups)), 0
        drops = (self._points @ self._values[: self._size] - self._values).astype(np.float32)
        order = np.argsort(groups, kind="stable")
        for group, run in Runs(groups[order]):
            own = np.flatnonzero(self._point_groups == group)
            if not len(own):
                continue
            points = self._points[own][:, self._model.support[group]].toarray()
            # An entry that the point lacks sets no limit: its ratio is NaN or infinite.
            inverses = np.divide(1, points.T, np.full(points.T.shape, np.inf), where=points.T > 0)
            inverses = np.where(inverses > 1e30, np.nan, inverses).astype(np.float32)
            for first in range(run.start, run.stop, block := 100_000 // len(own) + 1):
                self._check_deadline()
                rows = order[first : min(first + block, run.stop)]
                ratios = np.ones((len(rows), len(own)), np.float32)
                for entry, inverse in zip(
                    entries[rows].T.astype(np.float32), inverses, strict=True
                ):
                    np.fmin(ratios, entry[:, None] * inverse, out=ratios)
                best = np.argmax(ratios * drops[own] + 1e-6 * abs(drops).max() * ratios, axis=1)
                exact = np.full(entries[rows].shape, 1.0)
                np.divide(entries[rows], points[best], exact, where=points[best] > 0)
                nearest[rows], share[rows] = own[best], np.minimum(exact.min(axis=1), 1)
            cost += (run.stop - run.start) * points.size + OVERHEAD // 10
        return nearest, share, cost
