"""Coordinates of a filter's states, in which two are near if what follows them is alike.

They are canonical variates against the next observations and rewards, given the actions. So a
velocity counts as much as a position, and what predicts poorly counts little.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.linalg.regression import canonical, outer_rows, regress, second_moments
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Projection, window

HORIZONS = (2, 4, 8, 16)
ENOUGH = 0.85  # the share of what any horizon finds that the chosen one must
RIDGE = 1e-6
SHARPNESS = 8  # the power of its correlation that scales a coordinate
REGIMES = 4  # linear variates, on which the gains depend quadratically
SCHEDULED = 32  # leading entries of a state, which are its latest or strongest
STEPS_PER_GAIN, MAX_STEPS = 20, 20_000


@dataclass(frozen=True)
class Coordinates:
    """A readout with gain scheduling: linear in the state, by gains that depend on the regime.

    Under noise, one linear readout would average over many steps as if the dynamics were the same
    everywhere. For a pendulum it would then have the torque's sign wrong at the top.
    """

    regimes: Projection
    limits: Array  # of the regimes that were seen
    scales: Array  # of a state's entries
    scheduled: int
    readout: Projection  # of `features`

    def features(self, states: Array) -> Array:
        regimes = np.clip(self.regimes(states), -self.limits, self.limits)
        one, two = np.triu_indices(regimes.shape[1])
        schedule = np.hstack([regimes, regimes[:, one] * regimes[:, two]])
        standard = (states - self.regimes.mean) / self.scales
        return np.hstack([standard, outer_rows(schedule, standard[:, : self.scheduled])])

    def __call__(self, states: Array) -> Array:
        return in_batches(lambda batch: self.readout(self.features(batch)), states)

    @staticmethod
    def fit(states: Array, obs: Array, experience: Experience, steps: Array) -> "Coordinates":
        """From the states before some steps. A linear fit chooses what is worth predicting."""
        stride = len(steps) // (MAX_STEPS + 1) + 1
        states, steps = states[::stride], steps[::stride]
        # Under noise a velocity shows only over many steps, so several horizons are tried.
        longest = np.quantile(experience.remaining[steps], 0.7) + 1
        futures = [
            _Future.of(obs, experience, steps, horizon)
            for horizon in [n for n in HORIZONS if n <= longest] or [1]
        ]
        fits = [(future, *future.variates(states)) for future in futures]
        most = max(weights.sum() for *_, weights in fits)
        future, axes, targets, _ = next(fit for fit in fits if fit[3].sum() >= ENOUGH * most)

        regimes, spread = Projection(states.mean(axis=0), axes[:, :REGIMES]), states.std(axis=0)
        terms = regimes.axes.shape[1] * (regimes.axes.shape[1] + 3) // 2
        unread = Coordinates(
            regimes,
            limits=abs(regimes(states)).max(axis=0),
            scales=spread + 1e-6 * spread.max() + 1e-20,
            scheduled=min(SCHEDULED, len(steps) // (STEPS_PER_GAIN * terms)),
            readout=regimes,
        )
        features = unread.features(states)
        axes, _, weights = future._replace(values=future.values @ targets).variates(features)
        readout = Projection(features.mean(axis=0), axes * weights / weights.max())
        return replace(unread, readout=readout)


class _Future(NamedTuple):
    """What follows the steps that have a whole horizon ahead of them."""

    complete: Array  # a mask of those
    values: Array  # the observations, and the next reward
    controls: Array

    @staticmethod
    def of(obs: Array, experience: Experience, steps: Array, horizon: int) -> "_Future":
        taken = 1.0 * (experience.actions[:, None] == np.arange(experience.action_count))
        rewards = taken * (experience.rewards - experience.rewards.mean())[:, None]
        rewards /= experience.rewards.std() + 1e-20
        complete = experience.remaining[steps] >= horizon - 1
        values = np.hstack([window(obs, experience, range(horizon)), rewards])
        controls = window(taken, experience, range(horizon))
        return _Future(complete, values[steps[complete]], controls[steps[complete]])

    def variates(self, rows: Array) -> tuple[Array, Array, Array]:
        """Partial CCA, given the controls: the axes of `rows` and of the values, and weights."""
        controls = self.controls
        sides = (
            v - controls @ regress(controls, v, 1e-9) for v in (rows[self.complete], self.values)
        )
        left, right, cross = second_moments(*sides)
        left, right = (second + 1e-12 * np.eye(len(second)) for second in (left, right))
        axes, targets, correlations = canonical(left, right, cross, RIDGE, min(cross.shape))
        weights = correlations**SHARPNESS
        kept = weights >= 0.01 * weights.max()
        return axes[:, kept], targets[:, kept], weights[kept]
