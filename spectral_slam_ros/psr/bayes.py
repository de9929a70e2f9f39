"""A PSR with features of its observations and actions, and Bayes' rule on those (4.3, 4.4, 5.2).

The `feature`, `kernel` and `online` learners differ in how they find the state. They all gather
the same moments, and make this model of them.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import ridged
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.features import median_distance, sample
from spectral_slam_ros.psr.signals import Signals, VectorModel

CURVES, CENTRES = 8, 100  # kernel features of an observation, and the samples that span them
DOUBTS = (1e-6, 0.03, 0.3, 3.0, 0.0)
RIDGES = (1e-6, 1e-4, 3e-3)
HORIZON, CHUNK, MOST_JUDGED = 10, 100, 1500
REACH = 4.0  # times the typical length of a state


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
        own = some[:, : seen.shape[1]]
        kernels = some[:, seen.shape[1] :] - some[:, seen.shape[1] :].mean(axis=0)
        axes = np.eye(some.shape[1])[:, : seen.shape[1]]
        if len(centres):
            rest = kernels - own @ np.linalg.lstsq(own, kernels, rcond=None)[0]
            curves, values = leading_directions(rest.T, CURVES)
            axes = np.hstack(
                [axes, np.pad(curves / values * np.sqrt(len(rest)), ((seen.shape[1], 0), (0, 0)))]
            )
        return replace(bare, axes=axes)

    def __call__(self, seen: Array) -> Array:
        squares = (
            (seen**2).sum(axis=1)[:, None]
            - 2 * seen @ self.centres.T
            + (self.centres**2).sum(axis=1)
        )
        return np.hstack([seen, np.exp(-squares / (2 * self.width**2))]) @ self.axes


def lifted(states: Array, done: Array) -> Array:
    """The state times a constant and each of the action's numbers."""
    return np.hstack([states, (done[:, :, None] * states[:, None]).reshape(len(states), -1)])


class Moments:
    """Sums over steps. A state's first entry is the constant one."""

    def __init__(self, size: int, actions: int, senses: int) -> None:
        self.count = 0
        self.own = np.zeros((actions + 1, size, actions + 1, size))
        self.joint = np.zeros(
            (size, senses + 1, actions + 1, size)
        )  # the next state, times one and the senses
        self.sensed = np.zeros((senses, senses, actions + 1, size))

    def add(self, states: Array, done: Array, sensed: Array, following: Array) -> None:
        for first in range(0, len(states), 2048):
            part = slice(first, first + 2048)
            given = lifted(states[part], done[part])
            senses = sensed[part]
            after = following[part]
            self.own += (given.T @ given).reshape(self.own.shape)
            padded = np.column_stack([np.ones(len(given)), senses])
            for total, one, two in ((self.joint, after, padded), (self.sensed, senses, senses)):
                total += (
                    (one[:, :, None] * two[:, None]).reshape(len(given), -1).T @ given
                ).reshape(total.shape)
        self.count += len(states)

    def turned(self, turn: Array) -> "Moments":
        """Of states that are `turn` times the old ones."""
        new = copy(self)
        new.own = np.einsum("ij,ajbk->aibk", turn, self.own @ turn.T, optimize=True)
        new.joint = np.tensordot(turn, self.joint @ turn.T, 1)
        new.sensed = self.sensed @ turn.T
        return new

    def leading(self, size: int) -> "Moments":
        """Of the states' first entries alone."""
        return self.turned(np.eye(self.sensed.shape[-1])[:size])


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
        return self.signals.decode(
            self._given(states, actions) @ self.joint[1 : 1 + len(self.signals.backward)].T
        )

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        """Eq. 4.13, in centred form.

        Conditional covariances are noisy, so they are shrunk towards their averages. With no
        doubt and indicator features, this is the discrete update of Eq. 3.6.
        """
        given = self._given(states, actions)
        size, senses = self.cross.shape
        mean, expected = given @ self.joint[:: senses + 1].T, given @ self.joint[1 : senses + 1].T
        if not self.doubt:
            return self._tamed(
                mean + np.linalg.solve(self.spread, (codes - expected).T).T @ self.cross.T
            )
        cross = (given @ self.joint.T).reshape(-1, size, senses + 1)[..., 1:] - mean[
            ..., None
        ] * expected[:, None]
        spread = (given @ self.sensed.T).reshape(-1, senses, senses) - expected[
            ..., None
        ] * expected[:, None]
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


Model = TypeVar("Model", bound=BayesModel)


def model_of(
    kind: type[Model], signals: Signals, senses: Senses, moments: Moments, ridge: float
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
    reach = REACH * np.sqrt(size)
    return kind(
        signals,
        senses,
        joint,
        sensed,
        cross,
        ridged(spread, 1e-6) + 1e-12 * np.eye(count),
        0.0,
        reach,
    )


def judged(model: BayesModel, held_out: Experience) -> float:
    """The log of the one-step error and of the error some steps ahead, added."""
    held_out = held_out[-MOST_JUDGED * (1 + 9 * bool(model.signals.alphabet)) :].cut(CHUNK)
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
