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
        if is_text:
            labels, index = np.unique(seen, return_inverse=True)
        else:
            labels, index = np.arange(int(seen.max()) + 1), seen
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
        place = Runs(self.observations).places()
        options = np.full((len(self.labels) + 1, place.max() + 1), UNKNOWN)
        options[self.observations, place] = np.arange(len(place))
        return options
