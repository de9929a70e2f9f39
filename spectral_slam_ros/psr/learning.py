"""One entry point for every learner."""

from dataclasses import replace
from importlib import import_module

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import KINDS, LearnSettings

MIN_STEPS = 30


def model_class(kind: str) -> type[Predictor]:
    if kind not in KINDS:
        raise InputError(f"there is no kind of model named {kind!r}")
    found: type[Predictor] = getattr(import_module(f"{__package__}.{kind}"), f"{kind.title()}Model")
    return found


def suited_kind(experience: Experience) -> str:
    if experience.action_count and experience.has_images:
        return "visual"
    return "discrete" if experience.action_count and experience.has_symbols else "feature"


def learn(
    experience: Experience,
    settings: LearnSettings | None = None,
    progress: Progress = quiet,
    robot: Robot | None = None,
) -> Predictor:
    """A model of the experience.

    `progress` is told of each stage. A visual model records its `robot`.
    """
    settings = settings or LearnSettings()
    if len(experience) < MIN_STEPS:
        raise InputError(f"it takes at least {MIN_STEPS} steps to learn, not {len(experience)}")
    kind = settings.model if settings.model != "auto" else suited_kind(experience)
    model: Predictor = import_module(f"{__package__}.{kind}").fit(experience, settings, progress)
    return replace(model, robot=robot) if kind == "visual" else model  # type: ignore[type-var]
