"""A model of symbols: a learned discrete PSR, or a POMDP."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.alphabet import UNKNOWN, Alphabet
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel, extremes, whole_support
from spectral_slam_ros.psr.model import LinearPredictor

FLOOR = 1e-6  # lower limit of a probability in `score`


@dataclass(frozen=True)
class DiscreteModel(LinearPredictor):
    kind: ClassVar[str] = "discrete"

    linear: LinearModel
    alphabet: Alphabet
    action_names: Array
    method: str  # "POMDP", or the learning method

    @staticmethod
    def from_pomdp(
        transitions: list[sparse.csr_matrix], emissions: Array, rewards: Array, start: Array,
        discount: float, action_names: list[str], labels: list[str],
    ) -> "DiscreteModel":  # fmt: skip
        """From each action's P(s' | s), P(o | a, s') as (A, S, O), and mean rewards (A, S)."""
        size, possible = len(start), emissions.any(axis=0).T
        width = int(possible.sum(axis=1).max())
        support = np.argsort(~possible, axis=1, kind="stable")[:, :width]
        if 2 * width > size:
            support = whole_support(len(labels), size)
        blocks = [
            sparse.diags(np.take_along_axis(emission.T, support, axis=1).ravel())
            @ transition.T.tocsr()[support.ravel()]
            for transition, emission in zip(transitions, emissions, strict=True)
        ]
        operators = sparse.vstack(blocks, "csr")
        if operators.nnz > 0.05 * np.prod(operators.shape):
            operators = operators.toarray()
        span, uniform = extremes(rewards), np.full(size, 1 / size)
        linear = LinearModel(
            start, np.ones(size), operators, support, rewards, span, uniform, discount
        )
        alphabet = Alphabet(np.array(labels), np.arange(len(labels)), np.zeros(len(labels)))
        return DiscreteModel(linear, alphabet, np.array(action_names), "POMDP")

    @staticmethod
    def learned(linear: LinearModel, alphabet: Alphabet, method: str) -> "DiscreteModel":
        return DiscreteModel(linear, alphabet, np.arange(linear.actions).astype(str), method)

    @property
    def is_learned(self) -> bool:
        return self.method != "POMDP"

    def encode(self, observations: Array, rewards: Array) -> Array:
        return self.alphabet.encode(observations, rewards)

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        posterior = self.linear.update(states, actions, codes)
        unknown = codes == UNKNOWN
        if unknown.any():
            posterior[unknown] = self.advance(states[unknown], actions[unknown])
        return posterior

    def expect(self, states: Array, actions: Array) -> Array:
        labels = sparse.identity(len(self.alphabet.labels), format="csr")
        return self.linear.probabilities(states, actions) @ labels[self.alphabet.observations]

    def sample(self, expected: Array) -> Array:
        return np.argmax(expected, axis=1)

    def summary(self) -> str:
        return f"{super().summary()} ({self.method})"

    def targets(self, experience: Experience) -> Array:
        return self.alphabet.indicators(experience.observations)

    def score(self, experience: Experience) -> float:
        """The mean log-probability of a step's observation and reward."""
        return self.log_likelihood(experience, self.filter(experience))

    def log_likelihood(self, experience: Experience, states: Array) -> float:
        """As `score`, given the states from `filter`."""
        symbols = self.alphabet.symbols(experience)
        probabilities = self.linear.probabilities(states, experience.actions)
        probability = probabilities[np.arange(len(symbols)), symbols] * (symbols != UNKNOWN)
        return float(np.log(np.maximum(probability, FLOOR)).mean())
