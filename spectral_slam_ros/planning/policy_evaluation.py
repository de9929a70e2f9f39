"""Policy evaluation: the value of each recorded step, under the behaviour policy."""

from collections.abc import Callable

import numpy as np

from spectral_slam_ros.arrays import Array, batches, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning import td
from spectral_slam_ros.planning.settings import ValueSettings
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Fourier, decayed_history, sample, window
from spectral_slam_ros.psr.learning import MIN_STEPS
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.settings import LearnSettings

FEATURES, MAX_STEPS = 400, 100_000
DECAY = 0.8  # a history weights the step k back by DECAY^k


def estimate_values(experience: Experience, settings: ValueSettings | None = None) -> Array:
    """Row t is the expected discounted sum of the rewards after step t, given the data up to t.

    Nothing follows a terminal step. Where an episode was merely cut, values bootstrap across it.
    """
    settings = settings or ValueSettings()
    rng, rewards = np.random.default_rng(0), experience.rewards
    steps = sample(np.flatnonzero(experience.remaining > 0), MAX_STEPS, rng)
    if len(steps) < MIN_STEPS or not rewards.any():
        raise InputError(f"values need rewards, and {MIN_STEPS} steps that have a next one")
    test_length = min(settings.window, max(int(np.median(experience.remaining)) // 2, 1))
    pasts, futures = _windows(experience, settings.window, test_length)
    history = _features(1.0, pasts, Fourier.fit(pasts, min(FEATURES, len(steps) // 10), rng))
    future = _features(3.0, futures, Fourier.fit(futures, 100, rng))

    def moments_at(at: Array) -> td.Moments:
        going_on = ~experience.terminals[at + 1, None]
        before, after = ((side(at), going_on * side(at + 1)) for side in (history, future))
        return td.Moments.of(*before, rewards[at + 1], *after, settings.discount)

    will_end = experience.terminals[steps + experience.remaining[steps]]
    complete = steps[will_end | (experience.remaining[steps] > test_length)]
    steps = complete if len(complete) >= MIN_STEPS else steps
    parts = [steps[part] for part in batches(len(steps))]
    moments = td.Moments.mean([moments_at(at) for at in parts], [len(at) for at in parts])
    weights = _weights(moments, settings, ridge=1 / len(steps))
    values = in_batches(lambda at: history(at) @ weights, np.arange(len(experience)))
    return np.where(experience.terminals, 0, values)


def _windows(experience: Experience, history_length: int, test_length: int) -> tuple[Array, Array]:
    """For each step, its history and its test."""
    preprocessor, rewards = Preprocessor.fit(experience, LearnSettings()), experience.rewards
    scaled_rewards = ((rewards - rewards.mean()) / (rewards.std() or 1))[:, None]
    obs = np.hstack([preprocessor.observations(experience.observations), scaled_rewards])
    controls = preprocessor.actions(experience.actions)
    pasts = decayed_history(np.hstack([obs, controls / 2]), experience, history_length, DECAY)
    # Rewards are weighted up, so that the compression is value-directed.
    weighted = np.hstack([obs / 3, scaled_rewards])
    return pasts, window(weighted, experience, range(1, test_length + 1))


def _features(constant: float, windows: Array, fourier: Fourier) -> Callable[[Array], Array]:
    return lambda at: np.column_stack(
        [np.full(len(at), constant), windows[at], fourier(windows[at])]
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
