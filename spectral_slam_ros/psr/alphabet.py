"""Discrete observations and their rewards as numbered symbols."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.psr.experience import Experience

MAX_SYMBOLS = 1000
REWARD_LEVELS = 12
UNKNOWN = -1


@dataclass(frozen=True)
class Alphabet:
    """A symbol is an (observation, reward) pair.

    Including the reward separates states that differ in nothing else, such as two exits of a maze.
    More than REWARD_LEVELS distinct rewards are binned. A step that ends its episode for good has
    a symbol of its own.
    """

    labels: Array  # (L,) the observations, as text
    observations: Array  # (O,) each symbol's index in `labels`
    rewards: Array  # (O,)
    terminals: Array | None = None  # (O,) booleans, if any symbol is terminal

    @staticmethod
    def of(experience: Experience) -> "Alphabet":
        obs = experience.observations.ravel()
        if not experience.has_symbols or (obs.dtype.kind == "i" and obs.min() < 0):
            raise InputError("a discrete model needs one word or non-negative integer a step")
        is_text = obs.dtype.kind == "U"
        if (len(np.unique(obs)) if is_text else obs.max()) >= MAX_SYMBOLS:
            raise InputError(
                f"a discrete model takes {MAX_SYMBOLS} observations; write measurements as floats"
            )
        if is_text:
            labels, index = np.unique(obs, return_inverse=True)
        else:
            labels, index = np.arange(int(obs.max()) + 1), obs
        levels, level = np.unique(experience.rewards, return_inverse=True)
        if len(levels) > REWARD_LEVELS:
            edges = np.linspace(levels[0], levels[-1], REWARD_LEVELS + 1)[1:-1]
            level = np.searchsorted(edges, experience.rewards)
        keys = (index.astype(int) * REWARD_LEVELS + level) * 2 + experience.terminals
        keys, symbol = np.unique(keys, return_inverse=True)
        rewards = np.bincount(symbol, experience.rewards) / np.bincount(symbol)
        terminals = keys % 2 == 1 if experience.terminals.any() else None
        return Alphabet(labels.astype(str), keys // 2 // REWARD_LEVELS, rewards, terminals)

    @property
    def ends(self) -> Array:
        """(O,): which symbols are terminal."""
        return np.zeros(len(self.rewards), bool) if self.terminals is None else self.terminals

    def indices(self, observations: Array) -> Array:
        """Label indices of observations given by label or by number; UNKNOWN if never seen."""
        if observations.size != len(observations):
            raise InputError(f"the model observes one symbol a step, not {observations.shape[1:]}")
        obs = observations.ravel()
        if obs.dtype.kind == "U":
            return np.array([self._index.get(label, UNKNOWN) for label in obs.tolist()])
        if (obs % 1 != 0).any():
            raise InputError("the model observes symbols, not measurements")
        return np.where((obs >= 0) & (obs < len(self.labels)), obs, UNKNOWN).astype(int)

    def indicators(self, observations: Array) -> Array:
        """One-hot rows (n, L)."""
        return 1.0 * (self.indices(observations)[:, None] == np.arange(len(self.labels)))

    def encode(self, observations: Array, rewards: Array, terminals: Array | bool = False) -> Array:
        """The symbol of each step: of those with its observation, the nearest in reward.

        If it can, that symbol is terminal just where the step is.
        """
        candidates = self._symbols_by_label[self.indices(observations)]
        residuals = abs(self.rewards[candidates] - rewards[:, None])
        mismatched = self.ends[candidates] != np.reshape(terminals, (-1, 1))
        residuals += mismatched * (residuals.max() + 1)
        residuals[candidates == UNKNOWN] = np.inf
        return candidates[np.arange(len(candidates)), np.argmin(residuals, axis=1)]

    def symbols(self, experience: Experience) -> Array:
        return self.encode(experience.observations, experience.rewards, experience.terminals)

    @cached_property
    def _index(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self.labels.tolist())}

    @cached_property
    def _symbols_by_label(self) -> Array:
        """Row l lists label l's symbols, padded with UNKNOWN. Row -1 is all padding."""
        rank_in_label = Runs(self.observations).places()
        candidates = np.full((len(self.labels) + 1, rank_in_label.max() + 1), UNKNOWN)
        candidates[self.observations, rank_in_label] = np.arange(len(rank_in_label))
        return candidates
