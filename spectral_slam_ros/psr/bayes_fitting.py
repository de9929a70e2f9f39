"""Ridge regression of a `BayesModel`'s operators from states, and choice of regularization."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from spectral_slam_ros.arrays import Array, batches
from spectral_slam_ros.linalg.regression import outer_rows
from spectral_slam_ros.psr.bayes import BayesModel, ObservationFeatures, with_actions
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.validation import validation_loss

SHRINKAGES = (1e-6, 0.03, 0.3, 3.0, 0.0)
RIDGES = (1e-6, 1e-4, 3e-3, 0.1, 1e4)  # the last leaves a linear model
MIN_RIDGE = 1e-13
MAX_NORM = 4.0  # in multiples of sqrt(d), the RMS norm of a whitened state


class SufficientStatistics:
    """Sums over steps of z z^T, kron(x', (1, phi)) z^T and kron(phi, phi) z^T.

    These are `gram`, `cross` and `feature_products`, in the notation of `BayesModel`.
    """

    def __init__(self, size: int, actions: int, features: int) -> None:
        self.count = 0
        self.gram = np.zeros((actions + 1, size, actions + 1, size))
        self.cross = np.zeros((size, features + 1, actions + 1, size))
        self.feature_products = np.zeros((features, features, actions + 1, size))

    def add(self, states: Array, controls: Array, features: Array, next_states: Array) -> None:
        for part in batches(len(states), 2048):
            z, phi = with_actions(states[part], controls[part]), features[part]
            padded = np.column_stack([np.ones(len(z)), phi])
            self.gram += (z.T @ z).reshape(self.gram.shape)
            self.cross += (outer_rows(next_states[part], padded).T @ z).reshape(self.cross.shape)
            products = outer_rows(phi, phi).T @ z
            self.feature_products += products.reshape(self.feature_products.shape)
        self.count += len(states)

    def transformed(self, basis: Array) -> "SufficientStatistics":
        """The statistics after the change of basis  x -> basis @ x."""
        new = copy(self)
        new.gram = np.einsum("ij,ajbk->aibk", basis, self.gram @ basis.T, optimize=True)
        new.cross = np.tensordot(basis, self.cross @ basis.T, 1)
        new.feature_products = self.feature_products @ basis.T
        return new

    def whitening(self, linear: int) -> tuple[Array, int]:
        """A basis in which the states are white, and the new size of their `linear` first entries.

        Those entries are kept apart from the others, which become their residuals.
        """
        second = self.gram[0, :, 0] / self.count
        basis, sizes, identity = np.eye(len(second))[:1], [], np.eye(len(second))
        for block in (identity[1:linear], identity[linear:]):
            scale = np.trace(block @ second @ block.T)
            block = block - block @ second @ basis.T @ basis
            values, axes = np.linalg.eigh(block @ second @ block.T)
            kept = values > 1e-10 * scale
            basis = np.vstack([basis, (axes[:, kept] / np.sqrt(values[kept])).T @ block])
            sizes.append(len(basis))
        return basis, sizes[0]

    def truncated(self, size: int) -> "SufficientStatistics":
        """The statistics of the state's first `size` entries."""
        return self.transformed(np.eye(self.feature_products.shape[-1])[:size])


Model = TypeVar("Model", bound=BayesModel)


def regress_operators(
    kind: type[Model],
    preprocessor: Preprocessor,
    observation_features: ObservationFeatures,
    statistics: SufficientStatistics,
    ridge: float,
    linear: int = 1,
) -> Model:
    """Whiten the states and solve the ridge regressions. The model's shrinkage is left at 0.

    The ridge spares the state's `linear` first entries, the action and the observation. Clean
    signals need their weights exactly, and shrinking them leaves the filter no gain to track with.
    """
    whitening, linear = statistics.whitening(linear)
    whitened = statistics.transformed(whitening)
    size, count = len(whitening), len(statistics.feature_products)
    ridges = np.full(whitened.gram.shape[:2], ridge)
    ridges[0, :linear] = ridges[:, 0] = MIN_RIDGE
    inputs = ridges.size
    gram = whitened.gram.reshape(inputs, inputs)
    inverse = np.linalg.inv(gram + statistics.count * np.diag(ridges.ravel()))
    sums = [total.reshape(-1, inputs) for total in (whitened.cross, whitened.feature_products)]
    cross_operator, feature_operator = (total @ inverse for total in sums)
    explained = cross_operator[1 : count + 1].T
    cross = (whitened.cross[:, 1:, 0, 0] - sums[0][:: count + 1] @ explained) / statistics.count
    residual = whitened.feature_products[..., 0, 0] - sums[0][1 : count + 1] @ explained
    floors = np.where(np.arange(count) < len(preprocessor.decoder), 1e-10, ridge)
    innovation_covariance = residual / statistics.count + np.diag(floors)
    return kind(
        preprocessor,
        observation_features,
        cross_operator,
        feature_operator,
        cross,
        innovation_covariance,
        shrinkage=0.0,
        max_norm=MAX_NORM * size**0.5,
        linear_size=None if preprocessor.alphabet else linear,  # symbols are bounded
    )


def tune_regularization(
    make: Callable[[float], Model], held_out: Experience
) -> tuple[float, float, float]:
    """(loss, ridge, shrinkage), by a search over the shrinkage and then over the ridge.

    `make` builds a model from a ridge.
    """
    first = make(RIDGES[1])
    shrinkage = min(
        SHRINKAGES, key=lambda s: validation_loss(replace(first, shrinkage=s), held_out)
    )
    return min(
        (validation_loss(replace(make(ridge), shrinkage=s), held_out), ridge, s)
        for ridge, s in [*((ridge, shrinkage) for ridge in RIDGES[:-1]), (RIDGES[-1], 0.0)]
    )
