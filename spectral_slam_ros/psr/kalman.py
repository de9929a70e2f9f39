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
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.vector_model import VectorModel
from spectral_slam_ros.psr.warm_up import WarmUp

WINDOW, MAX_RANK = 12, 40
SAMPLES_PER_FEATURE = 8
MIN_RIDGE = 1e-9
AMPLE_STEPS = 150  # beyond five for each entry of the dynamics
REJECTION = 25.0  # five standard deviations, squared


@dataclass(frozen=True)
class KalmanModel(VectorModel):
    """Innovation form:  y = C x + D u + e,  x' = A x + B u + K e."""

    kind: ClassVar[str] = "kalman"

    dynamics: Array  # A
    inputs: Array  # B
    outputs: Array  # C
    feedthrough: Array  # D
    gain: Array  # K

    def mean_state(self) -> Array:
        return np.zeros(len(self.dynamics))

    def drifted(self, states: Array, controls: Array) -> Array:
        return states @ self.dynamics.T + controls @ self.inputs.T

    def filtered(self, states: Array, controls: Array, codes: Array) -> Array:
        return self.drifted(states, controls) + (codes - self.mean(states, controls)) @ self.gain.T

    def mean(self, states: Array, controls: Array) -> Array:
        return states @ self.outputs.T + controls @ self.feedthrough.T


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> KalmanModel:
    preprocessor = Preprocessor.fit(experience, settings)
    obs = preprocessor.observations(experience.observations).astype(float)
    controls = preprocessor.actions(experience.actions)
    progress("finding the state space")
    after, steps, length = state_sequence(obs, controls, experience, settings)
    states = np.roll(after, 1, axis=0)
    size = states.shape[1]
    regressors = np.hstack([states[steps], controls[steps]])
    next_states = states[steps + 1]
    output_weights = regress(regressors, obs[steps], MIN_RIDGE).T
    dynamics = regress(regressors, next_states, MIN_RIDGE).T[:, :size]

    unforced = states[steps] - controls[steps] @ regress(controls[steps], states[steps], MIN_RIDGE)
    if settings.stable:
        residuals = next_states - regressors @ regress(regressors, next_states, MIN_RIDGE)
        dynamics = _stabilized(dynamics, unforced, residuals)
    change = next_states - states[steps] @ dynamics.T
    inputs = regress(controls[steps], change, MIN_RIDGE).T
    outputs = output_weights[:, :size]
    gain = _steady_state_gain(
        dynamics,
        outputs,
        change - controls[steps] @ inputs.T,
        obs[steps] - regressors @ output_weights.T,
    )
    warm_up = WarmUp.fit(after, obs, controls, experience, length)
    feedthrough = output_weights[:, size:]
    return KalmanModel(preprocessor, dynamics, inputs, outputs, feedthrough, gain, warm_up=warm_up)


def _stabilized(dynamics: Array, states: Array, residuals: Array) -> Array:
    """The nearest stable dynamics, unless there is ample data and a Wald test rejects them.

    Scarce data often makes a stable plant look unstable, but some plants really are.
    """
    stable = stabilize(dynamics, moment(states, states))
    shifts = states @ (stable - dynamics).T
    noise = ridged(moment(residuals, residuals), 1e-6)
    statistic = np.trace(np.linalg.solve(noise, shifts.T @ shifts))
    is_ample = len(states) >= AMPLE_STEPS + 5 * dynamics.size
    return dynamics if is_ample and statistic > REJECTION else stable


def state_sequence(
    obs: Array, controls: Array, experience: Experience, settings: LearnSettings
) -> tuple[Array, Array, int]:
    """Subspace identification by canonical variate analysis (CVA).

    Returns the state after each step, the steps whose windows are complete, and their length.
    """
    width = obs.shape[1] + controls.shape[1]
    longest = int(np.quantile(experience.timestep + experience.remaining, 0.5))
    affordable = min(len(obs) // (SAMPLES_PER_FEATURE * width), longest // 3)
    length = settings.window or int(np.clip(affordable, 1, WINDOW))
    length = max(length, -(-settings.rank // obs.shape[1]))
    steps = np.flatnonzero((experience.timestep >= length) & (experience.remaining >= length))
    if len(steps) < max(settings.rank + 2, 5):
        raise InputError(
            f"too few steps have {length} before and after them; lower the window or the rank"
        )
    past = window(np.hstack([obs, controls]), experience, range(1 - length, 1))
    future, future_controls = (
        window(values, experience, range(length))[steps] for values in (obs, controls)
    )

    # Project the future inputs out of both past and future, as in N4SID.
    past_residuals, future_residuals = (
        side - future_controls @ regress(future_controls, side, MIN_RIDGE)
        for side in (past[steps - 1], future)
    )
    # With few samples every canonical correlation is near 1. The ridge then grows, and the CCA
    # tends to a plain SVD of the cross-covariance.
    ridge = max((past_residuals.shape[1] / len(steps)) ** 4, MIN_RIDGE)
    max_rank = min(settings.rank or MAX_RANK, past_residuals.shape[1], future_residuals.shape[1])
    axes, _, correlations = canonical(
        *second_moments(past_residuals, future_residuals), ridge, max_rank
    )
    # About the largest canonical correlation that independent variables would show.
    noise_floor = (np.sqrt(past.shape[1]) + np.sqrt(future.shape[1])) / np.sqrt(len(steps))
    significant = int((correlations > min(1.05 * noise_floor, 0.8 * correlations[0])).sum())
    rank = max_rank if settings.rank else max(significant, 1)
    return past @ (axes * np.sqrt(correlations))[:, :rank], steps, length


def _steady_state_gain(dynamics: Array, outputs: Array, process: Array, errors: Array) -> Array:
    """K from the discrete algebraic Riccati equation, with the residuals' covariances as noise.

    Unlike regressing one residual on the other, this keeps A - K C stable. If it fails to, K = 0.
    """
    noise = ridged(moment(errors, errors), 1e-6) + 1e-14 * np.eye(len(outputs))
    cross = moment(process, errors)
    with suppress(np.linalg.LinAlgError, ValueError):
        process_noise = ridged(moment(process, process), 1e-6)
        covariance = solve_discrete_are(dynamics.T, outputs.T, process_noise, noise, s=cross)
        cross, noise = (
            dynamics @ covariance @ outputs.T + cross,
            outputs @ covariance @ outputs.T + noise,
        )
    gain = np.linalg.solve(noise, cross.T).T
    return gain if spectral_radius(dynamics - gain @ outputs) < 1 else 0 * gain
