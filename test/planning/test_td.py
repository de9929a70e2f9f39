from dataclasses import replace

import numpy as np
import pytest

from spectral_slam_ros import Experience, ValueSettings, estimate_values
from spectral_slam_ros.planning import td
from spectral_slam_ros.sim.systems import reduced_rank_hmm, reduced_rank_values


def test_every_method_solves_a_markov_chain_from_exact_moments():
    rng = np.random.default_rng(0)
    moves = rng.dirichlet(np.ones(5), 5)
    rewards = rng.normal(size=5)
    features = rng.normal(size=(5, 5))
    moments = td.Moments.of(features, moves @ features, rewards, moves, moves @ moves, 0.9)
    true = np.linalg.solve(np.eye(5) - 0.9 * moves, rewards)
    for weights in (td.lstd(moments, 0), td.pstd(moments, 5, 0), td.pstd2(moments, 5, 0)):
        np.testing.assert_allclose(features @ weights, true, atol=1e-6)


def test_lars_td_meets_the_conditions_of_its_fixed_point():
    rng = np.random.default_rng(0)
    now, after = rng.normal(size=(2, 500, 30))
    moments = td.Moments.of(
        now, after, now[:, :3] @ [3, -2, 1] + rng.normal(size=500), now, now, 0.5
    )
    weights = td.lars_td(moments, 6)
    correlations = (
        moments.reward - (moments.history - moments.next_history).T @ weights
    ) / np.sqrt(moments.history.diagonal())
    assert np.count_nonzero(weights) == 6 and weights[:3].all()
    np.testing.assert_allclose(
        correlations[weights != 0],
        abs(correlations).max() * np.sign(weights[weights != 0]),
        atol=1e-4,
    )


@pytest.mark.parametrize("method", ["pstd", "pstd2", "lstd", "lars-td"])
def test_values_match_the_exact_filter(method):
    experience = reduced_rank_hmm(30_000, 0)
    experience = replace(experience, rewards=1.0 - experience.observations)
    true = reduced_rank_values(experience.observations, 0.9)
    values = estimate_values(experience, ValueSettings(method))
    assert ((values - true) ** 2).mean() < 0.1 * true.var()


def test_values_stop_at_a_terminal_step():
    """Every step pays 1, and shows how many are left."""
    left = np.tile(np.arange(4, -1, -1), 100)
    experience = Experience.of(left, None, np.ones(500), terminals=left == 0)
    values = estimate_values(experience, ValueSettings(discount=0.5))
    np.testing.assert_allclose(values, 2 - 2 * 0.5**left, atol=0.05)
