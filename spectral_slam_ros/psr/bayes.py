"""A PSR with features of its observations and actions, and Bayes' rule on those (4.3, 4.4, 5.2).

The `feature`, `kernel` and `online` learners differ in how they find the state. They all gather
the same moments, and make this model of them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import outer_rows
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.feature_maps import median_distance, sample
from spectral_slam_ros.psr.signals import VectorModel

CURVES, CENTRES = 8, 100  # kernel features of an observation, and the samples that span them


@dataclass(frozen=True)
class Senses:
    """An observation's features: itself, and the leading eigenfunctions of a Gaussian kernel."""

    centres: Array
    width: float
    axes: Array

    @staticmethod
    def fit(seen: Array, symbols: bool, rng: np.random.Generator) -> "Senses":
        centres = sample(seen, 0 if symbols else CENTRES, rng)  # indicators need no more
        bare = Senses(centres, median_distance(seen, rng) / 2, np.eye(seen.shape[1] + len(centres)))
        some = bare(sample(seen, 3000, rng))
        own, kernels = np.hsplit(some, [seen.shape[1]])
        axes = np.eye(some.shape[1], seen.shape[1])
        if len(centres):  # keep what the kernels add to the observation itself
            kernels = kernels - kernels.mean(axis=0)
            rest = kernels - own @ np.linalg.lstsq(own, kernels, rcond=None)[0]
            curves, values = leading_directions(rest.T, CURVES)
            white = curves / values * np.sqrt(len(rest))
            axes = block_diag(np.eye(seen.shape[1]), white)
        return replace(bare, axes=axes)

    def __call__(self, seen: Array) -> Array:
        squares = cdist(seen, self.centres, "sqeuclidean")
        return np.hstack([seen, np.exp(-squares / (2 * self.width**2))]) @ self.axes


def lifted(states: Array, done: Array) -> Array:
    """The state times a constant and each of the action's numbers."""
    return np.hstack([states, outer_rows(done, states)])


@dataclass(frozen=True)
class BayesModel(VectorModel):
    """Given the state and the action, each of these operators gives one conditional moment."""

    senses: Senses
    joint: Array  # (d * (m + 1), inputs) the next state, times one and the observation's features
    sensed: Array  # (m * m, inputs) those features' products
    cross: Array  # (d, m) and (m, m): the two covariances, on average over the states
    spread: Array
    doubt: float  # how much of the averages is added to the conditional ones; 0 uses them alone
    reach: float

    def start(self) -> Array:
        return np.eye(len(self.cross))[0]

    def encode(self, observations: Array, rewards: Array) -> Array:
        return self.senses(self.signals.observations(observations))

    def advance(self, states: Array, actions: Array) -> Array:
        return self._tamed(self._given(states, actions) @ self.joint[:: len(self.spread) + 1].T)

    def expect(self, states: Array, actions: Array) -> Array:
        plain = self.joint[1 : 1 + len(self.signals.backward)]  # the features that are not kernels
        return self.signals.decode(self._given(states, actions) @ plain.T)

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        """Eq. 4.13, in centred form.

        Conditional covariances are noisy, so they are shrunk towards their averages. With no
        doubt and indicator features, this is the discrete update of Eq. 3.6.
        """
        given = self._given(states, actions)
        size, senses = self.cross.shape
        mean, expected = given @ self.joint[:: senses + 1].T, given @ self.joint[1 : senses + 1].T
        if not self.doubt:
            surprise = np.linalg.solve(self.spread, (codes - expected).T).T
            return self._tamed(mean + surprise @ self.cross.T)
        cross = (given @ self.joint.T).reshape(-1, size, senses + 1)[..., 1:]
        spread = (given @ self.sensed.T).reshape(-1, senses, senses)
        cross -= mean[..., None] * expected[:, None]
        spread -= expected[..., None] * expected[:, None]
        values, axes = np.linalg.eigh(spread)
        spread = (axes * abs(values)[:, None]) @ axes.swapaxes(1, 2) + self.doubt * self.spread
        surprise = np.linalg.solve(spread, (codes - expected)[..., None])
        return self._tamed(mean + ((cross + self.doubt * self.cross) @ surprise)[..., 0])

    def _given(self, states: Array, actions: Array) -> Array:
        return lifted(states, self.signals.actions(actions))

    def _tamed(self, states: Array) -> Array:
        """States stay about where the training data was, so the filter cannot run away."""
        states /= np.maximum(np.linalg.norm(states, axis=1, keepdims=True) / self.reach, 1)
        states[:, 0] = 1
        return states
