"""Histories and tests as windows of a stream, and a short summary of a history."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.regression import regress
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, Projection, decayed_history, sample, window
from spectral_slam_ros.psr.settings import LearnSettings

LENGTHS, WIDTHS = (2, 4, 7, 12), (0.5, 1.0, 2.0)
LINEAR_SIZE = 48  # principal components of the history that the state always holds
SUMMARY_SIZE = 8  # the largest dimension of a history's summary
KERNEL_WIDTH = 1.2  # in median distances
DECAY = 0.8  # a history weights the step k back by DECAY^k
LOOKAHEAD, TEST_LENGTH = 5, 3  # steps that the summary predicts, and steps in a test


@dataclass(frozen=True)
class Windows:
    """Reduces a history window to a low-dimensional summary, on which the kernels work.

    A raw window of noisy steps has too many dimensions for a kernel. The summary is a reduced-rank
    regression of the next LOOKAHEAD observations on the window and its Fourier features.
    """

    length: int
    fourier: Fourier
    summary: Projection  # from the window and its Fourier features
    linear: Projection  # PCA of the window; it is part of the state, to capture linear dynamics

    def pasts(self, obs: Array, controls: Array, experience: Experience) -> Array:
        return _pasts(obs, controls, experience, self.length)

    def complete(self, experience: Experience) -> Array:
        """The steps that follow a whole window or, if those are few, any step."""
        steps = np.flatnonzero(experience.timestep >= self.length)
        return steps if 2 * len(steps) > len(experience) else np.flatnonzero(experience.timestep)

    def futures(self, obs: Array, experience: Experience) -> Array:
        return window(obs, experience, range(1, min(self.length, TEST_LENGTH) + 1))

    def summaries(self, pasts: Array) -> Array:
        return in_batches(lambda batch: self.summary(_with_fourier(self.fourier, batch)), pasts)

    @staticmethod
    def fit(
        obs: Array, controls: Array, experience: Experience, settings: LearnSettings
    ) -> "Windows":
        """The length and the bandwidth are those that best predict held-out futures."""
        rng = np.random.default_rng(settings.seed)
        span = int(np.median(experience.timestep + experience.remaining))
        lookahead = min(LOOKAHEAD, max(span // 3, 1))
        steps = sample(np.flatnonzero(experience.remaining >= lookahead), 8000, rng)
        if len(steps) < 20:
            raise InputError("there are too few steps, or the episodes are too short")
        future, future_controls = (
            window(values, experience, range(1, lookahead + 1))[steps] for values in (obs, controls)
        )
        split = len(steps) * 4 // 5

        def trial(length: int, width: float) -> tuple[float, Windows]:
            past = _pasts(obs, controls, experience, length)[steps]
            fourier = Fourier.fit(past, min(400, split // 4), rng, width)
            features = _with_fourier(fourier, past)
            inputs = np.hstack([features, future_controls / 3, np.ones((len(features), 1))])
            weights = regress(inputs[:split], future[:split], 1e-3)
            history_weights = weights[: features.shape[1]]
            axes = history_weights @ _principal(features @ history_weights, SUMMARY_SIZE).axes
            axes /= ((features @ axes).std(axis=0) + 1e-12) ** 0.5
            error = float(((inputs[split:] @ weights - future[split:]) ** 2).mean())
            summary = Projection(features.mean(axis=0), axes)
            return error, Windows(length, fourier, summary, _principal(past, LINEAR_SIZE))

        lengths = [settings.window] if settings.window else [n for n in LENGTHS if n <= span // 2]
        trials = (trial(length, width) for length in lengths or [1] for width in WIDTHS)
        return min(trials, key=lambda found: found[0])[1]


def _pasts(obs: Array, controls: Array, experience: Experience, length: int) -> Array:
    """The history window that ends at each step, that step included.

    Actions have half weight, since the observations also show their effect.
    """
    return decayed_history(np.hstack([obs, controls / 2]), experience, length, DECAY)


def _with_fourier(fourier: Fourier, pasts: Array) -> Array:
    return np.hstack([fourier(pasts), pasts / 3])


def _principal(rows: Array, count: int) -> Projection:
    mean = rows.mean(axis=0)
    return Projection(mean, np.linalg.svd(rows - mean, full_matrices=False)[2][:count].T)
