"""Encode observations and actions as standardized vectors, and decode predictions."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.alphabet import Alphabet
from spectral_slam_ros.psr.camera import thumbnail_shape, thumbnails
from spectral_slam_ros.psr.experience import Experience, is_reset
from spectral_slam_ros.psr.feature_maps import Projection
from spectral_slam_ros.psr.settings import LearnSettings

COMPONENTS = 24  # a larger observation is reduced to this many by PCA
SMALL_IMAGE = 64  # pixels a side up to which an image is used as it is


@dataclass(frozen=True)
class Preprocessor:
    shape: Array  # of one observation
    encoder: Projection
    decoder: Array
    action_count: int
    action_scale: Projection
    alphabet: Alphabet | None = None
    columns: Array | None = None  # column names, if learned from a table

    @staticmethod
    def fit(experience: Experience, settings: LearnSettings) -> "Preprocessor":
        obs, alphabet = experience.observations, None
        shape: tuple[int, ...] = obs.shape[1:]
        if experience.has_symbols:
            alphabet = Alphabet.of(experience)
            shape = (len(alphabet.labels),)
        elif experience.has_images and max(shape[:2]) > SMALL_IMAGE:
            shape = thumbnail_shape(obs, settings.image_size)
        rows = _flat(obs, shape, alphabet)
        max_components = max(COMPONENTS, settings.rank)
        if rows.shape[1] > max_components and not alphabet:
            principal = Projection.principal(rows, max_components, np.random.default_rng(0))
            size = principal(rows[:5000]).std(axis=0).max() + 1e-12
            encoder = Projection(principal.mean, principal.axes / size)
        else:
            encoder = _standardizer(rows)
        actions = _action_columns(experience.actions[~experience.resets], experience.action_count)
        decoder = np.linalg.pinv(encoder.axes, 1e-12)
        return Preprocessor(
            shape=np.array(shape, int),
            encoder=encoder,
            decoder=decoder,
            action_count=experience.action_count,
            action_scale=_standardizer(actions),
            alphabet=alphabet,
            columns=np.array(experience.columns) if experience.columns else None,
        )

    def require_order(self, columns: tuple[str, ...]) -> None:
        """Refuse a table that has a known column in another place, which would mix them up."""
        known = [] if self.columns is None else self.columns.tolist()
        if any(name in known and known.index(name) != place for place, name in enumerate(columns)):
            raise InputError(f"the model needs the columns in the order {', '.join(known)}")

    def observations(self, obs: Array) -> Array:
        return self.encoder(_flat(obs, tuple(self.shape), self.alphabet))

    def actions(self, controls: Array) -> Array:
        """No action, as on a reset's row, counts as the mean one."""
        columns = _action_columns(controls, self.action_count)
        if columns.shape[1] != len(self.action_scale.mean):
            raise InputError(
                f"the model takes actions of {len(self.action_scale.mean)} numbers, "
                f"not {columns.shape[1]}"
            )
        return np.where(is_reset(controls)[:, None], 0, self.action_scale(columns))

    def decode(self, vectors: Array) -> Array:
        rows = vectors @ self.decoder + self.encoder.mean
        if self.alphabet:
            rows = np.maximum(rows, 1e-12)
            rows /= rows.sum(axis=1, keepdims=True)
        return rows.reshape(len(rows), *self.shape)


def _flat(obs: Array, shape: tuple[int, ...], alphabet: Alphabet | None) -> Array:
    if alphabet:
        return alphabet.indicators(obs)
    if obs.ndim >= 3 and len(shape) == 3 and obs.shape[1:] != shape:
        obs = thumbnails(obs, shape)
    if obs.dtype.kind == "U" or obs[0].size != np.prod(shape):
        raise InputError(
            f"the model observes numbers of the shape {tuple(map(int, shape))}, not {obs.shape[1:]}"
        )
    return obs.reshape(len(obs), -1)


def _action_columns(actions: Array, action_count: int) -> Array:
    """Dummy coding: one-hot without action 0, so that a system with no actions has no columns."""
    return 1.0 * (actions[:, None] == np.arange(1, action_count)) if action_count else actions


def _standardizer(rows: Array) -> Projection:
    deviations = rows.std(axis=0, dtype=float)
    return Projection(
        rows.mean(axis=0, dtype=float), np.diag(1 / np.where(deviations > 0, deviations, 1))
    )
