"""Spectral learning of a constant-covariance Kalman filter (chapter 2), with inputs added."""

from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import solve_discrete_are

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.regression import canonical, moment, regress, ridged, second_moments
from spectral_slam_ros.linalg.stability import spectral_radius, stabilize
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import window
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.signals import Signals, VectorModel

WINDOW, MOST_RANK = 12, 40
SAMPLES_A_FEATURE = 8
TINY = 1e-9


@dataclass(frozen=True)
class KalmanModel(VectorModel):
    """y = C x + D u + e,  then  x' = A x + B u + K e."""

    kind: ClassVar[str] = "kalman"

    dynamics: Array  # A
    inputs: Array  # B
    outputs: Array  # C
    direct: Array  # D
    gain: Array  # K

    def start(self) -> Array:
        return np.zeros(len(self.dynamics))

    def advance(self, states: Array, actions: Array) -> Array:
        return states @ self.dynamics.T + self.signals.actions(actions) @ self.inputs.T

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        surprise = codes - self._expected(states, actions)
        return self.advance(states, actions) + surprise @ self.gain.T

    def expect(self, states: Array, actions: Array) -> Array:
        return self.signals.decode(self._expected(states, actions))

    def _expected(self, states: Array, actions: Array) -> Array:
        return states @ self.outputs.T + self.signals.actions(actions) @ self.direct.T


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> KalmanModel:
    signals = Signals.fit(experience, settings)
    seen = signals.observations(experience.observations).astype(float)
    done = signals.actions(experience.actions)
    progress("finding the state space")
    states, steps = state_sequence(seen, done, experience, settings)
    size = states.shape[1]
    both = np.hstack([states[steps], done[steps]])
    following = states[steps + 1]
    sensing = regress(both, seen[steps], TINY).T
    dynamics = regress(both, following, TINY).T[:, :size]

    unforced = states[steps] - done[steps] @ regress(done[steps], states[steps], TINY)
    if settings.stable:
        dynamics = stabilize(dynamics, moment(unforced, unforced))
    change = following - states[steps] @ dynamics.T
    inputs = regress(done[steps], change, TINY).T
    outputs = sensing[:, :size]
    gain = _gain(dynamics, outputs, change - done[steps] @ inputs.T, seen[steps] - both @ sensing.T)
    return KalmanModel(signals, dynamics, inputs, outputs, sensing[:, size:], gain)


def state_sequence(
    seen: Array, done: Array, experience: Experience, settings: LearnSettings
) -> tuple[Array, Array]:
    """The state before each step, and the steps at which it has a whole past and future."""
    width = seen.shape[1] + done.shape[1]
    longest = int(np.quantile(experience.age + experience.remaining, 0.5))
    affordable = min(len(seen) // (SAMPLES_A_FEATURE * width), longest // 3)
    length = settings.window or int(np.clip(affordable, 1, WINDOW))
    length = max(length, -(-settings.rank // seen.shape[1]))
    steps = np.flatnonzero((experience.age >= length) & (experience.remaining >= length))
    if len(steps) < max(settings.rank + 2, 5):
        raise InputError(
            f"too few steps have {length} before and after them; lower the window or the rank"
        )
    past = window(np.hstack([seen, done]), experience, range(-length, 0))
    ahead, plans = (window(values, experience, range(length))[steps] for values in (seen, done))

    # What the future inputs explain is taken out of both sides first.
    one, two = (side - plans @ regress(plans, side, TINY) for side in (past[steps], ahead))
    # With scarce data every direction correlates perfectly. The ridge then leaves the plain SVD.
    ridge = max((one.shape[1] / len(steps)) ** 4, TINY)
    most = min(settings.rank or MOST_RANK, one.shape[1], two.shape[1])
    axes, _, correlations = canonical(*second_moments(one, two), ridge, most)
    chance = (np.sqrt(one.shape[1]) + np.sqrt(two.shape[1])) / np.sqrt(len(steps))
    clear = int((correlations > min(1.05 * chance, 0.8 * correlations[0])).sum())
    rank = most if settings.rank else max(clear, 1)
    return past @ (axes * np.sqrt(correlations))[:, :rank], steps


def _gain(dynamics: Array, outputs: Array, process: Array, errors: Array) -> Array:
    """The steady Kalman gain for these residuals.

    Unlike their regression, it keeps the filter stable.
    """
    noise = ridged(moment(errors, errors), 1e-6) + 1e-14 * np.eye(len(outputs))
    cross = moment(process, errors)
    with suppress(np.linalg.LinAlgError, ValueError):
        disturbance = ridged(moment(process, process), 1e-6)
        spread = solve_discrete_are(dynamics.T, outputs.T, disturbance, noise, s=cross)
        cross, noise = dynamics @ spread @ outputs.T + cross, outputs @ spread @ outputs.T + noise
    gain = np.linalg.solve(noise, cross.T).T
    return gain if spectral_radius(dynamics - gain @ outputs) < 1 else 0 * gain
