"""Online spectral learning (6.3 and 6.4): random Fourier features and an incremental SVD.

Memory is constant. The sufficient statistics are kept in the SVD's basis, and are transformed
whenever that basis changes.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.linalg import block_diag

from spectral_slam_ros.arrays import Array, batches, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.svd import IncrementalSVD
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.bayes import BayesModel, ObservationFeatures
from spectral_slam_ros.psr.bayes_fitting import (
    SufficientStatistics,
    regress_operators,
    tune_regularization,
)
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.warm_up import WarmUp
from spectral_slam_ros.psr.windows import KERNEL_WIDTH, Windows

FEATURES, RANK = 600, 80
STEPS_PER_DIRECTION = 40
WARM_UP = 3000  # steps that set the scales, the windows and the bandwidth
RECENT = 1000  # steps that are kept, to choose the regularization on
REPLAY = 20_000  # steps that are kept to plan by, if the actions are choices
BLOCK_ENTRIES = 4_000_000  # steps times features in one update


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
        self._preprocessor = Preprocessor.fit(first, settings)
        obs = self._preprocessor.observations(early.observations)
        controls = self._preprocessor.actions(early.actions)
        self._windows = windows = Windows.fit(obs, controls, early, settings)
        pasts = windows.pasts(obs, controls, early)
        self._first_timestep = early.timestep[windows.complete(early)].min()
        count = settings.feature_count or FEATURES
        self._observation_features = ObservationFeatures.fit(obs, early.has_symbols, rng)
        self._past = Fourier.fit(windows.summaries(pasts), count, rng, KERNEL_WIDTH)
        self._future = Fourier.fit(windows.futures(obs, early), count, rng, KERNEL_WIDTH)
        count = 2 * self._past.frequencies.shape[1]
        self.svd = IncrementalSVD(count, count, settings.rank or RANK)
        self._fixed = 1 + windows.linear.axes.shape[1]
        self._statistics = SufficientStatistics(
            self._fixed, controls.shape[1], self._observation_features.axes.shape[1]
        )
        self._block = max(min(block, BLOCK_ENTRIES // count), 1)
        # A buffer of the latest steps, and how many of them have been learned from.
        self._recent, self._learned = first[:1], 0
        self._replay, self._seed = first[:1] if first.action_count > 1 else None, settings.seed
        self.add(first[1:], follows=not first.episode_starts[1])

    def add(self, steps: Experience, follows: bool = True) -> None:
        """Take in more steps, even one.

        With `follows`, the first carries on the last one's episode.
        """
        self._preprocessor.require_order(steps.columns)
        for part in batches(len(steps), self._block):
            continues = not steps.episode_starts[part.start] if part.start else follows
            self._recent = self._recent.followed_by(steps[part], continues)
            if self._replay:
                self._replay = self._replay.followed_by(steps[part], continues)[-REPLAY:]
            # The newest steps are held back until their test windows are complete.
            ready = len(self._recent) - self._windows.length
            if ready - self._learned >= self._block:
                self._learn(ready)

    def model(self) -> OnlineModel:
        self._learn(len(self._recent) - self._windows.length)
        if not self._statistics.count:
            raise InputError("there are too few steps to learn from")
        # Limit the rank by the sample count: early on, the trailing singular vectors are noise.
        rank = min(self.svd.right.shape[1], self._statistics.count // STEPS_PER_DIRECTION)
        truncated = self._statistics.truncated(self._fixed + rank)

        recent, windows = self._recent[-RECENT:], self._windows
        obs = self._preprocessor.observations(recent.observations)
        controls = self._preprocessor.actions(recent.actions)
        pasts = windows.pasts(obs, controls, recent)
        states = in_batches(
            lambda p: self._states(p, self._past(windows.summaries(p))), pasts, self._block
        )
        states = states[:, : self._fixed + rank] @ truncated.whitening(self._fixed)[0].T
        warm_up = WarmUp.fit(states, obs, controls, recent, windows.length)

        def make(ridge: float) -> OnlineModel:
            parts = self._preprocessor, self._observation_features, truncated, ridge, self._fixed
            return replace(regress_operators(OnlineModel, *parts), warm_up=warm_up)

        _, ridge, shrinkage = tune_regularization(make, recent)
        model = replace(make(ridge), shrinkage=shrinkage)
        return model.with_anchors(self._replay, self._seed) if self._replay else model

    def _states(self, pasts: Array, features: Array) -> Array:
        linear = self._windows.linear(pasts)
        return np.column_stack([np.ones(len(pasts)), linear, features @ self.svd.right])

    def _learn(self, ready: int) -> None:
        recent, windows = self._recent, self._windows
        obs = self._preprocessor.observations(recent.observations)
        controls = self._preprocessor.actions(recent.actions)
        pasts = windows.pasts(obs, controls, recent)
        futures = windows.futures(obs, recent)
        summaries = windows.summaries(pasts)
        pending = np.arange(self._learned, max(ready, 0))
        pending = pending[recent.timestep[pending] >= self._first_timestep]

        for steps in (pending[part] for part in batches(len(pending), self._block)):
            features = self._past(summaries[steps - 1])
            basis_change = self.svd.add(self._future(futures[steps - 1]), features)
            self._statistics = self._statistics.transformed(
                block_diag(np.eye(self._fixed), basis_change)
            )
            before = self._states(pasts[steps - 1], features)
            after = self._states(pasts[steps], self._past(summaries[steps]))
            self._statistics.add(
                before, controls[steps], self._observation_features(obs[steps]), after
            )
        forgotten = max(ready - RECENT, 0)
        self._recent = recent[forgotten:]
        self._learned = max(ready, self._learned) - forgotten


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> OnlineModel:
    progress("learning along the stream")
    return OnlineLearner(experience, settings).model()
