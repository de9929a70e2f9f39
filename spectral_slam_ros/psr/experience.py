"""Sequences of actions, observations and rewards, in episodes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError

MAX_ACTIONS = 1000
ARRAYS = ("observations", "actions", "rewards", "episode_starts", "action_probabilities")


@dataclass(frozen=True)
class Experience:
    """Observation t and reward t follow action t. Build it with `of`."""

    observations: Array  # (T, ...)
    actions: Array  # (T,) integer choices, all zero if there are none; or (T, k) floats
    rewards: Array  # (T,)
    episode_starts: Array  # (T,) booleans
    action_probabilities: Array  # (T,) the behaviour policy's probability of each action
    columns: tuple[str, ...] = ()  # a table's names for the observation's and action's entries

    @staticmethod
    def of(
        observations: ArrayLike,
        actions: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        episode_starts: ArrayLike | None = None,
        action_probabilities: ArrayLike | None = None,
    ) -> "Experience":
        """Check the arrays, and fill in those that are left out."""
        obs = np.asarray(observations)
        if obs.ndim == 0 or obs.size == 0:
            raise InputError("there are no observations")
        if obs.dtype.kind != "U":
            _require_numbers("observations", obs)

        def column(name: str, values: ArrayLike | None, default: Any) -> Array:
            array = np.full(len(obs), default) if values is None else np.asarray(values)
            if array.shape[:1] != (len(obs),) or array.ndim > 2:
                raise InputError(f"{name} has the shape {array.shape}, for {len(obs)} observations")
            _require_numbers(name, array)
            if name != "actions" and array.size != len(obs):
                raise InputError(f"{name} needs one value a step, not the shape {array.shape}")
            return array if name == "actions" else array.ravel()

        starts = column("episode_starts", episode_starts, False)
        probabilities = column("action_probabilities", action_probabilities, 1.0).astype(float)
        if not np.isin(starts, (0, 1)).all():
            raise InputError("episode_starts must be booleans")
        if (probabilities <= 0).any():
            raise InputError("action_probabilities must be positive")
        return Experience(
            obs,
            _actions(column("actions", actions, 0)),
            column("rewards", rewards, 0.0).astype(float),
            starts.astype(bool) | (np.arange(len(obs)) == 0),
            probabilities,
        )

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, steps: slice | Array) -> "Experience":
        """Some steps, in order. An episode starts wherever one was skipped."""
        subset = self._with(lambda name: getattr(self, name)[steps])
        skipped = np.diff(np.arange(len(self))[steps], prepend=-2) != 1
        return replace(subset, episode_starts=subset.episode_starts | skipped)

    @property
    def action_count(self) -> int:
        """How many actions there are to choose from; 0 if they are continuous."""
        return int(self.actions.max()) + 1 if self.actions.ndim == 1 else 0

    @property
    def has_images(self) -> bool:
        return self.observations.ndim >= 3

    @property
    def has_symbols(self) -> bool:
        obs = self.observations
        return obs.size == len(obs) and obs.dtype.kind in "iubU"

    @cached_property
    def timestep(self) -> Array:
        """(T,): each step's index within its episode."""
        steps = np.arange(len(self))
        return steps - np.maximum.accumulate(steps * self.episode_starts)

    @cached_property
    def remaining(self) -> Array:
        """(T,): how many steps of its episode follow each step."""
        lengths = np.diff(np.flatnonzero(np.append(self.episode_starts, True)))
        return np.repeat(lengths, lengths) - self.timestep - 1

    def chunks(self, width: int) -> Array:
        """Step indices in rows of at most this width, each within one episode, padded with -1."""
        firsts = np.flatnonzero(self.timestep % width == 0)
        offsets = np.arange(min(width, self.timestep.max() + 1))
        return np.where(offsets <= self.remaining[firsts, None], firsts[:, None] + offsets, -1)

    def followed_by(self, later: "Experience", follows: bool) -> "Experience":
        """Concatenate. With `follows`, `later` continues this one's last episode."""
        joined = self._with(
            lambda name: np.concatenate([getattr(self, name), getattr(later, name)])
        )
        joined.episode_starts[len(self)] = not follows
        return joined

    def cut(self, length: int) -> "Experience":
        """The same steps in episodes of at most this length, which can be filtered together."""
        return replace(self, episode_starts=self.timestep % length == 0)

    def split(self) -> tuple["Experience", "Experience"]:
        """Training and validation sets: about the first four fifths, and the rest."""
        split = len(self) * 4 // 5
        if self.timestep[split] < split // 2:
            split -= int(self.timestep[split])
        return self[:split], self[split:]

    def _with(self, array_named: Callable[[str], Any]) -> "Experience":
        return replace(self, **{name: array_named(name) for name in ARRAYS})


def _require_numbers(name: str, array: Array) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers, not {array.dtype}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        step = np.argwhere(~np.isfinite(array))[0, 0]
        raise InputError(f"{name} is not finite at step {step}")


def _actions(actions: Array) -> Array:
    if actions.dtype.kind == "f" or actions.size != len(actions):
        return actions.reshape(len(actions), -1).astype(float)
    if not 0 <= actions.min() <= actions.max() < MAX_ACTIONS:
        raise InputError(
            f"integer actions are choices from 0 to {MAX_ACTIONS - 1}; "
            "write continuous ones as floats"
        )
    return actions.ravel().astype(int)
