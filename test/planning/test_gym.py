"""Other people's environments, through `collect` and `evaluate`."""

import numpy as np
import pytest

from spectral_slam_ros import Agent, InputError, LearnSettings, collect, evaluate, learn, plan
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes

gym = pytest.importorskip("gymnasium")


def positions():
    env = gym.make("CartPole-v1", max_episode_steps=200)
    return gym.wrappers.TransformObservation(env, lambda seen: seen[[0, 2]], None)


def test_resets_and_ends_are_recorded():
    falling = collect(gym.make("CartPole-v1"), 300)
    assert (falling.actions == -1).tolist() == falling.episode_starts.tolist()
    assert falling.terminals[:-1].tolist() == falling.episode_starts[1:].tolist()
    assert (falling.actions >= 0).sum() == 300
    swinging = collect(gym.make("Pendulum-v1"), 500, hold=4)
    assert np.flatnonzero(np.isnan(swinging.actions)).tolist() == [0, 201, 402]
    assert not swinging.terminals.any() and len(np.unique(swinging.actions[1:9])) == 2
    assert np.isfinite(learn(swinging, LearnSettings("narx")).predict(swinging, 3)).all()


@pytest.mark.parametrize("kind", ["kalman", "narx", "feature", "kernel", "online"])
def test_every_kind_balances_a_pole_from_positions(kind):
    model = model_from_bytes(model_bytes(learn(collect(positions(), 3000), LearnSettings(kind))))
    assert evaluate(positions(), Agent(plan(model)), 4).mean() > 2 * 22  # twice a random policy


def test_a_pendulum_is_swung_up_from_a_noisy_angle():
    """A linear readout of the filter's state scored -1,000, and a random policy scores -1,250."""
    rng, torques = np.random.default_rng(0), np.array([[-2.0], [0.0], [2.0]], np.float32)
    env = gym.wrappers.TransformAction(
        gym.make("Pendulum-v1"), torques.__getitem__, gym.spaces.Discrete(3)
    )
    env = gym.wrappers.TransformObservation(env, lambda seen: rng.normal(seen[:2], 0.03), None)
    model = learn(collect(env, 20_000), LearnSettings("narx", window=8))
    assert evaluate(env, Agent(plan(model)), 10).mean() > -400


def test_a_loop_that_the_model_foresees_is_left_alone():
    """On the frozen lake it pays to slide about safely for a long time."""
    lake = gym.make("FrozenLake-v1")
    assert evaluate(lake, Agent(plan(learn(collect(lake, 20_000)))), 100).mean() > 0.45


def test_the_simulated_return_of_an_mdp_is_its_value():
    policy = plan(learn(collect(positions(), 1000), LearnSettings("kalman")))
    mean, error = policy.simulate()
    assert policy.linear.fully_observed and mean == pytest.approx(policy.value(), abs=4 * error)


def test_an_agent_needs_choices():
    agent = Agent(plan(learn(collect(positions(), 300), LearnSettings("kalman"))))
    with pytest.raises(InputError, match="Discrete"):
        evaluate(gym.make("Pendulum-v1"), agent)
