"""The value of each step of some experience, under the policy that gathered it."""

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning import td
from spectral_slam_ros.planning.point_based import BATCH
from spectral_slam_ros.planning.settings import ValueSettings
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, fading_history, sample, window
from spectral_slam_ros.psr.learning import FEWEST_STEPS
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.signals import Signals

FEATURES, MOST_STEPS = 400, 100_000
FADING = 0.8  # of each step's weight in a history


def estimate_values(experience: Experience, settings: ValueSettings | None = None) -> Array:
    """Row t is the expected discounted sum of the rewards after step t, given the data up to t.

    The end of an episode cuts the record short; it does not end the rewards.
    """
    settings = settings or ValueSettings()
    rng = np.random.default_rng(0)
    steps = sample(np.flatnonzero(experience.remaining > 0), MOST_STEPS, rng)
    if len(steps) < FEWEST_STEPS or not experience.rewards.any():
        raise InputError(f"values need rewards, and {FEWEST_STEPS} steps that have a next one")
    signals = Signals.fit(experience, LearnSettings())
    rewards = experience.rewards
    paid = ((rewards - rewards.mean()) / (rewards.std() or 1))[:, None]
    seen = np.hstack([signals.observations(experience.observations), paid])
    both = np.hstack([seen, signals.actions(experience.actions) / 2])
    length = settings.window
    pasts = fading_history(both, experience, length, FADING)
    fourier = Fourier.fit(pasts, min(FEATURES, len(steps) // 10), rng)

    def history(at: Array) -> Array:
        return np.column_stack([np.ones(len(at)), pasts[at], fourier(pasts[at])])

    # Rewards are weighted up, and summed far ahead, so that the compression is value-directed.
    length = min(length, max(int(np.median(experience.remaining)) // 2, 1))
    futures = window(np.hstack([seen / 3, paid]), experience, range(1, length + 1))
    curves = Fourier.fit(futures, 100, rng)

    def future(at: Array) -> Array:
        return np.column_stack([np.full(len(at), 3.0), futures[at], curves(futures[at])])

    whole = steps[experience.remaining[steps] > length]
    steps = whole if len(whole) >= FEWEST_STEPS else steps

    def moments_at(at: Array) -> td.Moments:
        pasts, futures = (history(at), history(at + 1)), (future(at), future(at + 1))
        return td.Moments.of(*pasts, rewards[at + 1], *futures, settings.discount)

    parts = np.array_split(steps, len(steps) // BATCH + 1)
    moments = td.Moments.mean([moments_at(at) for at in parts], [len(at) for at in parts])
    weights = _weights(moments, settings, ridge=1 / len(steps))
    return in_batches(lambda at: history(at) @ weights, np.arange(len(pasts)))


def _weights(moments: td.Moments, settings: ValueSettings, ridge: float) -> Array:
    match settings.method:
        case "pstd":
            return td.pstd(moments, settings.rank, ridge)
        case "pstd2":
            return td.pstd2(moments, settings.rank, ridge)
        case "lstd":
            return td.lstd(moments, ridge)
    return td.lars_td(moments, 3 * settings.rank)
