"""Histories and tests as windows of a stream, and a short summary of a history."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.regression import regress
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, Projection, fading_history, sample, window
from spectral_slam_ros.psr.settings import LearnSettings

LENGTHS, WIDTHS = (2, 4, 7, 12), (0.5, 1.0, 2.0)
LINEAR = 24  # principal components of the history that the state always holds
SUMMARY = 8  # numbers, at most
KERNEL_WIDTH = 1.2  # in median distances
FADING = 0.8  # of each step's weight in a history
LEAD, TEST = 5, 3  # steps ahead that the summary predicts, and that a test holds


@dataclass(frozen=True)
class Windows:
    """A window of noisy steps has too many dimensions for a kernel to resolve.

    So the kernels see a summary of it: the leading components of the next few observations, as
    a regression on the window predicts them.
    """

    length: int
    curves: Fourier
    summary: Projection  # of the window and its curves
    linear: Projection  # of the window; with it in the state, linear systems are learned too

    def pasts(self, seen: Array, done: Array, experience: Experience) -> Array:
        return _pasts(seen, done, experience, self.length)

    def futures(self, seen: Array, experience: Experience) -> Array:
        return window(seen, experience, range(1, min(self.length, TEST) + 1))

    def summaries(self, pasts: Array) -> Array:
        return in_batches(lambda some: self.summary(_curved(self.curves, some)), pasts)

    @staticmethod
    def fit(seen: Array, done: Array, experience: Experience, settings: LearnSettings) -> "Windows":
        """The length and the bandwidth are those that best predict held-out futures."""
        rng = np.random.default_rng(settings.seed)
        span = int(np.median(experience.age + experience.remaining))
        lead = min(LEAD, max(span // 3, 1))
        steps = sample(np.flatnonzero(experience.remaining >= lead), 8000, rng)
        if len(steps) < 20:
            raise InputError("there are too few steps, or the episodes are too short")
        ahead, plans = (
            window(values, experience, range(1, lead + 1))[steps] for values in (seen, done)
        )
        cut = len(steps) * 4 // 5

        def trial(length: int, width: float) -> tuple[float, Windows]:
            past = _pasts(seen, done, experience, length)[steps]
            curves = Fourier.fit(past, min(400, cut // 4), rng, width)
            own = _curved(curves, past)
            inputs = np.hstack([own, plans / 3, np.ones((len(own), 1))])
            weights = regress(inputs[:cut], ahead[:cut], 1e-3)
            axes = weights[: own.shape[1]] @ _principal(own @ weights[: own.shape[1]], SUMMARY).axes
            axes /= ((own @ axes).std(axis=0) + 1e-12) ** 0.5
            error = float(((inputs[cut:] @ weights - ahead[cut:]) ** 2).mean())
            summary = Projection(own.mean(axis=0), axes)
            return error, Windows(length, curves, summary, _principal(past, LINEAR))

        lengths = [settings.window] if settings.window else [n for n in LENGTHS if n <= span // 2]
        trials = (trial(length, width) for length in lengths or [1] for width in WIDTHS)
        return min(trials, key=lambda found: found[0])[1]


def _pasts(seen: Array, done: Array, experience: Experience, length: int) -> Array:
    """Up to and with each step.

    Actions count half, since the observations also show their effect.
    """
    return fading_history(np.hstack([seen, done / 2]), experience, length, FADING)


def _curved(curves: Fourier, pasts: Array) -> Array:
    return np.hstack([curves(pasts), pasts / 3])


def _principal(rows: Array, most: int) -> Projection:
    mean = rows.mean(axis=0)
    return Projection(mean, np.linalg.svd(rows - mean, full_matrices=False)[2][:most].T)
