"""A PSR by soft state aggregation in its predictive state space.

Canonical correlation analysis (CCA) of past against future gives the state space (thesis 4.2).
The thesis then regresses linear operators in it, whose negative probabilities a planner exploits.
Here k-means divides the space into overlapping cells, and the operators are normalized transition
counts between them. These are true probabilities, and the overlap smooths sparse counts.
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
    decayed_history,
    median_distance,
    sample,
)
from spectral_slam_ros.psr.linear import LinearModel, extremes
from spectral_slam_ros.psr.model import RecoveryActions
from spectral_slam_ros.psr.settings import LearnSettings

FEATURES = 800
RIDGES = (1e-4, 1e-3, 1e-2, 1e-1)
MAX_RANK = 50
MAX_PAIRS = 30_000  # (past, future) samples for the CCA
MAX_CELLS = 500
OVERLAP = 22  # cells that share each state
WINDOW = 3  # frames in a history, whose weights halve with each step back
PSEUDO_COUNT = 0.01  # self-transitions added to each (cell, action), so an untried action stays put
LIKELIHOOD_EXPONENT = 0.6  # below 1, since successive frames are not independent evidence
RESET_PROBABILITY = 1e-3  # weight of the prior in each prediction, so the filter can recover


@dataclass(frozen=True)
class Cells:
    """The state is a belief over K cells.

    `linear` is the fully observed MDP on the cells, which is quick to plan in (as in QMDP).
    `update` is an HMM filter, which infers the cell from views and rewards.
    """

    linear: LinearModel
    view_likelihoods: Array  # (V, K) P(codebook view | cell)
    reward_likelihoods: Array  # (3, K) P(reward below, at or above the baseline | cell)
    recovery_actions: RecoveryActions
    coordinates: Array  # (K, rank) cell centres in the predictive state space

    @staticmethod
    def fit(
        frames: Array,
        views: sparse.csr_matrix,
        experience: Experience,
        settings: LearnSettings,
        rng: np.random.Generator,
    ) -> "Cells":
        """From each step's principal components, and its weights on the codebook of views."""
        baseline = float(np.median(experience.rewards))
        signs = _signs(experience.rewards, baseline)
        states = predictive_states(frames, signs, experience, settings, rng)
        count = int(np.clip(4 * np.sqrt(len(states)), 10, MAX_CELLS))
        grid = Codebook.fit(states, count, OVERLAP, rng)
        cells = grid(states).astype(float)

        prior_state = np.asarray(cells.mean(axis=0)).ravel() + 1e-9
        transitions, rewards = [], []
        for action in range(experience.action_count):
            steps = np.flatnonzero((experience.actions == action) & (experience.timestep > 0))
            before = cells[steps - 1]
            counts = (cells[steps].T @ before).toarray() + PSEUDO_COUNT * np.eye(len(prior_state))
            visits = counts.sum(axis=0)
            transitions.append(counts / visits)
            rewards.append(
                (before.T @ experience.rewards[steps] + PSEUDO_COUNT * baseline) / visits
            )
        linear = LinearModel(
            initial=prior_state,
            normaliser=np.ones(len(prior_state)),
            operators=np.vstack(transitions),
            support=np.arange(len(prior_state))[:, None],
            rewards=np.array(rewards),
            reward_range=extremes(experience.rewards),
            prior_state=prior_state,
        )
        view_counts = (views.T @ cells).toarray() + 1e-4
        reward_counts = (cells.T @ np.eye(3)[signs]).T + 0.1
        return Cells(
            linear,
            view_likelihoods=(view_counts / view_counts.sum(axis=0)).astype(np.float32),
            reward_likelihoods=reward_counts / reward_counts.sum(axis=0),
            recovery_actions=_infer_recovery_actions(states, experience, baseline),
            coordinates=grid.centres,
        )

    def update(
        self, states: Array, actions: Array, views: Array, weights: Array, rewards: Array
    ) -> Array:
        """Tempered Bayes' rule. A frame is a mixture of codebook `views` (n, k) with `weights`."""
        view_likelihood = np.einsum("nv,nvk->nk", weights, self.view_likelihoods[views])
        signs = _signs(rewards, self.recovery_actions.baseline_reward)
        prior = self.linear.advance(states, actions) + RESET_PROBABILITY * self.linear.prior_state
        posterior = (
            view_likelihood * self.reward_likelihoods[signs]
        ) ** LIKELIHOOD_EXPONENT * prior
        return posterior / posterior.sum(axis=1, keepdims=True)

    def expect(self, states: Array, actions: Array) -> Array:
        """(n, V): the probability of each view at the next step."""
        return self.linear.advance(states, actions) @ self.view_likelihoods.T


