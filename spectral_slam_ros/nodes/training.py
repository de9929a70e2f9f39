"""Training and planning jobs, which the learner and planner nodes run in a worker process."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.planning.embedding import StateEmbedding
from spectral_slam_ros.planning.planner import Policy, plan
from spectral_slam_ros.planning.settings import PlanSettings
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.learning import learn
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.online import OnlineLearner
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings

GOAL_SHARE = 0.8  # of the highest reward; a step at the goal may also have its costs


@dataclass(frozen=True)
class TrainingRun:
    """A trained model, its .npz bytes, and what RViz shows of it."""

    model: Predictor
    file: bytes
    embedding: StateEmbedding | None = None
    values: Array | None = None  # of the embedding's states
    learner: OnlineLearner | None = None  # an online learner's state, for the next run


def train(experience: Experience, settings: LearnSettings, robot: Robot) -> TrainingRun:
    return training_run_of(learn(experience, settings, robot=robot))


def train_online(
    learner: OnlineLearner | None, steps: Experience, follows: bool, settings: LearnSettings
) -> TrainingRun:
    """Update the online learner with the steps since the last training run."""
    if learner:
        learner.add(steps, follows)
    learner = learner or OnlineLearner(steps, settings)
    return replace(training_run_of(learner.model()), learner=learner)


def training_run_of(model: Predictor) -> TrainingRun:
    if not model.can_plan:
        return TrainingRun(model, model_bytes(model))
    embedding, policy = StateEmbedding.of(model), plan(model, PlanSettings(time_limit=0.5))
    return TrainingRun(model, model_bytes(model), embedding, policy.values(embedding.states))


@dataclass(frozen=True)
class Mission:
    """A policy, the robot that it drives, and the least reward that means the goal."""

    policy: Policy
    robot: Robot
    goal_reward: float


def load_and_plan(
    file: bytes, settings: PlanSettings, default_robot: Robot, goal_reward: float
) -> Mission:
    """Validate a serialized model and plan in it.

    It drives the model's own robot, or `default_robot` if it records none. A goal picture of
    `default_robot` replaces the goal that the model was learned with.
    """
    model = model_from_bytes(file)
    robot, goal = getattr(model, "robot", None) or default_robot, default_robot.goal
    if robot.velocities.shape[1:] != (2,) or not robot.step_period > 0:
        raise InputError("its velocities or its step period are damaged")
    untried = len(robot.velocities) - model.action_count
    if model.action_count and (untried < 0 or (untried and robot is default_robot)):
        raise InputError(
            f"it has {model.action_count} actions, for {len(robot.velocities)} velocities"
        )
    learned_goal = None if robot is default_robot else robot.goal
    if goal is not None and (learned_goal is None or not np.array_equal(goal, learned_goal)):
        tolerance = default_robot.goal_tolerance
        policy = plan(model, settings, goal=goal, goal_tolerance=tolerance)
        return Mission(policy, replace(robot, goal=goal, goal_tolerance=tolerance), np.inf)
    low, high = model.linear.reward_range
    if low == high or (high <= 0 and model.kind == "visual"):
        raise InputError("it has never seen a reward; show the robot its goal")
    usual = float(np.median(model.linear.rewards @ model.linear.prior_state))
    stands_out = high > 0 and usual < high / 2
    threshold = goal_reward or (GOAL_SHARE * high if stands_out else np.inf)
    return Mission(plan(model, settings), robot, threshold)
