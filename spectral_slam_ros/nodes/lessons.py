"""The slow work of the learner and planner nodes, as jobs for their background process."""

from dataclasses import dataclass, replace

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.archive import model_bytes, model_from_bytes
from spectral_slam_ros.planning.atlas import Atlas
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
class Lesson:
    model: Predictor
    file: bytes
    atlas: Atlas | None = None
    values: Array | None = None  # of the atlas's states
    learner: OnlineLearner | None = None  # to carry on with


def study(experience: Experience, settings: LearnSettings, robot: Robot) -> Lesson:
    return lesson_of(learn(experience, settings, robot=robot))


def study_on(
    learner: OnlineLearner | None, steps: Experience, follows: bool, settings: LearnSettings
) -> Lesson:
    """Take in the steps since the last lesson."""
    if learner:
        learner.add(steps, follows)
    learner = learner or OnlineLearner(steps, settings)
    return replace(lesson_of(learner.model()), learner=learner)


def lesson_of(model: Predictor) -> Lesson:
    if not isinstance(model, Plannable):
        return Lesson(model, model_bytes(model))
    atlas, policy = Atlas.of(model), plan(model, PlanSettings(time_limit=0.5))
    return Lesson(model, model_bytes(model), atlas, policy.values(atlas.states))


def prepare(file: bytes, settings: PlanSettings, own: Robot) -> tuple[Policy, Robot]:
    """A policy, and its model's robot or, if the model names none, the node's own."""
    model = model_from_bytes(file)
    if not isinstance(model, VisualModel):
        raise InputError(f"its kind is {model.kind}, and the planner drives by a visual model")
    robot = model.robot or own
    if robot.velocities.shape[1:] != (2,) or not robot.step_period > 0:
        raise InputError("its velocities or its step period are damaged")
    untried = len(robot.velocities) - model.choices
    if untried < 0 or (untried and robot is own):
        raise InputError(f"it has {model.choices} actions, for {len(robot.velocities)} velocities")
    if model.linear.reward_range[1] <= 0:
        raise InputError("it has never seen a reward; show the robot its goal")
    return plan(model, settings), robot
