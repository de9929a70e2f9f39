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
from spectral_slam_ros.planning.agent import AgentBatch
from spectral_slam_ros.psr.camera import thumbnails
from spectral_slam_ros.sim.arena import EAST, Arena, explored, random_episodes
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


def test_costs_of_steps_change_nothing():
    class Toll(Arena):
        def move(self, distance, turn):
            images, rewards, bumped = super().move(distance, turn)
            return images, rewards - np.where(distance != 0, 1.0, 0.5), bumped

    policy = plan(learn(random_episodes(world=Toll)), PATIENT)
    assert np.isfinite(steps_to_goal(by_policy(policy), None, 200, world=Toll)).mean() >= 0.97


def test_less_light_changes_little(policy):
    frames = Arena(robots=200).images()
    agents = AgentBatch(policy, 200), AgentBatch(policy, 200)
    for agent, light in zip(agents, (1, 0.8), strict=True):
        agent.observe(np.full(200, -1), (light * frames).astype(np.uint8), np.zeros(200))
    assert (agents[0].act() == agents[1].act()).mean() > 0.85


def test_a_new_goal_needs_only_its_picture(policy):
    red = np.tile(np.uint8([255, 0, 0]), (48, 64, 1))
    replanned = plan(policy.model, PATIENT, goal=red)
    assert np.isfinite(steps_to_goal(by_policy(replanned), None, 100, wall=EAST)).mean() >= 0.97
    with pytest.raises(InputError, match="nothing like"):
        plan(policy.model, goal=np.tile(np.uint8([[[0, 255, 255]], [[255, 0, 0]]]), (8, 16, 1)))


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


def spots(observations, rng=np.random.default_rng(0)):  # noqa: B008
    """A bright square anywhere on the left, or anywhere on the right."""
    x, y = rng.integers((6, 14), size=(len(observations), 2)).T[..., None, None]
    rows, columns = np.indices((16, 16))
    lit = (abs(columns - x - 1 - 8 * observations[:, None, None]) <= 1) & (abs(rows - y - 1) <= 1)
    return np.clip(40 + 180 * lit + rng.normal(0, 10, lit.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("show", [noisy_pictures(2, 0), spots], ids=["noise", "spots"])
def test_it_listens_to_the_tiger_in_pictures(tmp_path, show):
    pomdp = parsed(tmp_path)
    experience = random_experience(pomdp, 300, 100)
    learned = plan(learn(replace(experience, observations=show(experience.observations))))
    optimum = true_return(pomdp, plan(pomdp.model()), 200)[0]
    assert true_return(pomdp, learned, 200, show=show)[0] > 0.9 * optimum


def test_depth_alone_tells_frames_apart():
    """A flat wall, at one of two distances that action 1 swaps."""
    actions = np.random.default_rng(0).integers(2, size=400)
    far = np.cumsum(actions) % 2
    frames = np.uint16(900 + 30 * far)[:, None, None] * np.ones((8, 8), np.uint16)
    experience = Experience.of(frames, actions)
    assert abs(learn(experience).predict(experience) - frames)[5:].max() < 1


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
