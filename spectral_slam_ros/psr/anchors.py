"""A finite model to plan in, for a filter whose observations are continuous.

Filter states serve as belief points, called anchors, and values are interpolated between them. An
anchor's successors are the model's prediction plus the innovations that really followed states
nearby. So plans are over the filter's own states, and count on what observing will reveal.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.psr.coordinates import Coordinates
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Codebook, spread_out
from spectral_slam_ros.psr.linear import LinearModel, extremes
from spectral_slam_ros.psr.model import Predictor

MAX_STEPS, CHUNK = 50_000, 500
MAX_ANCHORS, STEPS_PER_ANCHOR = 3000, 5
NEIGHBOURS = 8  # steps that lend an anchor their innovations, for each action
OVERLAP = 6  # anchors that share a state
TRUST = 0.5  # how much the model may change an offset between two states in one step
DISCOUNT = 0.99


@dataclass(frozen=True)
class Anchors:
    coordinates: Coordinates
    codebook: Codebook
    linear: LinearModel  # on the anchors, and a last state that follows the end of an episode

    def weights(self, states: Array) -> Array:
        index, weights = self.codebook.weights(self.coordinates(states))
        beliefs = np.zeros((len(states), len(self.linear.initial)))
        np.put_along_axis(beliefs, index, weights, axis=1)
        return beliefs

    @staticmethod
    def fit(model: Predictor, experience: Experience, obs: Array, seed: int) -> "Anchors | None":
        """`obs` are the observations as vectors. None if there are no choices or no rewards."""
        if model.action_count < 2 or not experience.rewards.any():
            return None
        experience, obs = experience[-MAX_STEPS:].cut(CHUNK), obs[-MAX_STEPS:]
        steps = np.flatnonzero(experience.timestep > 0)
        if not len(steps):
            return None
        actions, states = experience.actions, model.filter(experience)
        codes = model.encode(experience.observations, experience.rewards)
        after = in_batches(lambda t: model.update(states[t], actions[t], codes[t]), steps)
        coordinates = Coordinates.fit(states[steps], obs, experience, steps)
        points, rng = coordinates(states[steps]), np.random.default_rng(seed)
        chosen = spread_out(points, min(MAX_ANCHORS, len(steps) // STEPS_PER_ANCHOR + 1), rng)
        count = len(chosen)
        codebook = Codebook(points[chosen].astype(np.float32), min(OVERLAP, count))

        def predicted(rows: Array, action: int) -> Array:
            return coordinates(model.advance(states[steps[rows]], np.full(len(rows), action)))

        span = extremes(np.append(experience.rewards[steps], [0] * int(experience.terminals.any())))
        operators, rewards = [], []
        for action in range(model.action_count):
            own = np.flatnonzero(actions[steps] == action)
            if not len(own):  # never tried: it stays put, and earns the least
                operators.append(sparse.identity(count + 1))
                rewards.append(np.full(count + 1, span[0]))
                continue
            lenders, shares = _neighbours(points[own], points[chosen])
            offsets = points[chosen][:, None] - points[own][lenders]
            # What the model makes of the offset. It is trusted only so far, off its data.
            change = predicted(chosen, action)[:, None] - predicted(own, action)[lenders] - offsets
            sizes = [np.linalg.norm(v, axis=2, keepdims=True) + 1e-12 for v in (offsets, change)]
            change *= np.minimum(TRUST * sizes[0] / sizes[1], 1)
            successors = coordinates(after[own])[lenders] + offsets + change
            lenders = steps[own[lenders]]
            operators.append(
                _transitions(successors, shares * ~experience.terminals[lenders], codebook)
            )
            earned = (shares * experience.rewards[lenders]).sum(axis=1)
            rewards.append(np.append(earned, np.clip(0, *span)))

        def mean_belief(rows: Array) -> Array:
            total = np.append(np.asarray(codebook(rows).sum(axis=0), float), 0)
            return total / total.sum()

        linear = LinearModel(
            initial=mean_belief(points[experience.timestep[steps] == 1]),
            normaliser=np.ones(count + 1),
            operators=sparse.vstack(operators, "csr"),
            support=np.arange(count + 1)[:, None],
            rewards=np.array(rewards),
            reward_range=span,
            prior_state=mean_belief(points),
            discount=DISCOUNT,
        )
        return Anchors(coordinates, codebook, linear)


def _transitions(successors: Array, shares: Array, codebook: Codebook) -> sparse.spmatrix:
    """From each anchor's successors (K, k, rank) and their shares. The rest goes to the end."""
    anchors = np.arange(len(shares)).repeat(shares.shape[1])
    mixing = sparse.csr_matrix((shares.ravel(), (anchors, np.arange(len(anchors)))))
    moves = mixing @ codebook(successors.reshape(len(anchors), -1)).astype(float)
    ending = np.maximum(1 - shares.sum(axis=1), 0)[None]
    table = sparse.bmat([[moves.T, None], [ending, np.ones((1, 1))]], "csr")
    return table @ sparse.diags(1 / np.asarray(table.sum(axis=0)).ravel())


def _neighbours(points: Array, queries: Array) -> tuple[Array, Array]:
    """The nearest points to each query, and their shares, which fall with the distance."""
    distances, index = cKDTree(points).query(queries, 1 + np.arange(min(NEIGHBOURS, len(points))))
    shares = np.exp(-2 * (distances / (distances[:, -1:] + 1e-6)) ** 2)
    return index, shares / shares.sum(axis=1, keepdims=True)
