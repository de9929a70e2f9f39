"""The PSR learner with explicit features (4.4 and 6.2): random Fourier ones, or indicators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.linalg.regression import canonical, second_moments
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.bayes import BayesModel, Senses
from spectral_slam_ros.psr.bayes_fitting import Model, StepSums, model_of, tuned
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, sample
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.signals import Signals
from spectral_slam_ros.psr.windows import KERNEL_WIDTH, Windows

FEATURES, MOST_FEATURES = 800, 5000
RANKS = (10, 25, 50, 90)
MOST_INPUTS = 600  # entries of the state times those of the action
CCA_RIDGE = 1.0  # a light one finds spiky directions, in which the dynamics are far from linear
MOST_PAIRS = 30_000

FeatureMap = Callable[[Array], Array]
# Makes a map for some windows, given whether they hold symbols.
Embedding = Callable[[Array, bool, np.random.Generator], FeatureMap]


@dataclass(frozen=True)
class FeatureModel(BayesModel):
    kind: ClassVar[str] = "feature"


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> FeatureModel:
    def embed(rows: Array, symbols: bool, rng: np.random.Generator) -> FeatureMap:
        count = min(settings.feature_count or min(FEATURES, len(rows) // 4), MOST_FEATURES)
        return indicators(rows, count) if symbols else Fourier.fit(rows, count, rng, KERNEL_WIDTH)

    return fit_with(FeatureModel, embed, experience, settings, progress)


def indicators(rows: Array, most: int) -> FeatureMap:
    """One feature for each of the commonest windows."""
    probe = np.random.default_rng(0).random(rows.shape[1])

    def keys_of(some: Array) -> Array:
        return np.round((some * probe).sum(axis=1), 8)

    keys, counts = np.unique(keys_of(rows), return_counts=True)
    common = keys[np.argsort(-counts, kind="stable")[:most]]

    def features(some: Array) -> Array:
        return (keys_of(some)[:, None] == common).astype(np.float32)

    return features


def fit_with(
    kind: type[Model],
    embed: Embedding,
    experience: Experience,
    settings: LearnSettings,
    progress: Progress,
) -> Model:
    """The state is the part of the history's features that best predicts the future's."""
    rng = np.random.default_rng(settings.seed)
    signals = Signals.fit(experience, settings)
    seen = signals.observations(experience.observations)
    done = signals.actions(experience.actions)
    symbols = bool(signals.alphabet)
    progress("choosing the windows")
    windows = Windows.fit(seen, done, experience, settings)
    senses = Senses.fit(seen, symbols, rng)
    pasts = windows.pasts(seen, done, experience)
    futures = windows.futures(seen, experience)
    linear = windows.linear(pasts)
    if symbols:  # the latest steps that are common enough to count
        steps = max(int(5.5 / np.log(seen.shape[1] * (1 + done.shape[1]) + 1)), 1)
        pasts = pasts[:, : steps * (seen.shape[1] + done.shape[1])]
    else:
        pasts = windows.summaries(pasts)

    progress("finding the state space")
    pairs = sample(np.flatnonzero(experience.remaining > 0), MOST_PAIRS, rng)
    past_features = embed(pasts[pairs], symbols, rng)
    future_features = embed(futures[pairs], symbols, rng)
    one, two = past_features(pasts[pairs]), future_features(futures[pairs])
    one -= one.mean(axis=0)
    two -= two.mean(axis=0)
    wanted = settings.rank or min(RANKS[-1], MOST_INPUTS // (1 + done.shape[1]))
    most = min(wanted, one.shape[1], two.shape[1])
    axes = canonical(*second_moments(one, two), 3 / len(pairs) if symbols else CCA_RIDGE, most)[0]
    curved = in_batches(lambda rows: past_features(rows) @ axes, pasts)
    states = np.column_stack([np.ones(len(seen)), linear, curved])
    sensed = senses(seen)
    moments = StepSums(states.shape[1], done.shape[1], sensed.shape[1])

    def gather(steps: Array) -> None:
        moments.add(states[steps - 1], done[steps], sensed[steps], states[steps])

    def maker(rank: int) -> Callable[[float], Model]:
        leading = moments.leading(1 + linear.shape[1] + rank)
        return lambda ridge: model_of(kind, signals, senses, leading, ridge)

    progress("choosing the rank")
    usable = np.flatnonzero(experience.age > 0)
    training, held_out = experience.split()
    gather(usable[usable < len(training)])
    ranks = [most] if settings.rank else sorted({min(r, most) for r in RANKS})
    (_, ridge, doubt), rank = min((tuned(maker(rank), held_out), rank) for rank in ranks)
    gather(usable[usable >= len(training)])
    return replace(maker(rank)(ridge), doubt=doubt)
