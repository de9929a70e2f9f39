"""Training and planning jobs, which the learner and planner nodes run in a worker process."""

from dataclasses import dataclass, replace

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.planning.embedding import StateEmbedding
from spectral_slam_ros.planning.planner import Policy, plan
from spectral_slam_ros.planning.settings import PlanSettings
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.learning import learn
from spectral_slam_ros.psr.model import Plannable, Predictor
from spectral_slam_ros.psr.online import OnlineLearner
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.visual import VisualModel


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
    if not isinstance(model, Plannable):
        return TrainingRun(model, model_bytes(model))
    embedding, policy = StateEmbedding.of(model), plan(model, PlanSettings(time_limit=0.5))
    return TrainingRun(model, model_bytes(model), embedding, policy.values(embedding.states))


def load_and_plan(
    file: bytes, settings: PlanSettings, default_robot: Robot
) -> tuple[Policy, Robot]:
    """Validate a serialized model and plan in it. Returns the policy and the robot to drive.

    That is the model's own robot, or `default_robot` if it records none.
    """
    model = model_from_bytes(file)
    if not isinstance(model, VisualModel):
        raise InputError(f"its kind is {model.kind}, and the planner drives by a visual model")
    robot = model.robot or default_robot
    if robot.velocities.shape[1:] != (2,) or not robot.step_period > 0:
        raise InputError("its velocities or its step period are damaged")
    untried = len(robot.velocities) - model.action_count
    if untried < 0 or (untried and robot is default_robot):
        raise InputError(
            f"it has {model.action_count} actions, for {len(robot.velocities)} velocities"
        )
    if model.linear.reward_range[1] <= 0:
        raise InputError("it has never seen a reward; show the robot its goal")
    return plan(model, settings), robot
