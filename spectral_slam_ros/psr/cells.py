"""A PSR on a grid of cells in its own predictive state space.

Canonical correlation between the past and the future gives the state space (thesis 4.2). The
thesis then regresses linear operators in it, whose negative probabilities a planner exploits.
Here the space is cut into overlapping cells, and the operators count moves between them. They
are true probabilities, and the overlap averages out the noise of few samples.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.linalg.regression import canonical, second_moments
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import (
    Codebook,
    Fourier,
    fading_history,
    median_distance,
    sample,
)
from spectral_slam_ros.psr.linear import LinearModel, extremes
from spectral_slam_ros.psr.model import Manoeuvres
from spectral_slam_ros.psr.settings import LearnSettings

FEATURES = 800
RIDGES = (1e-4, 1e-3, 1e-2, 1e-1)
MOST_RANK = 50
MOST_PAIRS = 30_000  # of a past and a future, for the correlations
MOST_CELLS = 500
OVERLAP = 22  # cells that share each state
WINDOW = 3  # frames in a history; each counts half as much as the next
UNTRIED = 0.01  # imagined tries of each action in each cell
TEMPER = 0.6  # successive frames are not independent evidence
LEAK = 1e-3  # the chance of being anywhere, whatever the model predicts


@dataclass(frozen=True)
class Cells:
    """The state is a distribution over the cells.

    A cell sums up a history, so `linear` has each step reveal the next cell, which makes
    planning quick. The filter finds the cells from the views and the rewards instead.
    """

    linear: LinearModel
    views: Array  # (V, K) the chance of each view of the codebook in each cell
    reward_signs: Array  # (3, K) and of a reward below, at or above the usual one
    manoeuvres: Manoeuvres
    places: Array  # (K, rank) the cells in the predictive state space

    @staticmethod
    def fit(
        frames: Array,
        views: sparse.csr_matrix,
        experience: Experience,
        settings: LearnSettings,
        rng: np.random.Generator,
    ) -> "Cells":
        """From each step's principal components, and its weights on the codebook of views."""
        usual = float(np.median(experience.rewards))
        signs = _signs(experience.rewards, usual)
        states = predictive_states(frames, signs, experience, settings, rng)
        count = int(np.clip(4 * np.sqrt(len(states)), 10, MOST_CELLS))
        grid = Codebook.fit(states, count, OVERLAP, rng)
        cells = grid(states).astype(float)

        anywhere = np.asarray(cells.mean(axis=0)).ravel() + 1e-9
        moves, rewards = [], []
        for action in range(experience.choices):
            steps = np.flatnonzero((experience.actions == action) & (experience.age > 0))
            before = cells[steps - 1]
            # What was never tried in a cell is taken to change nothing.
            counts = (cells[steps].T @ before).toarray() + UNTRIED * np.eye(len(anywhere))
            tries = counts.sum(axis=0)
            moves.append(counts / tries)
            rewards.append((before.T @ experience.rewards[steps] + UNTRIED * usual) / tries)
        linear = LinearModel(
            initial=anywhere,
            normaliser=np.ones(len(anywhere)),
            operators=np.vstack(moves),
            support=np.arange(len(anywhere))[:, None],
            rewards=np.array(rewards),
            reward_range=extremes(experience.rewards),
            anywhere=anywhere,
        )
        seen = (views.T @ cells).toarray() + 1e-4
        paid = (cells.T @ np.eye(3)[signs]).T + 0.1
        return Cells(
            linear,
            views=(seen / seen.sum(axis=0)).astype(np.float32),
            reward_signs=paid / paid.sum(axis=0),
            manoeuvres=_manoeuvres(states, experience, usual),
            places=grid.centres,
        )

    def update(
        self, states: Array, actions: Array, views: Array, weights: Array, rewards: Array
    ) -> Array:
        """Bayes' rule, for frames given as weights on a few views each."""
        seen = np.einsum("nv,nvk->nk", weights, self.views[views])
        paid = self.reward_signs[_signs(rewards, self.manoeuvres.usual_reward)]
        prior = self.linear.advance(states, actions) + LEAK * self.linear.anywhere
        after = (seen * paid) ** TEMPER * prior
        return after / after.sum(axis=1, keepdims=True)

    def expect(self, states: Array, actions: Array) -> Array:
        """The chance of each view."""
        return self.linear.advance(states, actions) @ self.views.T


def predictive_states(
    frames: Array,
    signs: Array,
    experience: Experience,
    settings: LearnSettings,
    rng: np.random.Generator,
) -> Array:
    """After each step, the directions of its history that best predict what is seen next."""
    length = settings.window or WINDOW
    frames = frames / median_distance(frames, rng)
    seen = np.concatenate([frames, 0.3 * signs[:, None]], axis=1, dtype=np.float32)
    done = np.eye(experience.choices, dtype=np.float32)[experience.actions] * 0.2
    actions = fading_history(done, experience, length - 1, 0.5)
    past = np.hstack([fading_history(seen, experience, length, 0.5), actions])
    past_features = Fourier.fit(past, FEATURES, rng, 0.8)
    future_features = Fourier.fit(seen, FEATURES, rng, 0.8)

    lead = min(length, int(np.quantile(experience.remaining, 0.7)))
    steps = sample(np.flatnonzero(experience.remaining >= lead), MOST_PAIRS, rng)
    # Every fifth stretch is held out; neighbouring steps are too alike to split.
    steps = steps[np.argsort(steps * 50 // len(past) % 5, kind="stable")]
    one = past_features(past[steps])
    two = future_features(seen[steps + lead])
    mean, cut = one.mean(axis=0), len(steps) * 4 // 5
    one -= mean
    two -= two.mean(axis=0)
    moments = second_moments(one[:cut], two[:cut])

    def candidate(ridge: float) -> tuple[Array, Array]:
        """Directions, and their correlations on the held-out pairs."""
        left, right, _ = canonical(*moments, ridge, settings.rank or MOST_RANK)
        x = one[cut:] @ left.astype(np.float32)
        y = two[cut:] @ right.astype(np.float32)
        powers = [(v**2).mean(axis=0) + 1e-20 for v in (x, y)]
        return left, np.maximum((x * y).mean(axis=0) / np.sqrt(powers[0] * powers[1]), 0)

    axes, correlations = max(map(candidate, RIDGES), key=lambda found: (found[1] ** 2).sum())
    kept = (correlations >= 0.3 * correlations.max()) | bool(settings.rank)

    axes = (axes * correlations)[:, kept].astype(np.float32)
    return in_batches(lambda rows: (past_features(rows) - mean) @ axes, past)


def _manoeuvres(states: Array, experience: Experience, usual: float) -> Manoeuvres:
    """Turns change the state most, and those on the spot do not bump.

    The riskiest of the rest drives.
    """
    steps = np.flatnonzero(experience.age > 0)
    actions = experience.actions[steps]
    tries = np.bincount(actions, minlength=experience.choices) + 1e-9
    jumps = np.linalg.norm(states[steps] - states[steps - 1], axis=1)
    change = np.bincount(actions, jumps, len(tries)) / tries
    risk = np.bincount(actions, experience.rewards[steps] < usual, len(tries)) / tries
    turning = change >= 0.55 * change.min() + 0.45 * change.max()
    turns = np.flatnonzero(turning & (risk <= risk[turning].min() + 0.3 * risk.max()))
    return Manoeuvres(turns, int(np.lexsort([change, risk, ~turning])[-1]), usual)


def _signs(rewards: Array, usual: float) -> Array:
    return (np.sign(rewards - usual) + 1).astype(int)
