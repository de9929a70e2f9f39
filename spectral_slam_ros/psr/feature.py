"""The PSR learner with explicit features (4.4 and 6.2): random Fourier ones, or indicators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.linalg.regression import canonical, second_moments
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.bayes import BayesModel, ObservationFeatures
from spectral_slam_ros.psr.bayes_fitting import (
    Model,
    SufficientStatistics,
    regress_operators,
    tune_regularization,
)
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, sample
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.warm_up import WarmUp
from spectral_slam_ros.psr.windows import KERNEL_WIDTH, Windows

FEATURES, MAX_FEATURES = 800, 5000
RANKS = (10, 25, 50, 90)
MAX_INPUTS = 600  # limit on the regressors: rank * (1 + action size)
CCA_RIDGE = 1.0  # a small ridge finds sharply peaked variates, whose dynamics are far from linear
MAX_PAIRS = 30_000

FeatureMap = Callable[[Array], Array]
# Fits a feature map to windows (n, k). The flag says whether they hold symbols.
Embedding = Callable[[Array, bool, np.random.Generator], FeatureMap]


@dataclass(frozen=True)
class FeatureModel(BayesModel):
    kind: ClassVar[str] = "feature"


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> FeatureModel:
    def embed(rows: Array, symbols: bool, rng: np.random.Generator) -> FeatureMap:
        count = min(settings.feature_count or min(FEATURES, len(rows) // 4), MAX_FEATURES)
        return indicators(rows, count) if symbols else Fourier.fit(rows, count, rng, KERNEL_WIDTH)

    return fit_with(FeatureModel, embed, experience, settings, progress)


def indicators(rows: Array, limit: int) -> FeatureMap:
    """One feature for each of the commonest windows."""
    hash_weights = np.random.default_rng(0).random(rows.shape[1])

    def keys_of(batch: Array) -> Array:
        return np.round((batch * hash_weights).sum(axis=1), 8)

    keys, counts = np.unique(keys_of(rows), return_counts=True)
    common = keys[np.argsort(-counts, kind="stable")[:limit]]

    def features(batch: Array) -> Array:
        return (keys_of(batch)[:, None] == common).astype(np.float32)

    return features


def fit_with(
    kind: type[Model],
    embed: Embedding,
    experience: Experience,
    settings: LearnSettings,
    progress: Progress,
) -> Model:
    """Two-stage regression: CCA of history against test features, then the operators.

    The state is (1, principal components of the history, its canonical variates). The rank and
    the regularization are chosen on held-out steps.
    """
    rng = np.random.default_rng(settings.seed)
    preprocessor = Preprocessor.fit(experience, settings)
    obs = preprocessor.observations(experience.observations)
    controls = preprocessor.actions(experience.actions)
    symbols = bool(preprocessor.alphabet)
    progress("choosing the windows")
    windows = Windows.fit(obs, controls, experience, settings)
    observation_features = ObservationFeatures.fit(obs, symbols, rng)
    pasts = windows.pasts(obs, controls, experience)
    futures = windows.futures(obs, experience)
    linear = windows.linear(pasts)
    if symbols:  # shorten the history to about e^5.5 = 250 distinct values
        steps = max(int(5.5 / np.log(obs.shape[1] * (1 + controls.shape[1]) + 1)), 1)
        pasts = pasts[:, : steps * (obs.shape[1] + controls.shape[1])]
    else:
        pasts = windows.summaries(pasts)

    progress("finding the state space")
    pairs = sample(np.flatnonzero(experience.remaining > 0), MAX_PAIRS, rng)
    past_features = embed(pasts[pairs], symbols, rng)
    future_features = embed(futures[pairs], symbols, rng)
    past_rows, future_rows = past_features(pasts[pairs]), future_features(futures[pairs])
    past_rows -= past_rows.mean(axis=0)
    future_rows -= future_rows.mean(axis=0)
    wanted = settings.rank or min(RANKS[-1], MAX_INPUTS // (1 + controls.shape[1]))
    limit = min(wanted, past_rows.shape[1], future_rows.shape[1])
    axes = canonical(
        *second_moments(past_rows, future_rows), 3 / len(pairs) if symbols else CCA_RIDGE, limit
    )[0]
    nonlinear = in_batches(lambda rows: past_features(rows) @ axes, pasts)
    states = np.column_stack([np.ones(len(obs)), linear, nonlinear])
    features = observation_features(obs)
    statistics = SufficientStatistics(states.shape[1], controls.shape[1], features.shape[1])

    def accumulate(steps: Array) -> None:
        statistics.add(states[steps - 1], controls[steps], features[steps], states[steps])

    def model_factory(rank: int) -> Callable[[float], Model]:
        truncated = statistics.truncated(fixed + rank)
        whitened = states[:known, : fixed + rank] @ truncated.whitening(fixed)[0].T
        warm_up = WarmUp.fit(whitened, obs, controls, experience[:known], windows.length)
        return lambda ridge: replace(
            regress_operators(kind, preprocessor, observation_features, truncated, ridge, fixed),
            warm_up=warm_up,
        )

    progress("choosing the rank")
    usable, fixed = windows.complete(experience), 1 + linear.shape[1]
    training, held_out = experience.split()
    accumulate(usable[usable < (known := len(training))])
    ranks = [limit] if settings.rank else sorted({min(r, limit) for r in RANKS})
    (_, ridge, shrinkage), rank = min(
        (tune_regularization(model_factory(rank), held_out), rank) for rank in ranks
    )
    accumulate(usable[usable >= known])
    return replace(model_factory(rank)(ridge), shrinkage=shrinkage)
