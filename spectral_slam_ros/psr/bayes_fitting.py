"""Ridge regression of a `BayesModel`'s operators from states, and choice of regularization."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from spectral_slam_ros.arrays import Array, batches
from spectral_slam_ros.linalg.regression import outer_rows, ridged
from spectral_slam_ros.psr.bayes import BayesModel, ObservationFeatures, with_actions
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.preprocessing import Preprocessor

SHRINKAGES = (1e-6, 0.03, 0.3, 3.0, 0.0)
RIDGES = (1e-6, 1e-4, 3e-3)
HORIZON, CHUNK, MAX_VALIDATION_STEPS = 10, 100, 1500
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
) -> Model:
    """Whiten the states and solve the ridge regressions. The model's shrinkage is left at 0."""
    second = statistics.gram[0, :, 0] / statistics.count
    values, axes = np.linalg.eigh(second[1:, 1:] - np.outer(second[0, 1:], second[0, 1:]))
    kept = values > 1e-9 * values[-1]
    whitening = (axes[:, kept] / np.sqrt(values[kept])).T
    whitening = np.block([[np.eye(len(second))[:1]], [-whitening @ second[1:, :1], whitening]])
    whitened = statistics.transformed(whitening)

    size = len(whitening)
    count = len(statistics.feature_products)
    inputs = whitened.gram[..., 0, 0].size
    inverse = np.linalg.inv(ridged(whitened.gram.reshape(inputs, inputs), ridge))
    sums = [total.reshape(-1, inputs) for total in (whitened.cross, whitened.feature_products)]
    cross_operator, feature_operator = (total @ inverse for total in sums)
    explained = cross_operator[1 : count + 1].T
    cross = (whitened.cross[:, 1:, 0, 0] - sums[0][:: count + 1] @ explained) / statistics.count
    residual = whitened.feature_products[..., 0, 0] - sums[0][1 : count + 1] @ explained
    innovation_covariance = ridged(residual / statistics.count, 1e-6) + 1e-12 * np.eye(count)
    return kind(
        preprocessor,
        observation_features,
        cross_operator,
        feature_operator,
        cross,
        innovation_covariance,
        shrinkage=0.0,
        max_norm=MAX_NORM * size**0.5,
    )


def validation_loss(model: BayesModel, held_out: Experience) -> float:
    """log MSE of one-step prediction, plus log MSE of prediction HORIZON steps ahead."""
    # A score on symbols is noisier, so it gets more steps.
    limit = 10 * MAX_VALIDATION_STEPS if model.preprocessor.alphabet else MAX_VALIDATION_STEPS
    held_out = held_out[-limit:].cut(CHUNK)
    states = model.filter(held_out)
    targets = model.targets(held_out)
    past_burn_in = held_out.timestep >= min(10, held_out.timestep.max() // 2)
    residuals = (
        model.predict(held_out, h, states).reshape(targets.shape) - targets for h in (1, HORIZON)
    )
    return float(sum(np.log((r[past_burn_in] ** 2).mean() + 1e-300) for r in residuals))


def tune_regularization(
    make: Callable[[float], Model], held_out: Experience
) -> tuple[float, float, float]:
    """(loss, ridge, shrinkage), by a search over the shrinkage and then over the ridge.

    `make` builds a model from a ridge.
    """
    first = make(RIDGES[1])
    shrinkage = min(
        SHRINKAGES,
        key=lambda shrinkage: validation_loss(replace(first, shrinkage=shrinkage), held_out),
    )
    return min(
        (validation_loss(replace(make(ridge), shrinkage=shrinkage), held_out), ridge, shrinkage)
        for ridge in RIDGES
    )
