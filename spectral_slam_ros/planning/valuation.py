"""The value of each step of some experience, under the policy that gathered it."""

from collections.abc import Callable

import numpy as np

from spectral_slam_ros.arrays import Array, batches, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning import td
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
    rng, rewards = np.random.default_rng(0), experience.rewards
    steps = sample(np.flatnonzero(experience.remaining > 0), MOST_STEPS, rng)
    if len(steps) < FEWEST_STEPS or not rewards.any():
        raise InputError(f"values need rewards, and {FEWEST_STEPS} steps that have a next one")
    ahead = min(settings.window, max(int(np.median(experience.remaining)) // 2, 1))
    pasts, futures = _windows(experience, settings.window, ahead)
    history = _features(1.0, pasts, Fourier.fit(pasts, min(FEATURES, len(steps) // 10), rng))
    future = _features(3.0, futures, Fourier.fit(futures, 100, rng))

    def moments_at(at: Array) -> td.Moments:
        before, after = (history(at), history(at + 1)), (future(at), future(at + 1))
        return td.Moments.of(*before, rewards[at + 1], *after, settings.discount)

    whole = steps[experience.remaining[steps] > ahead]
    steps = whole if len(whole) >= FEWEST_STEPS else steps
    parts = [steps[part] for part in batches(len(steps))]
    moments = td.Moments.mean([moments_at(at) for at in parts], [len(at) for at in parts])
    weights = _weights(moments, settings, ridge=1 / len(steps))
    return in_batches(lambda at: history(at) @ weights, np.arange(len(experience)))


def _windows(experience: Experience, behind: int, ahead: int) -> tuple[Array, Array]:
    """For each step, its history and its test."""
    signals, rewards = Signals.fit(experience, LearnSettings()), experience.rewards
    paid = ((rewards - rewards.mean()) / (rewards.std() or 1))[:, None]
    seen = np.hstack([signals.observations(experience.observations), paid])
    done = signals.actions(experience.actions)
    pasts = fading_history(np.hstack([seen, done / 2]), experience, behind, FADING)
    # Rewards are weighted up, so that the compression is value-directed.
    return pasts, window(np.hstack([seen / 3, paid]), experience, range(1, ahead + 1))


def _features(constant: float, windows: Array, curves: Fourier) -> Callable[[Array], Array]:
    return lambda at: np.column_stack(
        [np.full(len(at), constant), windows[at], curves(windows[at])]
    )


def _weights(moments: td.Moments, settings: ValueSettings, ridge: float) -> Array:
    match settings.method:
        case "pstd":
            return td.pstd(moments, settings.rank, ridge)
        case "pstd2":
            return td.pstd2(moments, settings.rank, ridge)
        case "lstd":
            return td.lstd(moments, ridge)
    return td.lars_td(moments, 3 * settings.rank)
