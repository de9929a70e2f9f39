"""Observations and actions of any form as vectors of about unit size, and back."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.alphabet import Alphabet
from spectral_slam_ros.psr.camera import thumbnail_shape, thumbnails
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Projection
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.settings import LearnSettings

COMPONENTS = 24  # of an observation that has more numbers than this
SMALL_IMAGE = 64  # pixels a side up to which an image is used as it is


@dataclass(frozen=True)
class Signals:
    shape: Array  # of one observation
    forward: Projection
    backward: Array
    choices: int
    action_scale: Projection
    alphabet: Alphabet | None = None
    columns: Array | None = None  # their names, if it was learned from a table

    @staticmethod
    def fit(experience: Experience, settings: LearnSettings) -> "Signals":
        seen, alphabet = experience.observations, None
        shape: tuple[int, ...] = seen.shape[1:]
        if experience.has_symbols:
            alphabet = Alphabet.of(experience)
            shape = (len(alphabet.labels),)
        elif experience.has_images and max(shape[:2]) > SMALL_IMAGE:
            shape = thumbnail_shape(seen, settings.image_size)
        rows = _flat(seen, shape, alphabet)
        most = max(COMPONENTS, settings.rank)
        if rows.shape[1] > most and not alphabet:
            principal = Projection.principal(rows, most, np.random.default_rng(0))
            size = principal(rows[:5000]).std(axis=0).max() + 1e-12
            forward = Projection(principal.mean, principal.axes / size)
        else:
            forward = _standard(rows)
        actions = _columns(experience.actions, experience.choices)
        backward = np.linalg.pinv(forward.axes, 1e-12)
        return Signals(
            shape=np.array(shape, int),
            forward=forward,
            backward=backward,
            choices=experience.choices,
            action_scale=_standard(actions),
            alphabet=alphabet,
            columns=np.array(experience.columns) if experience.columns else None,
        )

    def require_order(self, columns: tuple[str, ...]) -> None:
        """Refuse a table that has a known column in another place, which would mix them up."""
        known = [] if self.columns is None else self.columns.tolist()
        if any(name in known and known.index(name) != place for place, name in enumerate(columns)):
            raise InputError(f"the model needs the columns in the order {', '.join(known)}")

    def observations(self, seen: Array) -> Array:
        return self.forward(_flat(seen, tuple(self.shape), self.alphabet))

    def actions(self, done: Array) -> Array:
        columns = _columns(done, self.choices)
        if columns.shape[1] != len(self.action_scale.mean):
            raise InputError(
                f"the model takes actions of {len(self.action_scale.mean)} numbers, "
                f"not {columns.shape[1]}"
            )
        return self.action_scale(columns)

    def decode(self, vectors: Array) -> Array:
        rows = vectors @ self.backward + self.forward.mean
        if self.alphabet:
            rows = np.maximum(rows, 1e-12)
            rows /= rows.sum(axis=1, keepdims=True)
        return rows.reshape(len(rows), *self.shape)


@dataclass(frozen=True)
class VectorModel(Predictor):
    """A model that works on `Signals`."""

    signals: Signals

    @property
    def choices(self) -> int:
        return self.signals.choices

    def filter(self, experience: Experience) -> Array:
        self.signals.require_order(experience.columns)
        return super().filter(experience)

    def encode(self, observations: Array, rewards: Array) -> Array:
        return self.signals.observations(observations)

    def targets(self, experience: Experience) -> Array:
        alphabet = self.signals.alphabet
        return alphabet.indicators(experience.observations) if alphabet else experience.observations

    def idle_action(self) -> Array:
        return super().idle_action() if self.choices else self.signals.action_scale.mean[None]

    def sample(self, expected: Array) -> Array:
        return np.argmax(expected, axis=1) if self.signals.alphabet else expected


def _flat(seen: Array, shape: tuple[int, ...], alphabet: Alphabet | None) -> Array:
    if alphabet:
        return alphabet.indicators(seen)
    if seen.ndim >= 3 and len(shape) == 3 and seen.shape[1:] != shape:
        seen = thumbnails(seen, shape)
    if seen.dtype.kind == "U" or seen[0].size != np.prod(shape):
        raise InputError(
            f"the model observes numbers of the shape {tuple(map(int, shape))}, "
            f"not {seen.shape[1:]}"
        )
    return seen.reshape(len(seen), -1)


def _columns(actions: Array, choices: int) -> Array:
    """A choice becomes indicators of all but the first, so that having none takes no column."""
    return 1.0 * (actions[:, None] == np.arange(1, choices)) if choices else actions


def _standard(rows: Array) -> Projection:
    deviations = rows.std(axis=0)
    return Projection(rows.mean(axis=0), np.diag(1 / np.where(deviations > 0, deviations, 1)))
