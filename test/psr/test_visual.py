from dataclasses import replace

import numpy as np
import pytest
from helpers import parsed

from spectral_slam_ros import (
    Agent,
    Experience,
    InputError,
    LearnSettings,
    PlanSettings,
    learn,
    plan,
)
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.psr.camera import thumbnails
from spectral_slam_ros.sim.arena import Arena, explored, random_episodes
from spectral_slam_ros.sim.arena_trials import by_policy, steps_to_goal
from spectral_slam_ros.sim.pomdp import noisy_pictures, random_experience, true_return

PATIENT = PlanSettings(time_limit=60)


@pytest.fixture(scope="module")
def policy():
    return plan(model_from_bytes(model_bytes(learn(random_episodes()))), PATIENT)


def test_it_drives_to_the_goal(policy):
    steps = steps_to_goal(by_policy(policy), seed=1)
    assert np.isfinite(steps).mean() >= 0.98
    assert steps[np.isfinite(steps)].mean() < 23
    assert (
        policy.model.recovery_actions.turns.tolist(),
        policy.model.recovery_actions.forward_action,
    ) == ([4, 5], 0)


def test_from_one_short_run():
    steps = steps_to_goal(by_policy(plan(learn(explored(steps=10_000)), PATIENT)), seed=1)
    assert np.isfinite(steps).mean() >= 0.85


def test_predictions_beat_the_mean_and_the_last_frame(policy):
    fresh = random_episodes(episodes=200, seed=5)
    frames, later = fresh.observations.astype(float), fresh.timestep >= 3
    guesses = policy.model.predict(fresh, 3), frames.mean(axis=0), np.roll(frames, 3, axis=0)
    ours, *baselines = (((guess - frames)[later] ** 2).mean() for guess in guesses)
    assert ours < 0.8 * min(baselines)


def test_any_size_of_camera(policy):
    small, agents = Arena(robots=5).images(), [Agent(policy), Agent(policy)]
    large = small.repeat(30, axis=1).repeat(40, axis=2)
    np.testing.assert_array_equal(thumbnails(large, (16, 16, 3)), small)
    for agent, frames in zip(agents, (small, large), strict=True):
        for frame in frames:
            agent.observe(3, frame, 0)
    np.testing.assert_array_equal(agents[0].state, agents[1].state)
    assert policy.model.predict(Experience.of(large)).shape == large.shape
    with pytest.raises(InputError, match="grey"):
        agents[0].observe(3, small[0, ..., 0], 0)


def test_grey_images():
    experience = random_episodes(episodes=300)
    grey = replace(experience, observations=experience.observations[..., 1])
    assert learn(grey).predict(grey).shape == grey.observations.shape


def test_memory_from_noisy_pictures(tmp_path):
    pomdp, show = parsed(tmp_path), noisy_pictures(2, 0)
    experience = random_experience(pomdp, 500, 100)
    learned = plan(learn(replace(experience, observations=show(experience.observations))), PATIENT)
    optimum = true_return(pomdp, plan(pomdp.model()), 200)[0]
    assert true_return(pomdp, learned, 200, show=show)[0] > 0.9 * optimum


def test_the_thesis_recipe_learns_and_stays_bounded():
    experience = random_episodes(episodes=1500)
    model = model_from_bytes(model_bytes(learn(experience, LearnSettings(features="centres"))))
    policy = plan(model, PlanSettings(time_limit=0.5))
    assert len(model.start()) == 5
    assert (model.linear.belief_points @ policy.vectors.weights.T).max() <= 1000 / (1 - 0.8) + 0.01
    assert -model.score(experience[:700]) < experience.observations.var(axis=0).mean()


def test_the_arena_has_the_thesis_geometry():
    arena = Arena(robots=3)
    arena.xy[:], arena.yaw[:] = [22.5 + 35j, 22.5 + 30j, 22.5 + 15.5j], np.pi / 2
    near, far, _ = arena.images()
    assert (near == (0, 0, 255)).all()
    assert (far == (0, 0, 255)).all(axis=2).sum(axis=0).tolist() == [
        12
    ] * 16  # 10 / 15 of 2 tan 22.5
    _, rewards, bumped = arena.step(np.zeros(3, int))
    assert (rewards.tolist(), bumped.tolist()) == ([1000, 0, -100], [False, False, True])
    assert arena.is_free(arena.xy).all()
