"""A model of symbols: a learned discrete PSR, or a POMDP."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.model import Plannable

MAX_SYMBOLS = 1000
REWARD_LEVELS = 12
FLOOR = 1e-6  # the least probability that a score gives anything
UNKNOWN = -1


@dataclass(frozen=True)
class Alphabet:
    """A symbol is an observation with its reward. Without it, two exits can look alike."""

    labels: Array  # (L,) the observations, as text
    observations: Array  # (O,) each symbol's index in `labels`
    rewards: Array  # (O,)

    @staticmethod
    def of(experience: Experience) -> "Alphabet":
        seen = experience.observations.ravel()
        if not experience.has_symbols or (seen.dtype.kind == "i" and seen.min() < 0):
            raise InputError("a discrete model needs one word or non-negative integer a step")
        is_text = seen.dtype.kind == "U"
        if (len(np.unique(seen)) if is_text else seen.max()) >= MAX_SYMBOLS:
            raise InputError(
                f"a discrete model takes {MAX_SYMBOLS} observations; write measurements as floats"
            )
        labels, index = (
            np.unique(seen, return_inverse=True)
            if is_text
            else (np.arange(int(seen.max()) + 1), seen)
        )
        levels, level = np.unique(experience.rewards, return_inverse=True)
        if len(levels) > REWARD_LEVELS:
            edges = np.linspace(levels[0], levels[-1], REWARD_LEVELS + 1)[1:-1]
            level = np.searchsorted(edges, experience.rewards)
        pairs, symbol = np.unique(index.astype(int) * REWARD_LEVELS + level, return_inverse=True)
        rewards = np.bincount(symbol, experience.rewards) / np.bincount(symbol)
        return Alphabet(labels.astype(str), pairs // REWARD_LEVELS, rewards)

    def indices(self, observations: Array) -> Array:
        """Of observations given by label or by number; UNKNOWN for those never seen."""
        if observations.size != len(observations):
            raise InputError(f"the model observes one symbol a step, not {observations.shape[1:]}")
        seen = observations.ravel()
        if seen.dtype.kind == "U":
            return np.array([self._index.get(label, UNKNOWN) for label in seen.tolist()])
        if (seen % 1 != 0).any():
            raise InputError("the model observes symbols, not measurements")
        return np.where((seen >= 0) & (seen < len(self.labels)), seen, UNKNOWN).astype(int)

    def indicators(self, observations: Array) -> Array:
        return 1.0 * (self.indices(observations)[:, None] == np.arange(len(self.labels)))

    def encode(self, observations: Array, rewards: Array) -> Array:
        """Each observation's symbol with the nearest reward."""
        options = self._options[self.indices(observations)]
        misses = np.where(options == UNKNOWN, np.inf, abs(self.rewards[options] - rewards[:, None]))
        return options[np.arange(len(options)), np.argmin(misses, axis=1)]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels.tolist())}

    @cached_property
    def _options(self) -> Array:
        """Each label's symbols, padded; the extra last row serves UNKNOWN."""
        place = np.arange(len(self.observations)) - np.searchsorted(
            self.observations, self.observations
        )
        options = np.full((len(self.labels) + 1, place.max() + 1), UNKNOWN)
        options[self.observations, place] = np.arange(len(place))
        return options


@dataclass(frozen=True)
class DiscreteModel(Plannable):
    kind: ClassVar[str] = "discrete"

    linear: LinearModel
    alphabet: Alphabet
    action_names: Array
    method: str  # how it was made

    @staticmethod
    def from_pomdp(
        transitions: list[sparse.csr_matrix], sensors: Array, rewards: Array, start: Array,
        discount: float, action_names: list[str], labels: list[str],
    ) -> "DiscreteModel":  # fmt: skip
        """From each action's P(s' | s), P(o | a, s') as (A, S, O), and mean rewards (A, S)."""
        size, possible = len(start), sensors.any(axis=0).T
        width = int(possible.sum(axis=1).max())
        support = np.argsort(~possible, axis=1, kind="stable")[:, :width]
        if 2 * width > size:
            support = np.tile(np.arange(size), (len(labels), 1))
        blocks = [
            sparse.diags(np.take_along_axis(sensor.T, support, axis=1).ravel())
            @ moves.T.tocsr()[support.ravel()]
            for moves, sensor in zip(transitions, sensors, strict=True)
        ]
        operators = sparse.vstack(blocks, "csr")
        if operators.nnz > 0.05 * np.prod(operators.shape):
            operators = operators.toarray()
        span = np.array([rewards.min(), rewards.max()])
        uniform = np.full(size, 1 / size)
        linear = LinearModel(
            start, np.ones(size), operators, support, rewards, span, discount, uniform
        )
        alphabet = Alphabet(np.array(labels), np.arange(len(labels)), np.zeros(len(labels)))
        return DiscreteModel(linear, alphabet, np.array(action_names), "POMDP")

    def encode(self, observations: Array, rewards: Array) -> Array:
        return self.alphabet.encode(observations, rewards)

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        after = self.linear.update(states, actions, codes)
        unknown = codes == UNKNOWN
        if unknown.any():
            after[unknown] = self.advance(states[unknown], actions[unknown])
        return after

    def expect(self, states: Array, actions: Array) -> Array:
        labels = self.alphabet.observations[:, None] == np.arange(len(self.alphabet.labels))
        return self.linear.probabilities(states, actions) @ labels

    def sample(self, expected: Array) -> Array:
        return np.argmax(expected, axis=1)

    def summary(self) -> str:
        return f"{super().summary()} ({self.method})"

    def targets(self, experience: Experience) -> Array:
        return self.alphabet.indicators(experience.observations)

    def score(self, experience: Experience) -> float:
        """The mean log-probability of a step's observation and reward."""
        symbols = self.encode(experience.observations, experience.rewards)
        chances = self.linear.probabilities(self.filter(experience), experience.actions)
        chance = chances[np.arange(len(symbols)), symbols] * (symbols != UNKNOWN)
        return float(np.log(np.maximum(chance, FLOOR)).mean())
