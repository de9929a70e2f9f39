"""One entry point for every learner."""

from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.progress import Progress, quiet
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import KINDS, LearnSettings
from spectral_slam_ros.psr.validation import validation_loss
from spectral_slam_ros.psr.vector_model import VectorModel

MIN_STEPS = 30
RIVALS = ("narx", "kalman", "feature")  # for vectors, in order of preference
MAX_TRIAL_STEPS = 20_000


def model_class(kind: str) -> type[Predictor]:
    if kind not in KINDS:
        raise InputError(f"there is no kind of model named {kind!r}")
    found: type[Predictor] = getattr(import_module(f"{__package__}.{kind}"), f"{kind.title()}Model")
    return found


def learn(
    experience: Experience,
    settings: LearnSettings | None = None,
    progress: Progress = quiet,
    robot: Robot | None = None,
) -> Predictor:
    """A model of the experience.

    `progress` is told of each stage. A model of images or vectors records its `robot`.
    """
    settings = settings or LearnSettings()
    if len(experience) < MIN_STEPS:
        raise InputError(f"it takes at least {MIN_STEPS} steps to learn, not {len(experience)}")
    kind = settings.model if settings.model != "auto" else _suited(experience, settings, progress)
    model = _fit(kind, experience, settings, progress)
    if isinstance(model, VectorModel) and not model.can_plan:
        model = model.with_anchors(experience, settings.seed)
    return replace(model, robot=robot) if hasattr(model, "robot") else model


def _fit(kind: str, experience: Experience, settings: LearnSettings, progress: Progress) -> Any:
    return import_module(f"{__package__}.{kind}").fit(experience, settings, progress)


def _suited(experience: Experience, settings: LearnSettings, progress: Progress) -> str:
    """By the form of the data and then, for vectors, by a trial on the last fifth."""
    if experience.action_count and (experience.has_images or experience.has_symbols):
        return "visual" if experience.has_images else "discrete"
    if experience.has_images or experience.has_symbols:
        return "feature"
    training, held_out = experience[-MAX_TRIAL_STEPS:].split()
    losses = {}
    for place, kind in enumerate(RIVALS):
        if kind == "narx" and settings.rank:  # it has none
            continue
        progress(f"trying {kind}")
        with suppress(InputError):  # it needs more steps, or an action that only the rest has
            model = _fit(kind, training, settings, quiet)
            margin = (place > 0) * 4 / len(held_out) ** 0.5  # the loss is noisy
            losses[kind] = validation_loss(model, held_out, 3) + margin
    return min(losses, key=losses.__getitem__, default=RIVALS[0])
