"""A PSR on features of observations and actions, filtered by kernel Bayes' rule (4.3, 4.4, 5.2).

The `feature`, `kernel` and `online` learners differ only in how they find the state space. All
regress this model from the same sufficient statistics (`bayes_fitting`).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import outer_rows
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.feature_maps import median_distance, sample
from spectral_slam_ros.psr.vector_model import VectorModel

EIGENFUNCTIONS, CENTRES = 8, 100  # Nyström features of an observation, and their landmarks
MAX_LINEAR = 1000.0  # in standard deviations


@dataclass(frozen=True)
class ObservationFeatures:
    """phi(o): the observation, then the leading eigenfunctions of a Gaussian kernel."""

    centres: Array
    width: float
    axes: Array

    @staticmethod
    def fit(obs: Array, symbols: bool, rng: np.random.Generator) -> "ObservationFeatures":
        centres = sample(obs, 0 if symbols else CENTRES, rng)  # one-hot rows need no kernel
        unprojected = ObservationFeatures(
            centres, median_distance(obs, rng) / 2, np.eye(obs.shape[1] + len(centres))
        )
        features = unprojected(sample(obs, 3000, rng))
        linear, kernels = np.hsplit(features, [obs.shape[1]])
        axes = np.eye(features.shape[1], obs.shape[1])
        if len(centres):  # PCA of the kernels' residuals after regression on the observation
            kernels = kernels - kernels.mean(axis=0)
            residuals = kernels - linear @ np.linalg.lstsq(linear, kernels, rcond=None)[0]
            directions, values = leading_directions(residuals.T, EIGENFUNCTIONS)
            whitening = directions / values * np.sqrt(len(residuals))
            axes = block_diag(np.eye(obs.shape[1]), whitening)
        return replace(unprojected, axes=axes)

    def __call__(self, obs: Array) -> Array:
        squares = cdist(obs, self.centres, "sqeuclidean")
        return np.hstack([obs, np.exp(-squares / (2 * self.width**2))]) @ self.axes


def with_actions(states: Array, controls: Array) -> Array:
    """The regressors z = kron((1, a), x), which make the operators bilinear in a and x."""
    return np.hstack([states, outer_rows(controls, states)])


@dataclass(frozen=True)
class BayesModel(VectorModel):
    """The conditional moments of the next state x' and of phi are linear in z = kron((1, a), x).

    The state has d entries, the first being the constant 1, and phi has m.
    """

    observation_features: ObservationFeatures
    cross_operator: Array  # (d * (m + 1), len(z)) gives E[kron(x', (1, phi)) | z]
    feature_operator: Array  # (m * m, len(z)) gives E[kron(phi, phi) | z]
    cross_covariance: Array  # (d, m) Cov(x', phi | z), averaged over the training data
    innovation_covariance: Array  # (m, m) Cov(phi | z), averaged likewise
    shrinkage: float  # weight of the averages, added to the conditional ones; 0 uses only them
    max_norm: float  # of a state, without its linear part
    linear_size: int | None = None  # the state's first entries, which are linear in the history

    def mean_state(self) -> Array:
        return np.eye(len(self.cross_covariance))[0]

    def encode(self, observations: Array, rewards: Array) -> Array:
        return self.observation_features(self.preprocessor.observations(observations))

    def drifted(self, states: Array, controls: Array) -> Array:
        mean_rows = self.cross_operator[:: len(self.innovation_covariance) + 1]
        return self._clipped(with_actions(states, controls) @ mean_rows.T)

    def mean(self, states: Array, controls: Array) -> Array:
        # The first entries of phi are the observation itself.
        linear_rows = self.cross_operator[1 : 1 + len(self.preprocessor.decoder)]
        return with_actions(states, controls) @ linear_rows.T

    def filtered(self, states: Array, controls: Array, codes: Array) -> Array:
        """Eq. 4.13 in centred form:  x' = E[x'] + Cov(x', phi) Cov(phi)^-1 (phi - E[phi]).

        The conditional covariances are noisy, so they are shrunk towards their averages. With a
        tiny positive shrinkage, indicator features give the discrete update of Eq. 3.6.
        """
        regressors = with_actions(states, controls)
        size, width = self.cross_covariance.shape
        mean = regressors @ self.cross_operator[:: width + 1].T
        expected = regressors @ self.cross_operator[1 : width + 1].T
        if not self.shrinkage:
            innovation = np.linalg.solve(self.innovation_covariance, (codes - expected).T).T
            return self._clipped(mean + innovation @ self.cross_covariance.T)
        cross = (regressors @ self.cross_operator.T).reshape(-1, size, width + 1)[..., 1:]
        covariance = (regressors @ self.feature_operator.T).reshape(-1, width, width)
        cross -= mean[..., None] * expected[:, None]
        covariance -= expected[..., None] * expected[:, None]
        values, axes = np.linalg.eigh(covariance)
        values = np.maximum(abs(values), 1e-13 * abs(values).max(axis=1, keepdims=True))
        covariance = (axes * values[:, None]) @ axes.swapaxes(1, 2)  # positive definite
        covariance += self.shrinkage * self.innovation_covariance
        innovation = np.linalg.solve(covariance, (codes - expected)[..., None])
        cross += self.shrinkage * self.cross_covariance
        return self._clipped(mean + (cross @ innovation)[..., 0])

    def _clipped(self, states: Array) -> Array:
        """Clip the norm to `max_norm`, so that the filter cannot diverge, and restore x[0] = 1."""
        rest, linear = states[:, self.linear_size :], states[:, : self.linear_size or 0]
        rest /= np.maximum(np.linalg.norm(rest, axis=1, keepdims=True) / self.max_norm, 1)
        np.clip(linear, -MAX_LINEAR, MAX_LINEAR, out=linear)
        states[:, 0] = 1
        return states
