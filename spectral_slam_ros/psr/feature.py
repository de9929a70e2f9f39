"""The PSR learner with explicit features (4.4 and 6.2): random Fourier ones, or indicators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import canonical, moment
from spectral_slam_ros.psr.bayes import BayesModel, Model, Moments, Senses, model_of, tuned
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.features import Fourier, sample
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.signals import Signals
from spectral_slam_ros.psr.windows import KERNEL_WIDTH, Windows

FEATURES, MOST_FEATURES = 800, 5000
RANKS = (10, 25, 50, 90)
MOST_INPUTS = 600  # entries of the state times those of the action
CCA_RIDGE = 1.0  # a light one finds spiky directions, in which the dynamics are far from linear
MOST_PAIRS = 30_000

# Makes features of windows, given the windows, whether they hold symbols, a bandwidth and a
# generator.
Embedding = Callable[[Array, bool, float, np.random.Generator], Callable[[Array], Array]]


@dataclass(frozen=True)
class FeatureModel(BayesModel):
    kind: ClassVar[str] = "feature"


def fit(
    experience: Experience, settings: LearnSettings, progress: Callable[[str], object]
) -> FeatureModel:
    def embed(
        rows: Array, symbols: bool, width: float, rng: np.random.Generator
    ) -> Callable[[Array], Array]:
        count = min(settings.feature_count or min(FEATURES, len(rows) // 4), MOST_FEATURES)
        return indicators(rows, count) if symbols else Fourier.fit(rows, count, rng, width)

    return fit_with(FeatureModel, embed, experience, settings, progress)


def indicators(rows: Array, most: int) -> Callable[[Array], Array]:
    """One feature for each of the commonest windows."""
    probe = np.random.default_rng(0).random(rows.shape[1])
    keys, counts = np.unique(np.round((rows * probe).sum(axis=1), 8), return_counts=True)
    common = keys[np.argsort(-counts, kind="stable")[:most]]
    return lambda some: (np.round((some * probe).sum(axis=1), 8)[:, None] == common).astype(
        np.float32
    )


def fit_with(
    kind: type[Model],
    embed: Embedding,
    experience: Experience,
    settings: LearnSettings,
    progress: Callable[[str], object],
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
    past_features, future_features = (
        embed(rows[pairs], symbols, KERNEL_WIDTH, rng) for rows in (pasts, futures)
    )
    one, two = (
        f - f.mean(axis=0) for f in (past_features(pasts[pairs]), future_features(futures[pairs]))
    )
    most = min(
        settings.rank or min(RANKS[-1], MOST_INPUTS // (1 + done.shape[1])),
        one.shape[1],
        two.shape[1],
    )
    axes = canonical(
        moment(one, one),
        moment(two, two),
        moment(one, two),
        3 / len(pairs) if symbols else CCA_RIDGE,
        most,
    )[0]
    curved = np.concatenate(
        [past_features(pasts[i : i + 4096]) @ axes for i in range(0, len(pasts), 4096)]
    )
    states = np.column_stack([np.ones(len(seen)), linear, curved])
    sensed = senses(seen)
    moments = Moments(states.shape[1], done.shape[1], sensed.shape[1])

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
