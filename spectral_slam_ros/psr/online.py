"""Online spectral learning (6.3 and 6.4): random Fourier features and an incremental SVD.

Nothing grows with the stream. The moments are kept in the SVD's basis, and turn with it.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag

from spectral_slam_ros.arrays import Array, batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.svd import IncrementalSVD
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.bayes import BayesModel, Senses
from spectral_slam_ros.psr.bayes_fitting import StepSums, model_of, tuned
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.signals import Signals
from spectral_slam_ros.psr.windows import KERNEL_WIDTH, Windows

FEATURES, RANK = 600, 80
STEPS_PER_DIRECTION = 40
WARM_UP = 3000  # steps that set the scales, the windows and the bandwidth
RECENT = 1000  # steps that are kept, to choose the regularization on
BLOCK_CELLS = 4_000_000  # steps times features in one update


@dataclass(frozen=True)
class OnlineModel(BayesModel):
    kind: ClassVar[str] = "online"


class OnlineLearner:
    """Start it on the first steps of a stream, then `add` the rest in pieces of any size."""

    def __init__(
        self, first: Experience, settings: LearnSettings | None = None, block: int = 2000
    ) -> None:
        """`first` sets the features and is learned from.

        `block` is how many steps one update takes.
        """
        settings = settings or LearnSettings()
        early = first[:WARM_UP]
        rng = np.random.default_rng(settings.seed)
        self._signals = Signals.fit(first, settings)
        seen = self._signals.observations(early.observations)
        done = self._signals.actions(early.actions)
        self._windows = windows = Windows.fit(seen, done, early, settings)
        pasts = windows.pasts(seen, done, early)
        count = settings.feature_count or FEATURES
        self._senses = Senses.fit(seen, early.has_symbols, rng)
        self._past = Fourier.fit(windows.summaries(pasts), count, rng, KERNEL_WIDTH)
        self._future = Fourier.fit(windows.futures(seen, early), count, rng, KERNEL_WIDTH)
        count = 2 * self._past.frequencies.shape[1]
        self.svd = IncrementalSVD(count, count, settings.rank or RANK)
        self._fixed = 1 + windows.linear.axes.shape[1]
        self._moments = StepSums(self._fixed, done.shape[1], self._senses.axes.shape[1])
        self._block = max(min(block, BLOCK_CELLS // count), 1)
        self._recent, self._learned = first[:1], 0  # the latest steps, and how many are done
        self.add(first[1:], follows=not first.episode_starts[1])

    def add(self, steps: Experience, follows: bool = True) -> None:
        """Take in more steps, even one.

        With `follows`, the first carries on the last one's episode.
        """
        self._signals.require_order(steps.columns)
        for part in batches(len(steps), self._block):
            goes_on = not steps.episode_starts[part.start] if part.start else follows
            self._recent = self._recent.then(steps[part], goes_on)
            # The last steps wait for the rest of their futures.
            ready = len(self._recent) - self._windows.length
            if ready - self._learned >= self._block:
                self._learn(ready)

    def model(self) -> OnlineModel:
        self._learn(len(self._recent) - self._windows.length)
        if not self._moments.count:
            raise InputError("there are too few steps to learn from")
        # Early in a stream, only the leading directions are more than noise.
        rank = min(self.svd.right.shape[1], self._moments.count // STEPS_PER_DIRECTION)
        leading = self._moments.leading(self._fixed + rank)

        def make(ridge: float) -> OnlineModel:
            return model_of(OnlineModel, self._signals, self._senses, leading, ridge)

        _, ridge, doubt = tuned(make, self._recent[-RECENT:])
        return replace(make(ridge), doubt=doubt)

    def _learn(self, ready: int) -> None:
        recent, windows = self._recent, self._windows
        seen = self._signals.observations(recent.observations)
        done = self._signals.actions(recent.actions)
        pasts = windows.pasts(seen, done, recent)
        futures = windows.futures(seen, recent)
        summaries = windows.summaries(pasts)
        waiting = np.arange(self._learned, max(ready, 0))
        waiting = waiting[recent.age[waiting] > 0]

        def states(steps: Array, features: Array) -> Array:
            linear = windows.linear(pasts[steps])
            return np.column_stack([np.ones(len(steps)), linear, features @ self.svd.right])

        for steps in (waiting[part] for part in batches(len(waiting), self._block)):
            features = self._past(summaries[steps - 1])
            turn = self.svd.add(self._future(futures[steps - 1]), features)
            self._moments = self._moments.turned(block_diag(np.eye(self._fixed), turn))
            before, after = states(steps - 1, features), states(steps, self._past(summaries[steps]))
            self._moments.add(before, done[steps], self._senses(seen[steps]), after)
        forgotten = max(ready - RECENT, 0)
        self._recent = recent[forgotten:]
        self._learned = max(ready, self._learned) - forgotten


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> OnlineModel:
    progress("learning along the stream")
    return OnlineLearner(experience, settings).model()
