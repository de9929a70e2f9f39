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
NO_ACTION = -1  # on an episode's first row, which is then what reset showed; NaN if continuous
ARRAYS = (
    "observations", "actions", "rewards", "episode_starts", "action_probabilities", "terminals",
)  # fmt: skip


@dataclass(frozen=True)
class Experience:
    """Observation t and reward t follow action t. Build it with `of`."""

    observations: Array  # (T, ...)
    actions: Array  # (T,) integer choices, all zero if there are none; or (T, k) floats
    rewards: Array  # (T,)
    episode_starts: Array  # (T,) booleans
    action_probabilities: Array  # (T,) the behaviour policy's probability of each action
    terminals: Array  # (T,) booleans: the episode ended for good here, and was not merely cut
    columns: tuple[str, ...] = ()  # a table's names for the observation's and action's entries

    @staticmethod
    def of(
        observations: ArrayLike,
        actions: ArrayLike | None = None,
        rewards: ArrayLike | None = None,
        episode_starts: ArrayLike | None = None,
        action_probabilities: ArrayLike | None = None,
        terminals: ArrayLike | None = None,
    ) -> "Experience":
        """Check the arrays, and fill in those that are left out.

        An episode also starts after each terminal step. Given `terminals` but no
        `episode_starts`, one starts at each row with no action too.
        """
        obs = np.asarray(observations)
        if obs.ndim == 0 or obs.size == 0:
            raise InputError("there are no observations")
        if obs.dtype.kind != "U":
            _require_numbers("observations", obs)

        def column(name: str, values: ArrayLike | None, default: Any) -> Array:
            array = np.full(len(obs), default) if values is None else np.asarray(values)
            if array.shape[:1] != (len(obs),) or array.ndim > 2:
                raise InputError(f"{name} has the shape {array.shape}, for {len(obs)} observations")
            _require_numbers(name, array, allow_nan=name == "actions")
            if name != "actions" and array.size != len(obs):
                raise InputError(f"{name} needs one value a step, not the shape {array.shape}")
            return array if name == "actions" else array.ravel()

        starts = column("episode_starts", episode_starts, False)
        probabilities = column("action_probabilities", action_probabilities, 1.0).astype(float)
        ends = column("terminals", terminals, False)
        for name, flags in (("episode_starts", starts), ("terminals", ends)):
            if not np.isin(flags, (0, 1)).all():
                raise InputError(f"{name} must be booleans")
        if (probabilities <= 0).any():
            raise InputError("action_probabilities must be positive")
        taken = _actions(column("actions", actions, 0))
        resets = is_reset(taken)
        starts = starts.astype(bool) | np.append(True, ends[:-1].astype(bool))
        if episode_starts is None and terminals is not None:
            starts |= resets
        if (resets & ~starts).any() or resets.all():
            raise InputError(
                f"step {np.argmax(resets & ~starts)} has no action (-1 or NaN), which only an "
                "episode's first row may lack; mark the episodes, or write forces as floats"
            )
        earned = column("rewards", rewards, 0.0).astype(float)
        return Experience(obs, taken, earned, starts, probabilities, ends.astype(bool))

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
    def resets(self) -> Array:
        """(T,): which rows are what reset showed, and follow no action."""
        return is_reset(self.actions)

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

    def with_reset_actions(self) -> "Experience":
        """The rows that follow no action get each choice in turn.

        A model learned so has a first step that ignores its action, and shows what reset does.
        """
        turns = np.cumsum(self.resets) % self.action_count
        return replace(self, actions=np.where(self.resets, turns, self.actions))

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
        joined.episode_starts[len(self)] = not follows or self.terminals[-1] or later.resets[0]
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


def is_reset(actions: Array) -> Array:
    """Which of some actions, choices (T,) or continuous (T, k), stand for no action."""
    return np.asarray(actions == NO_ACTION if actions.ndim == 1 else np.isnan(actions).all(axis=1))


def _require_numbers(name: str, array: Array, allow_nan: bool = False) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must be numbers, not {array.dtype}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        rows = array.reshape(len(array), -1)
        bad = ~np.isfinite(rows).all(axis=1) & ~(allow_nan & is_reset(rows))
        if bad.any():
            raise InputError(f"{name} is not finite at step {np.argmax(bad)}")


def _actions(actions: Array) -> Array:
    if actions.dtype.kind == "f" or actions.size != len(actions):
        return actions.reshape(len(actions), -1).astype(float)
    if not NO_ACTION <= actions.min() <= actions.max() < MAX_ACTIONS:
        raise InputError(
            f"integer actions are choices from 0 to {MAX_ACTIONS - 1}; "
            "write continuous ones as floats"
        )
    return actions.ravel().astype(int)