def predictive_states(
    frames: Array,
    signs: Array,
    experience: Experience,
    settings: LearnSettings,
    rng: np.random.Generator,
) -> Array:
    """(T, rank): each history's canonical variates, scaled by their held-out correlations.

    The CCA is between random Fourier features of the history and of a frame a few steps later.
    """
    length = settings.window or WINDOW
    frames = frames / median_distance(frames, rng)
    obs = np.concatenate([frames, 0.3 * signs[:, None]], axis=1, dtype=np.float32)
    controls = np.eye(experience.action_count, dtype=np.float32)[experience.actions] * 0.2
    actions = decayed_history(controls, experience, length - 1, 0.5)
    past = np.hstack([decayed_history(obs, experience, length, 0.5), actions])
    past_features = Fourier.fit(past, FEATURES, rng, 0.8)
    future_features = Fourier.fit(obs, FEATURES, rng, 0.8)

    lookahead = min(length, int(np.quantile(experience.remaining, 0.7)))
    steps = sample(np.flatnonzero(experience.remaining >= lookahead), MAX_PAIRS, rng)
    # Hold out every fifth of 50 blocks: a random split would leak between neighbouring steps.
    steps = steps[np.argsort(steps * 50 // len(past) % 5, kind="stable")]
    past_rows = past_features(past[steps])
    future_rows = future_features(obs[steps + lookahead])
    mean, split = past_rows.mean(axis=0), len(steps) * 4 // 5
    past_rows -= mean
    future_rows -= future_rows.mean(axis=0)
    moments = second_moments(past_rows[:split], future_rows[:split])

    def candidate(ridge: float) -> tuple[Array, Array]:
        """Directions, and their correlations on the held-out pairs."""
        left, right, _ = canonical(*moments, ridge, settings.rank or MAX_RANK)
        x = past_rows[split:] @ left.astype(np.float32)
        y = future_rows[split:] @ right.astype(np.float32)
        variances = [(v**2).mean(axis=0) + 1e-20 for v in (x, y)]
        return left, np.maximum((x * y).mean(axis=0) / np.sqrt(variances[0] * variances[1]), 0)

    axes, correlations = max(map(candidate, RIDGES), key=lambda found: (found[1] ** 2).sum())
    kept = (correlations >= 0.3 * correlations.max()) | bool(settings.rank)

    axes = (axes * correlations)[:, kept].astype(np.float32)
    return in_batches(lambda rows: (past_features(rows) - mean) @ axes, past)


def _infer_recovery_actions(
    states: Array, experience: Experience, baseline: float
) -> RecoveryActions:
    """Identify the turning actions and the forward action from the data.

    Turns are the actions with a large mean displacement in state space, as they change the view
    most; of those, turns on the spot have a low collision rate. The forward action is the
    non-turning one with the highest collision rate.
    """
    steps = np.flatnonzero(experience.timestep > 0)
    actions = experience.actions[steps]
    visits = np.bincount(actions, minlength=experience.action_count) + 1e-9
    displacements = np.linalg.norm(states[steps] - states[steps - 1], axis=1)
    mean_displacement = np.bincount(actions, displacements, len(visits)) / visits
    collided = experience.rewards[steps] < baseline
    collision_rate = np.bincount(actions, collided, len(visits)) / visits
    turning = mean_displacement >= 0.55 * mean_displacement.min() + 0.45 * mean_displacement.max()
    safe = collision_rate <= collision_rate[turning].min() + 0.3 * collision_rate.max()
    forward = int(np.lexsort([mean_displacement, collision_rate, ~turning])[-1])
    return RecoveryActions(np.flatnonzero(turning & safe), forward, baseline)


def _signs(rewards: Array, baseline: float) -> Array:
    """0, 1 or 2 for a reward below, at or above the baseline."""
    return (np.sign(rewards - baseline) + 1).astype(int)
