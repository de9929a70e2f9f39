"""From states to a `BayesModel`: the moments, the operators, and their regularization."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from spectral_slam_ros.arrays import Array, batches
from spectral_slam_ros.linalg.regression import outer_rows, ridged
from spectral_slam_ros.psr.bayes import BayesModel, Senses, lifted
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.signals import Signals

DOUBTS = (1e-6, 0.03, 0.3, 3.0, 0.0)
RIDGES = (1e-6, 1e-4, 3e-3)
HORIZON, CHUNK, MOST_JUDGED = 10, 100, 1500
REACH = 4.0  # times the typical length of a state


class StepSums:
    """Sums over steps. A state's first entry is the constant one."""

    def __init__(self, size: int, actions: int, senses: int) -> None:
        self.count = 0
        self.own = np.zeros((actions + 1, size, actions + 1, size))
        # The next state, times one and the senses.
        self.joint = np.zeros((size, senses + 1, actions + 1, size))
        self.sensed = np.zeros((senses, senses, actions + 1, size))

    def add(self, states: Array, done: Array, sensed: Array, following: Array) -> None:
        for part in batches(len(states), 2048):
            given, senses = lifted(states[part], done[part]), sensed[part]
            padded = np.column_stack([np.ones(len(given)), senses])
            self.own += (given.T @ given).reshape(self.own.shape)
            self.joint += (outer_rows(following[part], padded).T @ given).reshape(self.joint.shape)
            self.sensed += (outer_rows(senses, senses).T @ given).reshape(self.sensed.shape)
        self.count += len(states)

    def turned(self, turn: Array) -> "StepSums":
        """Of states that are `turn` times the old ones."""
        new = copy(self)
        new.own = np.einsum("ij,ajbk->aibk", turn, self.own @ turn.T, optimize=True)
        new.joint = np.tensordot(turn, self.joint @ turn.T, 1)
        new.sensed = self.sensed @ turn.T
        return new

    def leading(self, size: int) -> "StepSums":
        """Of the states' first entries alone."""
        return self.turned(np.eye(self.sensed.shape[-1])[:size])


Model = TypeVar("Model", bound=BayesModel)


def model_of(
    kind: type[Model], signals: Signals, senses: Senses, moments: StepSums, ridge: float
) -> Model:
    """With the states centred and whitened, and the averages of the covariances alone."""
    second = moments.own[0, :, 0] / moments.count
    values, axes = np.linalg.eigh(second[1:, 1:] - np.outer(second[0, 1:], second[0, 1:]))
    kept = values > 1e-9 * values[-1]
    white = (axes[:, kept] / np.sqrt(values[kept])).T
    white = np.block([[np.eye(len(second))[:1]], [-white @ second[1:, :1], white]])
    clean = moments.turned(white)

    size = len(white)
    count = len(moments.sensed)
    inputs = clean.own[..., 0, 0].size
    inverse = np.linalg.inv(ridged(clean.own.reshape(inputs, inputs), ridge))
    sums = [total.reshape(-1, inputs) for total in (clean.joint, clean.sensed)]
    joint, sensed = (total @ inverse for total in sums)
    explained = joint[1 : count + 1].T
    cross = (clean.joint[:, 1:, 0, 0] - sums[0][:: count + 1] @ explained) / moments.count
    spread = (clean.sensed[..., 0, 0] - sums[0][1 : count + 1] @ explained) / moments.count
    spread = ridged(spread, 1e-6) + 1e-12 * np.eye(count)
    return kind(signals, senses, joint, sensed, cross, spread, doubt=0.0, reach=REACH * size**0.5)


def judged(model: BayesModel, held_out: Experience) -> float:
    """The log of the one-step error and of the error some steps ahead, added."""
    most = 10 * MOST_JUDGED if model.signals.alphabet else MOST_JUDGED  # a symbol says little
    held_out = held_out[-most:].cut(CHUNK)
    states = model.filter(held_out)
    targets = model.targets(held_out)
    settled = held_out.age >= min(10, held_out.age.max() // 2)
    misses = (
        model.predict(held_out, h, states).reshape(targets.shape) - targets for h in (1, HORIZON)
    )
    return float(sum(np.log((miss[settled] ** 2).mean() + 1e-300) for miss in misses))


def tuned(make: Callable[[float], Model], held_out: Experience) -> tuple[float, float, float]:
    """The error, the ridge and the doubt of the best model, which `make` builds from a ridge."""
    first = make(RIDGES[1])
    doubt = min(DOUBTS, key=lambda doubt: judged(replace(first, doubt=doubt), held_out))
    return min(
        (judged(replace(make(ridge), doubt=doubt), held_out), ridge, doubt) for ridge in RIDGES
    )
